"""Watched values that a passed test no longer has, or has in another unit or direction."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from benchlake.etl.workflows.gate.outcomes import FLAKY, FLAKY_RECOVERIES, FLAKY_RUNS, REPEATS_TO_BLAME_FLAKY
from benchlake.etl.workflows.gate.sides import TEST, Sides
from benchlake.models.metrics import is_cost_rate, named_direction, usual_direction

LOST, UNIT_CHANGED, DIRECTION_CHANGED = BLAMED = ("value lost", "unit changed", "direction changed")
ALREADY_LOST = "value already lost"
RUNS_LISTED = 10
"""For how many runs a lost value is still listed. After that it was removed on purpose."""
_MOST_NAMED = 3
_COLUMNS = pl.Schema(
    dict.fromkeys(TEST, pl.Categorical())
    | {"outcome": pl.String(), "blamed": pl.Boolean(), "message": pl.String(), "metric": pl.Categorical()}
)


class Measure(NamedTuple):
    metric: str
    unit: str
    better: str


Runs = list[set[Measure]]
"""What each passed result of a test measured, oldest first."""


def judge_values(sides: Sides, points: pl.DataFrame) -> pl.DataFrame:
    """TEST, outcome, blamed, message and metric, for each such value. `points` are those of `watched_points`."""
    passed = sides.cmp.filter("passed").group_by(TEST).agg(runs=pl.len())
    counts = points.group_by(*TEST, *Measure._fields).agg(values=(pl.col("role") == "cmp").sum())
    tests = counts.join(passed, TEST).filter(pl.col("values") < pl.col("runs")).select(TEST).unique()
    measured: dict[int, set[Measure]] = defaultdict(set)
    for result, *measure in points.join(tests, TEST, "semi").select("result_index", *Measure._fields).rows():
        measured[result].add(Measure(*measure))

    def runs_of(results: pl.DataFrame) -> dict[tuple[str, str], Runs]:
        found = defaultdict(list)
        own = results.filter("passed").join(tests, TEST, "semi", maintain_order="left")
        for testbed, test_id, result in own.select(*TEST, "result_index").rows():
            found[testbed, test_id].append(measured[result])
        return found

    now, ref, past = map(runs_of, (sides.cmp, sides.ref, sides.history))
    rows = [
        (*test, outcome, outcome in BLAMED, message, metric)
        for test in sorted(now)
        for metric, outcome, message in _losses(now[test], ref[test], past[test], is_branch=sides.is_branch)
    ]
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def _losses(now: Runs, ref: Runs, past: Runs, *, is_branch: bool) -> Iterator[tuple[str, str, str]]:
    """The metric, the outcome and a message for each measure of one test that some of its results lack."""
    expected = ref or past[-1:]
    present = set().union(*now)
    before = set().union(*expected)
    gained = present - before
    for measure in sorted(before.union(*past[-RUNS_LISTED:]) - set.intersection(*now)):
        metric = measure.metric
        successor = min((each for each in present - {measure} if each.metric == metric), default=None)
        if measure not in before:
            if successor is None and measure not in present:
                yield metric, ALREADY_LOST, f"{metric} had no value before this build either"
        elif is_branch and _predates(gained, measure, past):
            continue
        elif successor is None:
            outcome = FLAKY if _comes_and_goes(measure, now, expected, past) else LOST
            yield metric, outcome, _lost_text(metric, gained)
        elif successor.unit != measure.unit:
            units = f"from {measure.unit or 'no unit'} to {successor.unit or 'no unit'}"
            yield metric, UNIT_CHANGED, f"{metric} went {units}, which cannot be converted"
        elif not _was_misread(measure, successor):
            yield (
                metric,
                DIRECTION_CHANGED,
                f"{metric} was better {measure.better}, and is now better {successor.better}",
            )


def _predates(gained: set[Measure], lost: Measure, past: Runs) -> bool:
    """True if a branch still measures what the main branch has since replaced with `lost`."""
    last_with_old = next((run for run in reversed(past) if run & gained), None)
    return last_with_old is not None and lost not in last_with_old


def _comes_and_goes(measure: Measure, now: Runs, expected: Runs, past: Runs) -> bool:
    """The rule for flaky tests. A value's first appearance is no recovery."""
    if not all(measure in run for run in expected):
        return True
    if len(now) >= REPEATS_TO_BLAME_FLAKY and not any(measure in run for run in now):
        return False
    had = [measure in run for run in past[-FLAKY_RUNS:]]
    return sum(earlier and not later for earlier, later in pairwise(had)) >= FLAKY_RECOVERIES


def _was_misread(old: Measure, new: Measure) -> bool:
    """True if the build has the usual direction, and the history that of the name alone or of the unit alone."""
    is_partial = old.better == named_direction(old.metric) or is_cost_rate(old.metric, old.unit)
    return is_partial and new.better == usual_direction(new.metric, new.unit)


def _lost_text(metric: str, gained: set[Measure]) -> str:
    text = f"{metric} is missing, NaN or infinite"
    names = [f"{each.metric} in {each.unit}" if each.unit else each.metric for each in sorted(gained)]
    return f"{text}; the test now has {', '.join(names[:_MOST_NAMED])}" if names else text
