"""Keeping passwords and tokens out of the lake, logs and pages."""
