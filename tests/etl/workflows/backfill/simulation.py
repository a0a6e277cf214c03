"""A backfill of a simulated history: the real planner, rounds and detector, on a machine that is made up."""

import random
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from benchlake.etl.workflows.backfill.known import CommitPair, Known, PairedRounds, Series, SeriesName
from benchlake.etl.workflows.backfill.locating import confirmed_steps
from benchlake.etl.workflows.backfill.planner import CompareNeighbours, tasks
from benchlake.etl.workflows.backfill.rounds import gaps_of, levels_of, measure_round, run_of
from benchlake.models.detection.judging import judge
from benchlake.models.detection.stretches import Stretches
from benchlake.models.records import Dimensions, Measurement, Result
from benchlake.models.times import EPOCH

NAME = SeriesName("command", "time")


def result_with(test_id, *measurements):
    """A result, which has failed if it has no measurements."""
    return Result(test_id, EPOCH, bool(measurements), Dimensions(test_id), measurements=list(measurements))


def costs_with(commits, steps):
    """The cost of each commit. `steps` has the first commit of each change, with its factor."""
    costs = np.ones(commits)
    for position, factor in steps.items():
        costs[position:] *= factor
    return costs


@dataclass
class Simulation:
    costs: np.ndarray
    seed: int = 0
    noise: float = 0.02
    spikes: float = 0.03
    """The share of executions that something else on the machine holds up."""
    slowdown: object = None
    """How slow the machine is, by the number of executions so far."""
    broken: frozenset = frozenset()
    samples: int = 24
    executions: int = 0
    done: list = field(default_factory=list)

    def __post_init__(self):
        self._noise = np.random.default_rng(self.seed)
        self._chance = random.Random(self.seed)
        self._runs = []
        self._reference = str(len(self.costs) - 1)
        self._levels = levels_of(self._execute(self._reference) for _ in range(5))
        self.known = Known(len(self.costs))

    def fill(self, most_tasks=400):
        while task := next(tasks(self.known, self.samples), None):
            assert len(self.done) < most_tasks, "the planner does not come to an end"
            self.done.append(task)
            if failing := self.broken.intersection(task):
                self.known.skipped |= failing
            else:
                self._measure(task)
        return self

    def confirmed(self):
        """The neighbours at which the detector has a step that pairs confirm."""
        return {step.neighbours for step in confirmed_steps(self.known)}

    def _execute(self, commit):
        self.executions += 1
        spike = self._noise.uniform(1.2, 2) if self._noise.random() < self.spikes else 1
        slowdown = self.slowdown(self.executions) if self.slowdown else 1
        value = self.costs[int(commit)] * self._noise.lognormal(0, self.noise) * spike * slowdown
        return [result_with(NAME.test_id, Measurement("time", float(value), "s", "lower"))]

    def _measure(self, task):
        executions = measure_round(list(map(str, task)), self._reference, 3, self._execute, self._chance)
        for position, own in zip(task, executions, strict=True):
            self._runs.append((position, run_of(own, self._levels).results[0].measurements[0].value))
        if isinstance(task, CompareNeighbours):
            comparison = self.known.comparisons.setdefault(CommitPair(*task), PairedRounds())
            comparison.rounds += 1
            comparison.profiled_rounds += 1
            comparison.gaps.setdefault(NAME, []).extend(gaps_of(*executions)[NAME])
        self.known.runs = Counter(position for position, _ in self._runs)
        if len(self._runs) >= min(self.samples, len(self.costs)) // 2:  # earlier, it would only cost time
            self._detect()

    def _detect(self):
        self._runs.sort(key=lambda run: run[0])
        positions, values = map(np.array, zip(*self._runs, strict=True))
        judged = judge(values, Stretches.of(np.array([len(values)])))
        drifts = [(first - 1, last) for first, last in judged.changes.filter("drift")["earliest", "latest"].rows()]
        self.known.series = [Series(NAME, positions, values, judged.segments.starts.tolist(), drifts, 0.005)]
        points = judged.changes.filter("confirmed")["position"]
        self.known.alerts = {CommitPair(positions[point - 1], positions[point]) for point in points}
