"""Runs untrusted code with least access. Standard library only: see `boot.py`."""
