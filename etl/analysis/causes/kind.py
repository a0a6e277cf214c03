"""The interface of a kind of cause: read the evidence, compare two sides, describe the difference.

A *change* here is any pair of sides: the runs before and after a step, a build and its reference, or the two sides of
a comparison's row. Many changes are handled at once, each under a number in the column `change`.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.causes.cause import Cause

# More runs on a side say little more, and each costs a read from the lake.
RUNS_EACH_SIDE = 3

SAMPLES = pl.Schema(
    {"change": pl.UInt64(), "is_after": pl.Boolean(), "result_index": pl.UInt32(), "metric": pl.Categorical()}
)
"""The results on each side of some changes, with the metric that changed."""
SUSPECTS = pl.Schema({"change": pl.UInt64, "suspect": pl.String})


class BaseKind(ABC):
    """One kind of evidence, such as graph nodes. List an instance in `kinds.CAUSE_KINDS`.

    `changes` has a row for each change: `change`, `worse` (1 for a regression, -1 for a gain), and `expected`, the
    relative change in cost that a change in rate implies (null for other metrics).
    """

    name: ClassVar[str]
    """Names its table in the snapshot."""
    schema: ClassVar[pl.Schema]
    """The columns of its evidence. One of them is `change`."""
    names_suspects: ClassVar[bool] = False
    """Whether it implements `lone_suspects`. Its evidence is then read for every change, to group changes by."""
    reach: ClassVar[int] = RUNS_EACH_SIDE
    """How many runs away from a step its evidence is looked for."""

    def covers(self) -> pl.Expr:
        """Which rows of `snapshot.results` may have this evidence. The others are never read."""
        return pl.col("has_telemetry")

    @abstractmethod
    def gather(self, lake: LakeStore, snapshot: Snapshot, samples: pl.DataFrame) -> pl.DataFrame:
        """Rows of `schema` for the changes in `samples`, which are SAMPLES. A change without rows has no evidence."""

    @abstractmethod
    def describe(self, compared: pl.DataFrame, changes: pl.DataFrame) -> Cause:
        """What some changes' rows of evidence say together. There is at least one row."""

    def describe_groups(self, compared: pl.DataFrame, changes: pl.DataFrame) -> dict[int, Cause]:
        """`describe` for each value of a further column `group` in `changes`, if it has a row of evidence."""
        causes = {}
        for (group,), own in changes.partition_by("group", include_key=False, as_dict=True).items():
            if len(rows := compared.join(own, "change", "semi", maintain_order="left")):
                causes[group] = self.describe(rows, own)
        return causes

    def lone_suspects(self, compared: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
        """SUSPECTS, for each change that one thing explains by itself."""
        return SUSPECTS.to_frame()


class CauseKind(BaseKind):
    """A kind whose evidence for one result is rows of a table, so that all changes are compared in one query."""

    @abstractmethod
    def read(self, lake: LakeStore, results: pl.DataFrame) -> pl.DataFrame:
        """The evidence of these rows of `snapshot.results`: `result_index`, and any columns of its own."""

    @abstractmethod
    def compare(self, samples: pl.DataFrame) -> pl.DataFrame:
        """Rows of `schema`, from what `read` returned joined with SAMPLES. A change without rows has no evidence."""

    def gather(self, lake: LakeStore, snapshot: Snapshot, samples: pl.DataFrame) -> pl.DataFrame:
        found = self.read(lake, snapshot.results[samples["result_index"].unique().sort()])
        return self.compare(found.join(samples, "result_index"))
