"""Ranking the commits of a range by how likely each caused a change."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from benchlake.models.code.commits import Commit


class Leads(NamedTuple):
    """What is known about a change."""

    suspect: str | None = None
    """A function as a profiler spells it, or a VPP graph node."""
    file: str | None = None
    """The suspect's source file or binary, on any machine."""
    callers: Sequence[str] = ()
    words: Sequence[str] = ()
    """The names and areas of the tests that changed."""


class RankedCommit(NamedTuple):
    commit: Commit
    score: float
    """From 0 to 1."""
    reason: str
    weak: bool = True
    """True if nothing ties the commit's code to the suspect's."""


def rank_commits(commits: Sequence[Commit], leads: Leads) -> list[RankedCommit]:
    """Return all the commits, the likeliest first. Those that tie keep their order."""
    name = re.split(r"[.:]", leads.suspect or "")[-1].replace("-", "_")
    ranked = []
    for commit in commits:
        touched = [each for file in commit.files for each in file.functions if each.name.split(".")[-1] == name]
        lines = sum(each.added + each.removed for each in touched)
        reason = f"changes {lines} lines of {name}" if lines else ""
        ranked.append(RankedCommit(commit, 1 - math.exp(-lines), reason, not lines))
    return sorted(ranked, key=lambda each: -each.score)


def clear_leader(ranked: Sequence[RankedCommit]) -> Commit | None:
    """Return the first commit if it clearly leads."""
    strong = [each for each in ranked if not each.weak]
    return strong[0].commit if len(strong) == 1 else None
