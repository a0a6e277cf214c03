"""/trending and /test, and what every trend chart shares."""
