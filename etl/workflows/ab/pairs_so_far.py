"""What the runs of both commits have given so far."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from benchlake.etl.workflows.ab.stopwatch import comparable
from benchlake.etl.workflows.measuring.benchmarks import FollowedMetric
from benchlake.models.records import Measurement, Result


class BenchmarkRun(NamedTuple):
    """One run of the benchmark at one commit."""

    results: list[Result]
    failure: str = ""
    """Why the benchmark failed as a whole. It then has no results."""


@dataclass
class CommitTally:
    """How one commit's tests have fared."""

    passes: Counter[str] = field(default_factory=Counter)
    messages: dict[str, str] = field(default_factory=dict)
    """The last message of each test that has failed."""
    values: Counter[FollowedMetric] = field(default_factory=Counter)
    """How many values each series had."""

    def add(self, run: BenchmarkRun, asked: Collection[str]) -> dict[str, list[Measurement]]:
        """Count a run of the tests that were `asked` for, and return the measurements of those that passed."""
        if run.failure:
            self.messages |= dict.fromkeys(asked, run.failure)
        self.messages |= {result.test_id: result.message for result in run.results if not result.passed}
        passed = {result.test_id: result.measurements for result in run.results if result.passed}
        self.passes.update(passed.keys())
        return passed


class PairsSoFar:
    def __init__(self) -> None:
        self.count = 0
        self.base = CommitTally()
        self.head = CommitTally()
        self.tests: dict[str, Result] = {}
        """A result of each test that either commit has, for its dimensions and parameters."""
        self.asked: Counter[str] = Counter()
        """In how many pairs each test should have run."""
        self.values: dict[FollowedMetric, list[tuple[float, float]]] = defaultdict(list)
        """For each series, the base's and the head's value in each pair that gave both."""
        self.impossible: Counter[FollowedMetric] = Counter()
        """How often the head gave a time of zero or less, where the base gave a real one."""

    def add(self, base: BenchmarkRun, head: BenchmarkRun, asked: Collection[str] | None = None) -> None:
        """Add a pair of runs. `asked` has the tests that they were to run, if not all."""
        self.count += 1
        self.tests |= {result.test_id: result for result in (*base.results, *head.results)}
        # A command runs all its tests, whichever were asked for.
        asked = {*(self.tests if asked is None else asked), *(each.test_id for each in (*base.results, *head.results))}
        self.asked.update(asked)
        before = self.base.add(base, asked)
        after = self.head.add(head, asked)
        for test_id in self.tests:
            if test_id in before or test_id in after:
                self._add_values(test_id, *comparable(before.get(test_id, []), after.get(test_id, [])))

    def _add_values(self, test_id: str, base: list[Measurement], head: list[Measurement]) -> None:
        before = _by_series(test_id, base)
        after = _by_series(test_id, head)
        for series in [series for series in before if series in after]:
            if series.unit == "s" and series.better == "lower" and after[series] <= 0 < before[series]:
                self.impossible[series] += 1
                del after[series]
            else:
                self.values[series].append((before[series], after[series]))
        self.base.values.update(before.keys())
        self.head.values.update(after.keys())


def _by_series(test_id: str, measurements: list[Measurement]) -> dict[FollowedMetric, float]:
    return {FollowedMetric(test_id, each.metric, each.unit, each.better): each.value for each in measurements}
