"""Drives a run: the main loop, and the workers that it hands jobs to."""
