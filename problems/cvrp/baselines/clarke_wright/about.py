"""This baseline is the seed as it stands: Clarke and Wright's savings."""
