"""The telemetry and profiles behind the tests that moved in a comparison."""

from typing import NamedTuple

import polars as pl

from benchlake.etl.analysis.causes.kinds import (
    Evidence,
    covered_changes,
    explain,
    gather_evidence,
    nearest_with_evidence,
    with_suspects,
)
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons import Comparison
from benchlake.models.arrays import Positions
from benchlake.models.causes.cause import Cause, expected_cost_change
from benchlake.models.comparison import WORSE

MOST_TESTS_READ = 3000
"""The evidence of only so many tests is read. The others follow the tests that are like them."""
MOST_COSTLY_TESTS = 24
"""The same for profiles, and for telemetry other than node costs. One test's costs as much as hundreds of those."""


class SideEvidence(NamedTuple):
    """What was read for some leading rows."""

    changes: pl.DataFrame
    """A row for each leading row: `change` (null if nothing was read), `worse`, `expected`, and `suspect`."""
    evidence: Evidence

    def cause_of(self, rows: Positions) -> Cause | None:
        """What the evidence of some of the leading rows says together."""
        return explain(self.evidence, self.changes[rows].drop("suspect").drop_nulls("change"))


def read_evidence(lake: LakeStore, comparison: Comparison, leading: pl.DataFrame, wanted: Positions) -> SideEvidence:
    """Read each side's newest runs for the `wanted` leading rows, the most wanted first.

    Raises a BenchlakeError if the lake's files cannot be read.
    """
    snapshot = comparison.snapshot
    rows = leading.with_row_index("row")[wanted].with_columns(change=pl.col("row").cast(pl.UInt64))
    is_profiled = pl.lit(snapshot.results["has_profile"].gather(rows["cmp_last_result"])).fill_null(False)
    rows = rows.filter(~is_profiled | (is_profiled.cum_sum() <= MOST_COSTLY_TESTS)).head(MOST_TESTS_READ)
    samples = _samples(comparison, rows)
    evidence = gather_evidence(lake, snapshot, samples, only_with_suspects=True)
    unexplained = rows.filter(~pl.col("change").is_in(covered_changes(evidence).implode())).head(MOST_COSTLY_TESTS)
    others = gather_evidence(lake, snapshot, samples.join(unexplained, "row", "semi"), done=evidence)
    return _side_evidence(leading, {**others, **evidence})


def without_evidence(leading: pl.DataFrame) -> SideEvidence:
    return _side_evidence(leading, {})


def _side_evidence(leading: pl.DataFrame, evidence: Evidence) -> SideEvidence:
    number = pl.int_range(pl.len(), dtype=pl.UInt64)
    changes = leading.select(
        change=pl.when(number.is_in(covered_changes(evidence).implode())).then(number),
        worse=pl.when(pl.col("verdict") == WORSE).then(1).otherwise(-1),
        expected=expected_cost_change(pl.col("better"), pl.col("ref_mean"), pl.col("cmp_mean")),
    )
    return SideEvidence(with_suspects(changes, evidence, changes.drop_nulls("change")), evidence)


def _samples(comparison: Comparison, rows: pl.DataFrame) -> pl.DataFrame:
    """SAMPLES and `row`, for the newest runs of each side that may have evidence."""
    snapshot = comparison.snapshot
    runs = pl.concat(
        rows.select("row", "change", series_index=f"{name}_series")
        .join(side.values, "series_index")
        .remove("outlier")
        .select("row", "change", "series_index", "result_index", is_after=name == "cmp")
        for name, side in zip(("ref", "cmp"), comparison.sides, strict=True)
    )
    newest = nearest_with_evidence(snapshot, runs.with_columns(distance=-pl.col("result_index").cast(pl.Int64)))
    return newest.with_columns(snapshot.series["metric"].gather(newest["series_index"]))
