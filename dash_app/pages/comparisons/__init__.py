"""/comparisons."""
