"""Counters: their samples, their history, and single runs."""
