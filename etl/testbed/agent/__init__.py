"""The runner on the testbed: plans in, result files out."""
