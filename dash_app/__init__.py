"""Results out: the dashboard."""
