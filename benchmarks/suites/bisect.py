"""How often `bisect` blames the wrong commit of a simulated benchmark, beside halving with a fixed threshold."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from benchlake.etl.workflows.bisect.search import Limits, UnmeasurableError, search
from benchmarks.bench import Bench
from benchmarks.table import Row

COMMITS = 64
SLOWDOWN = 0.05
SEEDS = 200
REPEATS = 20


class Machine:
    """A simulated benchmark on a machine that drifts, and on which one run in twenty is disturbed."""

    def __init__(self, seed: int, noise: float, slowdown: float = SLOWDOWN, broken: Collection[int] = ()) -> None:
        self._rng = np.random.default_rng(seed)
        self._noise = noise
        self._slowdown = slowdown
        self._broken = broken
        self.culprit = int(self._rng.integers(1, COMMITS + 1))
        self.runs = 0
        self._speed = 1.0

    def measure(self, commit: int) -> float:
        if commit in self._broken:
            raise UnmeasurableError(commit)
        self.runs += 1
        self._speed *= self._rng.lognormal(0, 0.005)
        disturbance = self._rng.uniform(1.1, 2) if self._rng.random() < 0.05 else 1
        level = 1 + self._slowdown * (commit >= self.culprit)
        return level * self._speed * disturbance * self._rng.lognormal(0, self._noise)

    def pair(self, first: int, second: int) -> tuple[float, float]:
        return self.measure(first), self.measure(second)


def searched(machine: Machine) -> int | None:
    finding = search(COMMITS + 1, machine.pair, Limits())
    return finding.after if finding.verdict == "found" else None


def halved(machine: Machine) -> int:
    """What a script for `git bisect run` does: a median of repeats, against the middle of the ends."""

    def median(commit: int) -> float:
        return float(np.median([machine.measure(commit) for _ in range(REPEATS)]))

    good = 0
    bad = COMMITS
    threshold = (median(0) + median(COMMITS)) / 2
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if median(middle) > threshold else (middle, bad)
    return bad


def misses(method: Callable[[Machine], int | None], noise: float, seeds: int) -> int:
    return sum(method(machine := Machine(seed, noise)) != machine.culprit for seed in range(seeds))


def errors(bench: Bench) -> Iterator[Row]:
    """The errors of `bisect`."""
    for noise in (0.02, 0.05):
        ours, theirs = (misses(method, noise, SEEDS) for method in (searched, halved))
        label = f"`bisect`, {noise:.0%} noise and drift: {SLOWDOWN:.0%} slowdowns among {COMMITS} commits missed"
        label += f", of {SEEDS}"
        yield Row(label, 100 * ours / SEEDS, f"halving, median of {REPEATS}", 100 * theirs / SEEDS, "%", under=3)


CASES = [errors]
