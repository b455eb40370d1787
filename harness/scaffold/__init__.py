"""Writes new problems: from the user's own code, or from a task of another tool."""
