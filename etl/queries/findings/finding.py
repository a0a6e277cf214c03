"""One thing to decide about in a comparison."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2s

import polars as pl

from benchlake.models.causes.cause import Cause
from benchlake.models.comparison import WORSE

# Besides `worse` and `better`, a finding's verdict can say that results are lacking or too few.
MISSING = "missing"
FAILED = "failed"
VANISHED = "vanished"
UNJUDGED = "unjudged"
HOLDING_VERDICTS = (WORSE, MISSING, FAILED, UNJUDGED)
"""A finding with one of these holds a release until someone accepts it."""
_ID_BYTES = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """Rows of a comparison that have one cause, or tests that lack results for one reason."""

    verdict: str
    title: str
    anchors: pl.DataFrame
    """What a decision is tied to: `versions` as `REF > CMP`, `anchor` (a row's key, or a test's) and its `size`."""
    tests: int
    rows: pl.DataFrame | None = None
    """Its rows of the comparison, if it is better or worse."""
    test_indexes: pl.Series | None = None
    """Its rows of `snapshot.tests`, if they failed or left no result."""
    change_percent: float | None = None
    """The median over its tests. None from a level of zero."""
    least_percent: float | None = None
    most_percent: float | None = None
    """The smallest and the largest change among its tests."""
    cause: Cause | None = None
    by_chance: float | None = None
    """For scattered changes: how many rows chance alone may have given this verdict."""
    detail: str = ""
    """A sentence on the tests that lack results."""
    namesakes: int = 0
    """How many findings before it have the same verdict and title."""

    @cached_property
    def id(self) -> str:
        """Such as `f07c1d94a`. It stays while the title and the versions do."""
        names = (self.verdict, self.title, *self.anchors["versions"].unique().sort(), str(self.namesakes))
        return "f" + blake2s("\n".join(names).encode(), digest_size=_ID_BYTES).hexdigest()

    @property
    def extent(self) -> str:
        """A text that changes when the finding gains or loses rows, or its size moves by about a point."""
        return f"{len(self.anchors)} {self.change_percent or 0:.0f}"

    @property
    def suspect(self) -> str | None:
        return self.cause.suspect if self.cause else None

    @property
    def is_scattered(self) -> bool:
        return self.by_chance is not None

    @property
    def row_count(self) -> int:
        return 0 if self.rows is None else len(self.rows)

    @property
    def explanation(self) -> str:
        """What is known of why, in a sentence or two. It may be empty."""
        if self.by_chance is None:
            return self.cause.text if self.cause else self.detail
        if self.by_chance < 1:
            return "They share nothing. Chance alone would give less than one such row."
        return f"They share nothing. Chance alone would give up to {self.by_chance:,.0f} such rows."
