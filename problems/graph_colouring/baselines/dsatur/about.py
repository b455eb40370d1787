"""This baseline is the seed as it stands: Brélaz's DSATUR."""
