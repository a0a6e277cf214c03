"""/coverage."""
