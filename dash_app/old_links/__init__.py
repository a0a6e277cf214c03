"""CSIT-Dash's addresses and permalinks lead to the same view here. See docs/old-links.md."""

from benchlake.dash_app.old_links.destinations import follow, present_path

__all__ = ["follow", "present_path"]
