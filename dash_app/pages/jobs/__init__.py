"""/jobs and /build."""
