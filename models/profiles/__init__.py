"""Profiles: where a program spent its time, whichever profiler recorded it."""
