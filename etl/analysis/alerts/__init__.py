"""Turning a snapshot's changes into alerts."""
