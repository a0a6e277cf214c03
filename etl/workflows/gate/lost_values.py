"""Watched values that a passed test no longer has, or has in another unit or direction."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from benchlake.etl.workflows.gate.outcomes import FLAKY, FLAKY_RECOVERIES, FLAKY_RUNS, REPEATS_TO_BLAME_FLAKY
from benchlake.etl.workflows.gate.sides import TEST, BuildSides
from benchlake.models.metric_directions import is_cost_rate, named_direction, usual_direction

LOST = "value lost"
UNIT_CHANGED = "unit changed"
DIRECTION_CHANGED = "direction changed"
BLAMED = (LOST, UNIT_CHANGED, DIRECTION_CHANGED)
"""The outcomes that fail a build."""
ALREADY_LOST = "value already lost"
RUNS_LISTED = 10
"""For how many runs a lost value is still listed. After that it is taken to have been removed on purpose."""
_MOST_NAMED = 3
"""A message names this many of a test's new metrics, so that it fits a table's cell."""
_COLUMNS = pl.Schema(
    dict.fromkeys(TEST, pl.Categorical())
    | {"outcome": pl.String(), "blamed": pl.Boolean(), "message": pl.String(), "metric": pl.Categorical()}
)


class Measure(NamedTuple):
    """What a value measures."""

    metric: str
    unit: str
    better: str


MeasuresByRun = list[set[Measure]]
"""What each passed result of a test measured, oldest first."""


def judge_values(sides: BuildSides, points: pl.DataFrame) -> pl.DataFrame:
    """A row for each value that is lost or cannot be compared, with `metric` and the columns of `judge_tests`.

    `points` come from `watched_points`.
    """
    passed = sides.cmp.filter("passed").group_by(TEST).agg(runs=pl.len())
    counts = points.group_by(*TEST, *Measure._fields).agg(values=(pl.col("role") == "cmp").sum())
    # The rules below run in Python, so they get only the tests in which some passed result lacks a value.
    tests = counts.join(passed, TEST).filter(pl.col("values") < pl.col("runs")).select(TEST).unique()
    measured: dict[int, set[Measure]] = defaultdict(set)
    for result, *measure in points.join(tests, TEST, "semi").select("result_index", *Measure._fields).rows():
        measured[result].add(Measure(*measure))

    def measures_by_test(results: pl.DataFrame) -> dict[tuple[str, str], MeasuresByRun]:
        found = defaultdict(list)
        own = results.filter("passed").join(tests, TEST, "semi", maintain_order="left")
        for testbed, test_id, result in own.select(*TEST, "result_index").rows():
            found[testbed, test_id].append(measured[result])
        return found

    now = measures_by_test(sides.cmp)
    ref = measures_by_test(sides.ref)
    past = measures_by_test(sides.history)
    rows = [
        (*test, outcome, outcome in BLAMED, message, metric)
        for test in sorted(now)
        for metric, outcome, message in _losses(now[test], ref[test], past[test], is_branch=sides.is_branch)
    ]
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def _losses(
    now: MeasuresByRun, ref: MeasuresByRun, past: MeasuresByRun, *, is_branch: bool
) -> Iterator[tuple[str, str, str]]:
    """The metric, the outcome and a message for each measure of one test that some of its results lack."""
    expected = ref or past[-1:]
    present = set().union(*now)
    before = set().union(*expected)
    gained = present - before
    lacking = before.union(*past[-RUNS_LISTED:]) - set.intersection(*now)
    for measure in sorted(lacking):
        metric = measure.metric
        # The same metric, in another unit or direction.
        successor = min((each for each in present - {measure} if each.metric == metric), default=None)
        if measure not in before:
            if successor is None and measure not in present:
                yield metric, ALREADY_LOST, f"{metric} had no value before this build either"
        elif is_branch and _predates_replacement(gained, measure, past):
            continue
        elif successor is None:
            outcome = FLAKY if _is_flaky(measure, now, expected, past) else LOST
            yield metric, outcome, _lost_text(metric, gained)
        elif successor.unit != measure.unit:
            units = f"from {measure.unit or 'no unit'} to {successor.unit or 'no unit'}"
            yield metric, UNIT_CHANGED, f"{metric} went {units}, which cannot be converted"
        elif not _was_misread(measure, successor):
            message = f"{metric} was better {measure.better}, and is now better {successor.better}"
            yield metric, DIRECTION_CHANGED, message


def _predates_replacement(gained: set[Measure], lost: Measure, past: MeasuresByRun) -> bool:
    """True if a branch still measures what the main branch has since replaced with `lost`."""
    last_with_old = next((run for run in reversed(past) if run & gained), None)
    return last_with_old is not None and lost not in last_with_old


def _is_flaky(measure: Measure, now: MeasuresByRun, expected: MeasuresByRun, past: MeasuresByRun) -> bool:
    """True if the value comes and goes, by the rule that `outcomes` has for flaky tests."""
    if not all(measure in run for run in expected):
        return True
    if len(now) >= REPEATS_TO_BLAME_FLAKY and not any(measure in run for run in now):
        return False
    # Count the times that it went missing, since its first appearance would pass for a recovery.
    had = [measure in run for run in past[-FLAKY_RUNS:]]
    return sum(earlier and not later for earlier, later in pairwise(had)) >= FLAKY_RECOVERIES


def _was_misread(old: Measure, new: Measure) -> bool:
    """True if the history was stored with a wrongly guessed direction, which the build corrects.

    That is so if the old direction follows from the name alone or the unit alone, and the new one from both.
    """
    was_guessed = old.better == named_direction(old.metric) or is_cost_rate(old.metric, old.unit)
    return was_guessed and new.better == usual_direction(new.metric, new.unit)


def _lost_text(metric: str, gained: set[Measure]) -> str:
    text = f"{metric} is missing, NaN or infinite"
    names = [f"{each.metric} in {each.unit}" if each.unit else each.metric for each in sorted(gained)]
    return f"{text}; the test now has {', '.join(names[:_MOST_NAMED])}" if names else text
