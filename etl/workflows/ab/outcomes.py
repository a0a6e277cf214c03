"""Tests that fail, vanished, are new or lost a value. The outcomes are those of the gate of `check`."""

from collections.abc import Collection, Iterator

import msgspec
from scipy.special import bdtr

from benchlake.etl.workflows.ab.pairs_so_far import PairsSoFar
from benchlake.etl.workflows.ab.verdicts import FALSE_FAILURES
from benchlake.etl.workflows.gate.lost_values import DIRECTION_CHANGED, LOST, UNIT_CHANGED
from benchlake.etl.workflows.gate.outcomes import FLAKY, NEWLY_FAILS, VANISHED
from benchlake.etl.workflows.measuring.benchmarks import FollowedMetric


class Outcome(msgspec.Struct):
    """What became of a test that did not simply pass at both commits, or of one of its values."""

    test_id: str
    outcome: str
    blamed: bool = False
    """Whether it fails the build."""
    message: str = ""
    metric: str | None = None


def judge_tests(
    pairs: PairsSoFar, tests: Collection[str], watched: Collection[FollowedMetric], *, subset: bool
) -> list[Outcome]:
    """The outcomes of these tests and of their watched series, those that fail the build first."""
    outcomes = [outcome for test_id in tests if (outcome := _outcome_of(test_id, pairs, subset=subset))]
    return sorted([*outcomes, *_lost_values(pairs, watched)], key=lambda each: not each.blamed)


def _outcome_of(test_id: str, pairs: PairsSoFar, *, subset: bool) -> Outcome | None:
    asked = pairs.asked[test_id]
    before = pairs.base.passes[test_id]
    after = pairs.head.passes[test_id]
    message = pairs.head.messages.get(test_id, "")
    is_absent = not after and test_id not in pairs.head.messages
    if before == after == asked:
        return None
    if is_absent and subset:
        return Outcome(test_id, "not run")
    if is_absent:
        return Outcome(test_id, VANISHED, blamed=True) if before else Outcome(test_id, "gone, and was failing")
    if not before:
        is_new = test_id not in pairs.base.messages
        if after:
            return Outcome(test_id, "new" if is_new else "fixed")
        return Outcome(test_id, NEWLY_FAILS if is_new else "already failing", is_new, message)
    is_blamed = _is_missed_more(before, after, asked, among=len(pairs.tests))
    if after:
        last = message or pairs.base.messages.get(test_id, "no result")
        message = f"passed {after} of {asked} runs, and {before} at the base: {last}"
    return Outcome(test_id, NEWLY_FAILS if is_blamed else FLAKY, is_blamed, message)


def _is_missed_more(before: int, after: int, asked: int, among: int) -> bool:
    """True if the head never has what the base always has, or lacks it more often than chance explains."""
    if not after and before == asked:
        return True
    # If both commits fail alike, each failure is as likely to be the base's as the head's.
    failures = 2 * asked - before - after
    return bool(bdtr(asked - before, failures, 0.5) < FALSE_FAILURES / among)


def _lost_values(pairs: PairsSoFar, watched: Collection[FollowedMetric]) -> Iterator[Outcome]:
    """An outcome for each watched series that a test never has at the head, though it passes."""
    for series in watched:
        if pairs.head.passes[series.test_id] and not pairs.head.values[series]:
            outcome, message = _what_became_of(series, pairs)
            was_steady = pairs.base.values[series] == pairs.base.passes[series.test_id]
            yield Outcome(series.test_id, outcome if was_steady else FLAKY, was_steady, message, series.metric)


def _what_became_of(series: FollowedMetric, pairs: PairsSoFar) -> tuple[str, str]:
    """The outcome and the message for a series that the head lacks."""
    metric = series.metric
    namesake = next(
        (each for each in pairs.head.values if (each.test_id, each.metric) == (series.test_id, metric)), None
    )
    if pairs.impossible[series]:
        return LOST, f"{metric} is zero or negative, which cannot be a measurement of it"
    if namesake is None:
        return LOST, f"{metric} has no value"
    if namesake.unit != series.unit:
        return UNIT_CHANGED, f"{metric} went from {series.unit or 'no unit'} to {namesake.unit or 'no unit'}"
    return DIRECTION_CHANGED, f"{metric} was better {series.better}, and is now better {namesake.better}"
