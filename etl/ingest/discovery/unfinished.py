"""Telling that more of a run is to come, from the files that `benchlake run` writes first and last."""

from collections.abc import Collection

# The agent writes the first of these before any result, and the second after all of them.
FIRST_KEY = "tests/environment.info.json"
LAST_KEY = "tests/suite.info.json"


def is_unfinished(keys: Collection[str]) -> bool:
    """True if a build's folder with these keys holds the beginning of the agent's run, and not its end."""
    return FIRST_KEY in keys and LAST_KEY not in keys
