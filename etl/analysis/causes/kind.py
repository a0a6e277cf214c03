"""The interface of a kind of cause: read the evidence, compare two sides, describe the difference.

A *change* here is any pair of sides: the runs before and after a step, a build and its reference, or the two sides of
a comparison's row. Many changes are handled at once, each under a number in the column `change`.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.models.causes.cause import Cause

SAMPLES = pl.Schema(
    {"change": pl.UInt64(), "is_after": pl.Boolean(), "result_index": pl.UInt32(), "metric": pl.Categorical()}
)
"""The results on each side of some changes, with the metric that changed."""
SUSPECTS = pl.Schema({"change": pl.UInt64, "suspect": pl.String})


class CauseKind(ABC):
    """One kind of evidence, such as graph nodes. List an instance in `kinds.CAUSE_KINDS`.

    `changes` has a row for each change: `change`, `worse` (1 for a regression, -1 for a gain), and `expected`, the
    relative change in cost that a change in rate implies (null for other metrics).
    """

    name: ClassVar[str]
    """Names its table in the snapshot."""
    schema: ClassVar[pl.Schema]
    """The columns that `compare` returns. One of them is `change`."""
    names_suspects: ClassVar[bool] = False
    """Whether it implements `lone_suspects`. Its evidence is then read for every change, to group changes by."""

    def covers(self) -> pl.Expr:
        """Which rows of `snapshot.results` may have this evidence. The others are never read."""
        return pl.col("has_telemetry")

    @abstractmethod
    def read(self, lake: LakeStore, results: pl.DataFrame) -> pl.DataFrame:
        """The evidence of these rows of `snapshot.results`: `result_index`, and any columns of its own."""

    @abstractmethod
    def compare(self, samples: pl.DataFrame) -> pl.DataFrame:
        """Rows of `schema`, from what `read` returned joined with SAMPLES. A change without rows has no evidence."""

    @abstractmethod
    def describe(self, compared: pl.DataFrame, changes: pl.DataFrame) -> Cause:
        """What some changes' rows of `compare` say together. There is at least one row."""

    def lone_suspects(self, compared: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
        """SUSPECTS, for each change that one thing explains by itself."""
        return SUSPECTS.to_frame()
