"""The cause of the difference between two sides, such as a build and its reference. It is read on demand."""

from typing import NamedTuple

import polars as pl

from benchlake.etl.analysis.causes.kinds import Evidence, explain, gather_evidence, lone_suspects, may_have_evidence
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.causes.cause import Cause, expected_cost_change


class Explanation(NamedTuple):
    cause: Cause | None
    """Of all the rows together. None if they have no evidence."""
    suspects: pl.DataFrame
    """`row` and `suspect`, for each row that one thing explains by itself."""


def explain_sides(
    lake: LakeStore, snapshot: Snapshot, rows: pl.DataFrame, runs: pl.DataFrame, *, are_worse: bool = True
) -> Explanation:
    """Why some series differ between two sides. They are all worse on the second, or all better.

    `rows` has `row` (a number), `better`, `ref_mean` and `cmp_mean`. `runs` has the results that stand for each side:
    `row`, `is_after`, `result_index` and `metric`.
    """
    evidence, changes = evidence_of_sides(lake, snapshot, rows, runs, are_worse=are_worse)
    suspects = lone_suspects(evidence, changes).select("suspect", row=pl.col("change").cast(rows.schema["row"]))
    return Explanation(explain(evidence, changes), suspects)


def evidence_of_sides(
    lake: LakeStore, snapshot: Snapshot, rows: pl.DataFrame, runs: pl.DataFrame, *, are_worse: bool
) -> tuple[Evidence, pl.DataFrame]:
    """The evidence for `explain_sides`, and its rows as the changes that a kind of cause takes."""
    change = pl.col("row").cast(pl.UInt64)
    samples = runs.filter(may_have_evidence(snapshot, runs["result_index"])).with_columns(change=change)
    evidence = gather_evidence(lake, snapshot, samples)
    changes = rows.select(
        change=change,
        worse=pl.lit(1 if are_worse else -1),
        expected=expected_cost_change(pl.col("better"), pl.col("ref_mean"), pl.col("cmp_mean")),
    )
    return evidence, changes
