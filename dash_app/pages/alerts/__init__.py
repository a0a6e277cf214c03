"""/alerts and /alerts/<id>."""
