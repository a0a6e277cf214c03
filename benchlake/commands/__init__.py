"""The commands. `groups.py` lists them by task."""
