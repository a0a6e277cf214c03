"""Continuous benchmarking: what regressed, between which builds, and why."""
