"""What may be a regression and has too few runs to say, as findings. A release must not pass for want of runs."""

import polars as pl

from benchlake.etl.queries.comparisons import Comparison
from benchlake.etl.queries.comparisons.version_names import VERSION_PAIR
from benchlake.etl.queries.findings.finding import UNJUDGED, Finding
from benchlake.etl.queries.findings.moves import main_metric_flags
from benchlake.etl.queries.findings.naming import anchors_of_names, names_of
from benchlake.etl.queries.releases.versions import SetAside, set_aside
from benchlake.models.comparison import TOO_FEW, UNCLEAR, WORSE

LEAST_LOSS_PERCENT = 20
"""Without a verdict, only a loss this large holds a release."""


def unjudged_findings(comparison: Comparison) -> list[Finding]:
    """The large losses without a verdict, then each newer version of the release that is only partly tested."""
    versions = set_aside(comparison.snapshot, comparison.question.selections[1])
    unfinished = [_unfinished(comparison, each) for each in versions if each.is_unfinished]
    return [*_large_losses(comparison), *unfinished]


def _large_losses(comparison: Comparison) -> list[Finding]:
    """One finding for the main metrics that look much worse, in tests that are in no regression; or none."""
    change = pl.col("change_percent")
    loss = pl.when(pl.col("better") == "higher").then(-change).otherwise(change)
    test = ["stream", "testbed", "test_id"]
    least = max(LEAST_LOSS_PERCENT, comparison.question.least_percent)
    rows = comparison.rows.filter(pl.col("verdict").is_in([TOO_FEW, UNCLEAR]), loss >= least)
    rows = rows.filter(main_metric_flags(comparison.snapshot, rows["cmp_series"]))
    is_apart = pl.col("key").is_in(_keys_without_overlap(comparison, rows).implode())
    rows = rows.filter((pl.col("verdict") == TOO_FEW) | is_apart)
    rows = rows.join(comparison.rows.select(*test, "verdict").filter(verdict=WORSE), test, "anti", nulls_equal=True)
    if rows.is_empty():
        return []
    tests = rows.unique(test)
    largest = rows.select(loss.max()).item()
    finding = Finding(
        verdict=UNJUDGED,
        title=f"much worse, without a verdict: {names_of(tests)}",
        anchors=rows.select(versions=VERSION_PAIR, anchor="key", size="change_percent"),
        tests=len(tests),
        detail=f"Worse by up to {largest:,.0f}%, which more runs would confirm or clear.",
    )
    return [finding]


def _keys_without_overlap(comparison: Comparison, rows: pl.DataFrame) -> pl.Series:
    """Those of some rows with repeated runs, of which every one is worse than every run of the reference.

    Two runs a side, or one wild run among steady ones, can keep such a row from a verdict.
    """
    values = comparison.values_of(rows.filter(pl.min_horizontal("ref_n", "cmp_n") > 1), ["better"])
    cost = pl.when(pl.col("better") == "higher").then(-pl.col("value")).otherwise("value")
    is_ref = pl.col("side") == "ref"
    apart = values.group_by("key").agg(is_apart=cost.filter(~is_ref).min() > cost.filter(is_ref).max())
    return apart.filter("is_apart")["key"]


def _unfinished(comparison: Comparison, newer: SetAside) -> Finding:
    ref, cmp = comparison.versions
    return Finding(
        verdict=UNJUDGED,
        title=f"a newer version is partly tested: {newer.version}",
        anchors=anchors_of_names([newer.version], [f"{ref} > {cmp}"]),
        tests=newer.tests,
        detail=f"It has run under half of the tests, so {cmp} is compared. Name it as dut_version to see its results.",
    )
