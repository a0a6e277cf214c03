"""The gate that measures two commits against each other."""
