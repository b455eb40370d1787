"""Decides what happens next. Pure: no clock, disk or process."""
