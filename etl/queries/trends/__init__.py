"""Series over time, and their changes."""
