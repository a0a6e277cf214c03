"""/releases, and its views."""
