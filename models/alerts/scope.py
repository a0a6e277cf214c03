"""What the tests that moved have in common, against those that held steady."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.models.arrays import Mask

STRUCTURE = ("area", "testbed", "dut", "driver", "nic", "frame_size", "cores")
"""In the order that they are preferred in when two describe the same tests."""
WORD_TRAIT = "word:"
"""Opens the name of a trait that is a word in the names of tests."""
MOST_TERMS = 3
# What a term, and each further value in it, must add to the F1 score to be worth reading.
TERM_COST = 0.01
VALUE_COST = 0.002
PRECISE = 0.8


class Trait(NamedTuple):
    codes: NDArray[np.intp]
    """For each test, the place of its value."""
    values: Sequence[str | None]

    @staticmethod
    def of(column: pl.Series) -> "Trait":
        text = column.cast(pl.String)
        values = text.drop_nulls().unique().sort().to_list()
        codes = text.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(len(values))
        return Trait(codes.to_numpy(), [*values, None])


class Scope(NamedTuple):
    terms: dict[str, list[str]]
    """A test is inside if it has one of the values of every term."""
    inside: Mask
    moved: int
    steady: int
    """How many of each are inside."""

    @property
    def is_precise(self) -> bool:
        return self.moved >= PRECISE * (self.moved + self.steady)


def find_scope(traits: Mapping[str, Trait], moved: Mask, steady: Mask) -> Scope:
    """Add the term that separates the two sets best, while that helps. Tests in neither set say nothing."""
    total = int(moved.sum())
    inside = np.ones(len(moved), bool)
    terms: dict[str, list[str]] = {}
    score = 2 * total / max(1, 2 * total + steady.sum())
    while len(terms) < MOST_TERMS:
        candidates = [
            (*_best_values(trait, moved & inside, steady & inside, total), name)
            for name, trait in traits.items()
            if name not in terms
        ]
        best, codes, name = max(candidates, key=_merit, default=(0.0, [], ""))
        if best < score + TERM_COST:
            break
        score = best
        terms[name] = sorted(str(traits[name].values[code]) for code in codes)
        inside &= np.isin(traits[name].codes, codes)
    return Scope(terms, inside, int((moved & inside).sum()), int((steady & inside).sum()))


def _merit(candidate: tuple[float, list[int], str]) -> float:
    """A word in a name is a guess at what tests share, so it must do clearly better than their structure."""
    score, _, name = candidate
    return round(score - TERM_COST * name.startswith(WORD_TRAIT), 9)


def _best_values(trait: Trait, moved: Mask, steady: Mask, total: int) -> tuple[float, list[int]]:
    hits, misses = (np.bincount(trait.codes[flags], minlength=len(trait.values))[:-1] for flags in (moved, steady))
    present = np.flatnonzero(hits)
    if not len(present):
        return 0.0, []
    # The 1 keeps a value that a single test has from ranking with those that many agree on.
    ranked = present[np.argsort(-hits[present] / (hits[present] + misses[present] + 1), kind="stable")]
    found = np.cumsum(hits[ranked])
    wrong = np.cumsum(misses[ranked])
    scores = 2 * found / (total + found + wrong) - VALUE_COST * np.arange(len(ranked))
    count = int(scores.argmax()) + 1
    return float(scores[count - 1]), ranked[:count].tolist()
