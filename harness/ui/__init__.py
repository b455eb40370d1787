"""Shows a run to people and programs."""
