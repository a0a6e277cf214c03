"""/failures, with its known issues."""
