"""Running two commits in turns until every watched series has a verdict. It knows nothing of git or of processes."""

import itertools
import math
import random
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

from benchlake.etl.workflows.ab.outcomes import Outcome, judge_tests
from benchlake.etl.workflows.ab.pairs_so_far import BenchmarkRun, PairsSoFar
from benchlake.etl.workflows.ab.time_parts import with_help_of_parts
from benchlake.etl.workflows.ab.verdicts import SeriesEvidence
from benchlake.etl.workflows.ab.watching import Choice, Watch, watched_series
from benchlake.etl.workflows.measuring.benchmarks import FollowedMetric, require_tests
from benchlake.etl.workflows.measuring.pairs import balanced_orders
from benchlake.models.alerts.counts import FEWEST_RUNS
from benchlake.models.comparison import WORSE
from benchlake.models.errors import UsageError

# A quick benchmark runs on after its verdict, to either of these, which shows smaller changes at little cost.
CHEAP_PAIRS = 30
CHEAP_SECONDS = 3.0
PAIRS_AFTER_FAILURE = 2
"""Once the build is sure to fail, the undecided series get this multiple of the pairs so far, and no more."""

AbSide = Literal["base", "head"]
RunSide = Callable[[AbSide, Collection[str] | None], BenchmarkRun]
"""Runs the benchmark at one commit: all of it, or at least the tests that are given."""


@dataclass(frozen=True)
class Budget:
    """The most that may be spent on measuring."""

    seconds: float
    pairs: int | None = None


class Findings(NamedTuple):
    series: list[SeriesEvidence]
    """Each watched series that both commits have."""
    outcomes: list[Outcome]
    pairs: PairsSoFar
    seconds: float

    @property
    def fails(self) -> bool:
        return any(each.verdict == WORSE for each in self.series) or any(each.blamed for each in self.outcomes)


def run_experiment(
    run: RunSide, choice: Choice, budget: Budget, *, subset: bool = False, clock: Callable[[], float] = time.monotonic
) -> Findings:
    """Measure pairs until they answer, or the budget is spent. Raises UsageError if `choice` matches nothing."""
    started = clock()
    pairs = PairsSoFar()
    judge = _Judge(pairs, choice, subset=subset)
    failing_since = math.inf
    asked = None
    orders = balanced_orders(random.Random(0))
    for count in itertools.count(1):
        sides: tuple[AbSide, AbSide] = ("base", "head") if next(orders) else ("head", "base")
        runs = {side: run(side, asked) for side in sides}
        pairs.add(runs["base"], runs["head"], asked)
        findings = judge.findings(clock() - started)
        failing_since = min(failing_since, count) if findings.fails else math.inf
        most_pairs = min(budget.pairs or math.inf, max(PAIRS_AFTER_FAILURE * failing_since, CHEAP_PAIRS))
        has_time_for_another = findings.seconds * (count + 1) / count <= budget.seconds
        asked = _open_tests(findings)
        if count >= most_pairs or not has_time_for_another or asked == set():
            break
    return findings


def _open_tests(findings: Findings) -> set[str] | None:
    """The tests that are worth another pair. None stands for all, since a failure is judged on several runs."""
    pairs = findings.pairs
    if pairs.count < FEWEST_RUNS:
        return None
    is_cheap = pairs.count < CHEAP_PAIRS and findings.seconds < CHEAP_SECONDS
    unsettled = {each.series.test_id for each in findings.series if not each.is_settled}
    if pairs.count >= CHEAP_PAIRS:  # if a part of a time is worse, the whole need not show it too
        unsettled -= {each.series.test_id for each in findings.series if each.watch.is_part and findings.fails}
    return unsettled | {each.series.test_id for each in findings.series if is_cheap and not each.is_exact}


class _Judge:
    """Judges the pairs so far, whenever it is asked."""

    def __init__(self, pairs: PairsSoFar, choice: Choice, *, subset: bool) -> None:
        self._pairs = pairs
        self._choice = choice
        self._subset = subset
        self._watched: dict[FollowedMetric, Watch] = {}
        self._known_series = 0

    def findings(self, seconds: float) -> Findings:
        pairs = self._pairs
        # Whether a counter is watched depends on whether it repeats itself, which the first pairs show.
        if pairs.count <= FEWEST_RUNS or len(pairs.base.values) > self._known_series:
            self._watched = watched_series(pairs, self._choice)
            self._known_series = len(pairs.base.values)
        tests = require_tests(list(pairs.tests), self._choice.test)
        self._check_metric(set(tests))
        evidence = [
            SeriesEvidence(series, pairs.values[series], watch, among=len(self._watched))
            for series, watch in self._watched.items()
            if series in pairs.values
        ]
        outcomes = judge_tests(pairs, tests, self._watched, subset=self._subset)
        return Findings(with_help_of_parts(evidence), outcomes, pairs, seconds)

    def _check_metric(self, tests: set[str]) -> None:
        """Raise UsageError if none of these tests has the metric that the user named."""
        pairs = self._pairs
        metrics = {each.metric.lower() for each in (*pairs.base.values, *pairs.head.values) if each.test_id in tests}
        if (metric := self._choice.metric) and metrics and metric.lower() not in metrics:
            raise UsageError(f"no test has the metric {metric!r}; use one of: {', '.join(sorted(metrics))}")
