"""The telemetry and profiles behind the tests that moved in a comparison."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.causes.kinds import (
    Evidence,
    covered_changes,
    explain_groups,
    gather_evidence,
    nearest_with_evidence,
    with_suspects,
)
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons import Comparison
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Positions
from benchlake.models.causes.cause import Cause, expected_cost_change
from benchlake.models.comparison import WORSE

MOST_TESTS_READ = 3000
"""The evidence of only so many tests is read. The others follow the tests that are like them."""
MOST_COSTLY_TESTS = 24
"""The same for profiles, and for telemetry other than node costs. One test's costs as much as hundreds of those."""
MOST_KEPT_BYTES = 16 * 2**20
"""Of each kind of evidence that was read for earlier comparisons."""


class SideEvidence(NamedTuple):
    """What was read for some leading rows."""

    changes: pl.DataFrame
    """A row for each leading row: `change` (null if nothing was read), `worse`, `expected`, and `suspect`."""
    evidence: Evidence

    def causes_of(self, groups: Sequence[Positions]) -> list[Cause | None]:
        """For each group of leading rows, what their evidence says together."""
        if not groups:
            return []
        numbers = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        changes = self.changes.drop("suspect")[np.concatenate(groups)].with_columns(group=numbers)
        causes = explain_groups(self.evidence, changes.drop_nulls("change"))
        return [causes.get(number) for number in range(len(groups))]


def read_evidence(lake: LakeStore, comparison: Comparison, leading: pl.DataFrame, wanted: Positions) -> SideEvidence:
    """Read each side's newest runs for the `wanted` leading rows, the most wanted first.

    Raises a BenchlakeError if the lake's files cannot be read.
    """
    snapshot = comparison.snapshot
    rows = leading.with_row_index("row")[wanted]
    is_profiled = pl.lit(snapshot.results["has_profile"].gather(rows["cmp_last_result"])).fill_null(False)
    rows = rows.filter(~is_profiled | (is_profiled.cum_sum() <= MOST_COSTLY_TESTS)).head(MOST_TESTS_READ)
    samples = _samples(comparison, rows)
    kept = _kept_evidence(snapshot)
    evidence = gather_evidence(lake, snapshot, samples, known=dict(kept), only_with_suspects=True)
    unexplained = samples.filter(~pl.col("change").is_in(covered_changes(evidence).implode()))
    first = rows.join(unexplained, "row", "semi", maintain_order="left").head(MOST_COSTLY_TESTS)
    others = gather_evidence(lake, snapshot, samples.join(first, "row", "semi"), known=dict(kept), done=evidence)
    evidence = {**others, **evidence}
    for kind, table in evidence.items():
        earlier = kept.get(kind, table.clear()).join(table, "change", "anti")
        both = pl.concat([earlier, table])
        kept[kind] = both if both.estimated_size() <= MOST_KEPT_BYTES else table
    return _side_evidence(leading, samples, evidence)


def without_evidence(leading: pl.DataFrame) -> SideEvidence:
    return _side_evidence(leading, pl.DataFrame(schema={"row": pl.UInt32, "change": pl.UInt64}), {})


@per_snapshot
def _kept_evidence(_snapshot: Snapshot) -> dict[str, pl.DataFrame]:
    """Another filter or least change has mostly the same tests and runs, whose files need not be read again."""
    return {}


def _side_evidence(leading: pl.DataFrame, samples: pl.DataFrame, evidence: Evidence) -> SideEvidence:
    read = samples.select("row", "change").unique().filter(pl.col("change").is_in(covered_changes(evidence).implode()))
    changes = leading.with_row_index("row").join(read, "row", "left", maintain_order="left")
    changes = changes.select(
        "change",
        worse=pl.when(pl.col("verdict") == WORSE).then(1).otherwise(-1),
        expected=expected_cost_change(pl.col("better"), pl.col("ref_mean"), pl.col("cmp_mean")),
    )
    return SideEvidence(with_suspects(changes, evidence, changes.drop_nulls("change")), evidence)


def _samples(comparison: Comparison, rows: pl.DataFrame) -> pl.DataFrame:
    """SAMPLES and `row`, for the newest runs of each side that may have evidence. `change` is a digest of those."""
    snapshot = comparison.snapshot
    runs = pl.concat(
        rows.select("row", series_index=f"{name}_series")
        .join(side.values, "series_index")
        .remove("outlier")
        .select("row", "series_index", "result_index", is_after=name == "cmp")
        for name, side in zip(("ref", "cmp"), comparison.sides, strict=True)
    )
    newest = nearest_with_evidence(snapshot, runs.with_columns(distance=-pl.col("result_index").cast(pl.Int64)))
    digest = pl.struct("series_index", "result_index", "is_after").hash().bitwise_xor().over("row")
    return newest.with_columns(snapshot.series["metric"].gather(newest["series_index"]), change=digest)
