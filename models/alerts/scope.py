"""What the tests that moved have in common, against those that held steady."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.models.arrays import Mask, Positions

FEWEST_FOR_SCOPE = 5
"""Fewer tests than this have something in common by luck."""
WORD_TRAIT = "word:"
"""Opens the name of a trait that is a word in the names of tests."""
# A title with more terms is no easier to read than the list of its tests.
MOST_TERMS = 3
# What a term, and each further value in it, must add to the F1 score to be worth reading.
TERM_COST = 0.01
VALUE_COST = 0.002
# The share of a scope's tests that must have moved. It is below 1, since noise hides a change in some.
PRECISE = 0.8


class Trait(NamedTuple):
    """One way to tell tests apart: a dimension, or whether their names have some word."""

    codes: Positions
    """For each test, the place of its value in `values`."""
    values: Sequence[str | None]
    """The last is None, for the tests that have no value."""

    @staticmethod
    def of(column: pl.Series) -> "Trait":
        text = column.cast(pl.String)
        values = text.drop_nulls().unique().sort().to_list()
        if not values:  # as most of CSIT's dimensions are for other tools' tests
            return Trait(np.zeros(len(text), np.intp), [None])
        codes = text.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(len(values))
        return Trait(codes.to_numpy(), [*values, None])

    def among(self, tests: Mask) -> list[str]:
        """The values that the flagged tests have, in order."""
        return [value for code in np.unique(self.codes[tests]) if (value := self.values[code]) is not None]

    def like(self, tests: Mask) -> Mask:
        """For each test, whether it has the value of one of the flagged ones."""
        is_taken = np.zeros(len(self.values), bool)
        is_taken[self.codes[tests]] = True
        return is_taken[self.codes]


class Scope(NamedTuple):
    """A part of the lab, such as the tests with codec=zstd on one testbed."""

    terms: dict[str, list[str]]
    """Values by the name of their trait. A test is inside if it has one of the values of every term."""
    inside: Mask
    moved: int
    steady: int
    """How many of each are inside."""

    @property
    def is_precise(self) -> bool:
        return self.moved >= PRECISE * (self.moved + self.steady)


class _Term(NamedTuple):
    name: str
    codes: list[int]
    score: float
    """The F1 score of the scope with this term added, less the cost of its values."""

    @property
    def merit(self) -> float:
        """A word in a name is a guess at what tests share, so it must do clearly better than a dimension."""
        cost = TERM_COST if self.name.startswith(WORD_TRAIT) else 0
        return round(self.score - cost, 9)  # so that rounding errors break no tie


def find_scope(traits: Mapping[str, Trait], moved: Mask, steady: Mask) -> Scope:
    """Add the term that separates the two sets best, while that helps. Tests in neither set say nothing.

    Of two traits that describe the same tests, the earlier one is taken.
    """
    total = int(moved.sum())
    inside = np.ones(len(moved), bool)
    terms: dict[str, list[str]] = {}
    score = 2 * total / max(1, 2 * total + steady.sum())
    while len(terms) < MOST_TERMS:
        offers = [
            _best_term(name, trait, moved & inside, steady & inside, total)
            for name, trait in traits.items()
            if name not in terms and len(trait.values) > 1
        ]
        best = max(offers, key=lambda term: term.merit, default=None)
        if best is None or best.score < score + TERM_COST:
            break
        score = best.score
        trait = traits[best.name]
        terms[best.name] = sorted(str(trait.values[code]) for code in best.codes)
        inside &= np.isin(trait.codes, best.codes)
    return Scope(terms, inside, int((moved & inside).sum()), int((steady & inside).sum()))


def _best_term(name: str, trait: Trait, moved: Mask, steady: Mask, total: int) -> _Term:
    """The values of one trait that best cover the tests that moved. `total` counts those outside the scope too."""
    hits = np.bincount(trait.codes[moved], minlength=len(trait.values))[:-1]
    misses = np.bincount(trait.codes[steady], minlength=len(trait.values))[:-1]
    present = np.flatnonzero(hits)
    if not len(present):
        return _Term(name, [], 0.0)
    # The 1 keeps a value that a single test has from ranking with those that many agree on.
    precision = hits[present] / (hits[present] + misses[present] + 1)
    ranked = present[np.argsort(-precision, kind="stable")]
    found = np.cumsum(hits[ranked])
    wrong = np.cumsum(misses[ranked])
    scores = 2 * found / (total + found + wrong) - VALUE_COST * np.arange(len(ranked))
    count = int(scores.argmax()) + 1
    return _Term(name, ranked[:count].tolist(), float(scores[count - 1]))
