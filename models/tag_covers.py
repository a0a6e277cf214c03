"""Writing a tag expression that selects some tests from among others, so that a job can run them again."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Mask

MOST_TERMS = 60
"""Well within what `tag_expressions.parse` reads. Beyond it, the expression selects more tests than were wanted."""
MOST_CHARACTERS = 1200
_PLAIN_TAG = re.compile(r"[a-z0-9][a-z0-9_.-]*")
_OPERATORS = ("and", "or", "not")


class TagCover(NamedTuple):
    expression: str | None
    """None if some of the wanted tests have no tag in common with the rest, or none at all."""
    selected: int
    """How many tests it selects: all that are wanted, and perhaps others."""


def cover(tags: Sequence[Sequence[str]], wanted: Mask) -> TagCover:
    """An expression for the wanted tests, from each test's tags: alternatives, each of tags that must all hold."""
    lists = [{tag.casefold() for tag in own if tag and '"' not in tag} for own in tags]
    names = sorted({tag for own, is_wanted in zip(lists, wanted, strict=True) if is_wanted for tag in own})
    has = np.array([[name in own for name in names] for own in lists], bool).reshape(len(lists), len(names))
    if not has[wanted].any(axis=1).all():
        return TagCover(None, len(tags))
    left = wanted.copy()
    alternatives: list[list[int]] = []
    selected = np.zeros(len(tags), bool)
    while left.any():
        used = [names[tag] for own in alternatives for tag in own]
        if len(used) > MOST_TERMS + MOST_TERMS // 2:
            return TagCover(None, len(tags))
        is_full = len(used) >= MOST_TERMS or len("AND".join(used)) >= MOST_CHARACTERS
        chosen = _broadest(has, left) if is_full else _sharpest(has, left, ~wanted)
        alternatives.append(chosen)
        selected |= has[:, chosen].all(axis=1)
        left &= ~selected
    return TagCover(_spelled([[names[tag] for tag in own] for own in alternatives]), int(selected.sum()))


def _sharpest(has: Mask, left: Mask, unwanted: Mask) -> list[int]:
    """Add the tag that gains most in precision for the tests that it keeps, until no other test is selected."""
    chosen: list[int] = []
    while True:
        hits = has[left].sum(axis=0)
        precision = hits / np.maximum(1, hits + has[unwanted].sum(axis=0))
        before = left.sum() / (left.sum() + unwanted.sum())
        gains = hits * np.log(np.where(hits > 0, precision / before, 1))
        best = int(gains.argmax())
        if gains[best] <= 1e-9:
            return chosen or _broadest(has, left)
        chosen.append(best)
        left = left & has[:, best]
        unwanted = unwanted & has[:, best]


def _broadest(has: Mask, left: Mask) -> list[int]:
    """The tag that most of the tests have, and of such the one that the fewest others have."""
    return [int(np.lexsort((has.sum(axis=0), -has[left].sum(axis=0)))[0])]


def _spelled(alternatives: list[list[str]]) -> str:
    """In Robot Framework's form where the tags allow it, since CSIT's jobs take that too."""
    if all(_PLAIN_TAG.fullmatch(tag) and tag not in _OPERATORS for own in alternatives for tag in own):
        return "OR".join("AND".join(own) for own in alternatives)
    return " or ".join(" and ".join(f'"{tag}"' for tag in own) for own in alternatives)
