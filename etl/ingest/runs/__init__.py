"""Turning incoming results into a stored run, wherever they were read from."""
