"""Runs one agent session: the shared machinery, and one small file for each agent."""
