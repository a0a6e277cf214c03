"""How often `bisect` blames the wrong commit of a simulated benchmark, beside halving with a fixed threshold."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from benchlake.etl.workflows.bisect.search import Limits, UnmeasurableError, search
from benchmarks.bench import Bench
from benchmarks.table import Row

COMMITS = 64
SLOWDOWN = 0.05
SEEDS = 200
REPEATS = 20  # the runs of each commit in the baseline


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
        """Return the time of one run. Commits from `culprit` on are slower."""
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
    """Return the commit that `bisect` blames, if any."""
    finding = search(COMMITS + 1, machine.pair, Limits())
    return finding.after if finding.verdict == "found" else None


def halved(machine: Machine) -> int:
    """Return the commit that a script for `git bisect run` blames.

    It compares each commit's median with the middle between those of the first and the last commit.
    """

    def median(commit: int) -> float:
        return float(np.median([machine.measure(commit) for _ in range(REPEATS)]))

    good = 0
    bad = COMMITS
    threshold = (median(0) + median(COMMITS)) / 2
    while bad - good > 1:
        middle = (good + bad) // 2
        if median(middle) > threshold:
            bad = middle
        else:
            good = middle
    return bad


def misses(method: Callable[[Machine], int | None], noise: float, seeds: int) -> int:
    """Count the seeds for which the method does not name the culprit."""
    machines = (Machine(seed, noise) for seed in range(seeds))
    return sum(method(machine) != machine.culprit for machine in machines)


def errors(bench: Bench) -> Iterator[Row]:
    """The errors of `bisect`."""
    seeds = bench.amount(SEEDS, small=2)
    for noise in (0.02, 0.05):
        ours = misses(searched, noise, seeds)
        theirs = misses(halved, noise, seeds)
        label = f"`bisect`, {noise:.0%} noise and drift: {SLOWDOWN:.0%} slowdowns among {COMMITS} commits missed"
        label += f", of {seeds}"
        yield Row(label, 100 * ours / seeds, f"halving, median of {REPEATS}", 100 * theirs / seeds, "%", under=3)


CASES = [errors]
