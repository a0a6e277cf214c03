"""The parts of a build that could not be judged. Each function returns lines for the summary, or an empty list."""

from typing import Any

import polars as pl

from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.workflows.gate.series_rows import LOSS_SIGN
from benchlake.etl.workflows.gate.sides import TEST, BuildSides
from benchlake.models.alerts.counts import IS_SIDE_COUNT, is_too_small
from benchlake.models.comparison import TOO_FEW

SUSPECT_PERCENT = 20.0
"""A series of unknown noise that is this much worse may be a regression, so the build must not pass."""
_MOST_NAMED = 5
"""A line names this many jobs or testbeds and counts the rest, so that it stays short."""


def rejected_files(run: dict[str, Any]) -> list[str]:
    """A line for each rejected file of a row of `snapshot.runs`."""
    return [f"{each['key']} was rejected: {each['cause']}" for each in run["rejected"]]


def unjudged_series(series: pl.DataFrame) -> list[str]:
    """A line for each testbed on which most series are too few to judge, and for such series that look much worse."""
    is_unjudged = pl.col("verdict") == TOO_FEW
    if series.select(is_unjudged.all()).item():
        return []  # The headline already says that there is nothing to judge.
    # A count beside a test's main metric neither stands in for it, nor holds up a build that has just begun to count.
    main = series.filter(~IS_SIDE_COUNT | IS_SIDE_COUNT.all().over(TEST))
    counts = main.group_by("testbed").agg(unjudged=is_unjudged.sum(), total=pl.len()).sort("testbed")
    mostly_unjudged = counts.filter(2 * pl.col("unjudged") > pl.col("total"))
    lines = [
        f"{unjudged:,} of the {total:,} series on the testbed {testbed} are too few to judge."
        for testbed, unjudged, total in mostly_unjudged.rows()
    ]
    loss = (pl.col("cmp_mean") - pl.col("ref_mean")) * LOSS_SIGN
    least = pl.max_horizontal("least_percent", SUSPECT_PERCENT) / 100 * pl.col("ref_mean").abs()
    is_fraction = is_too_small(pl.col("ref_mean"), pl.col("cmp_mean"))
    if suspects := series.filter(is_unjudged, loss > least, ~is_fraction).height:
        lines.append(f"Series that are too few to judge, but look over {SUSPECT_PERCENT:.0f}% worse: {suspects:,}.")
    return lines


def rare_spikes(series: pl.DataFrame) -> list[str]:
    """A line if some series are so far out that few builds have such a spike, and yet may be one."""
    count = series["is_rare"].sum()
    return [f"Series that are either worse, or have an unusually large spike: {count:,}."] if count else []


def absent_testbeds(sides: BuildSides) -> list[str]:
    """A line if the previous build also ran on testbeds on which this one has no results."""
    if not sides.absent_testbeds:
        return []
    cure = "To judge only some testbeds, give --where testbed=NAME or --subset."
    testbeds = _join_names(sides.absent_testbeds)
    return [f"The previous build also ran on {testbeds}, and this one has no results there. {cure}"]


def doubtful_trend(sides: BuildSides, named_job: str | None) -> list[str]:
    """A line if files were judged against another job's trend that may be the wrong one.

    Such a trend is accepted only if no job was named, and just one job has these tests.
    """
    if not sides.other_jobs or (named_job is None and len(sides.other_jobs) == 1):
        return []
    cause = f"The job {named_job} has no trend of these tests." if named_job else "Several jobs have these tests."
    return [f"{cause} Give --job with the one to judge against: {_join_names(sides.other_jobs)}."]


def trends_elsewhere(snapshot: Snapshot, sides: BuildSides) -> list[str]:
    """If the build's tests have no earlier results on its testbeds, a line that names those on which they have."""
    if len(sides.history) or len(sides.ref):
        return []
    others = snapshot.tests.filter("trending").join(sides.cmp, "test_id", "semi").join(sides.cmp, TEST, "anti")
    if others.is_empty():
        return []
    own = _join_names(tuple(sides.cmp["testbed"].unique().sort()))
    known = _join_names(tuple(others["testbed"].unique().sort()))
    return [f"These tests have no trend on the testbed {own}, but have one on {known}. Is --testbed right?"]


def _join_names(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
