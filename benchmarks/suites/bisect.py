"""How often `bisect` blames the wrong commit of a simulated benchmark, and how many builds a ranking saves."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial

import numpy as np

from benchlake.etl.workflows.bisect.search import Limits, UnmeasurableError, search
from benchlake.etl.workflows.measuring.worktree_pool import TREES
from benchmarks.bench import Bench
from benchmarks.table import Row

COMMITS = 64
SLOWDOWN = 0.05
SEEDS = 200
REPEATS = 20  # the runs of each commit in the baseline
RANKED_SCORES = (0.7, 0.15, 0.05)  # of the first three commits of a simulated ranking
RANKED_NOISE = 0.02


class Machine:
    """A simulated benchmark on a machine that drifts, and on which one run in twenty is disturbed."""

    def __init__(self, seed: int, noise: float, slowdown: float = SLOWDOWN, broken: Collection[int] = ()) -> None:
        self._rng = np.random.default_rng(seed)
        self._noise = noise
        self._slowdown = slowdown
        self._broken = broken
        self.culprit = int(self._rng.integers(1, COMMITS + 1))
        self.runs = 0
        self.builds = 0
        self._trees: list[int] = []
        self._speed = 1.0

    def measure(self, commit: int) -> float:
        """Return the time of one run. Commits from `culprit` on are slower."""
        if commit in self._broken:
            raise UnmeasurableError(commit)
        self._build(commit)
        self.runs += 1
        self._speed *= self._rng.lognormal(0, 0.005)
        disturbance = self._rng.uniform(1.1, 2) if self._rng.random() < 0.05 else 1
        level = 1 + self._slowdown * (commit >= self.culprit)
        return level * self._speed * disturbance * self._rng.lognormal(0, self._noise)

    def pair(self, first: int, second: int) -> tuple[float, float]:
        return self.measure(first), self.measure(second)

    def _build(self, commit: int) -> None:
        """Count a build, unless one of the work trees still has this commit."""
        self.builds += commit not in self._trees
        self._trees = [*(each for each in self._trees if each != commit), commit][-TREES:]


def searched(machine: Machine, scores: Mapping[int, float] | None = None) -> int | None:
    """Return the commit that `bisect` blames, if any."""
    finding = search(COMMITS + 1, machine.pair, Limits(), scores=scores)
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


def ranking(seed: int, culprit: int, place: int | None) -> dict[int, float]:
    """Return a simulated ranking with the culprit at this place, from 0, or without it."""
    others = np.random.default_rng([seed, 1]).permutation([each for each in range(1, COMMITS + 1) if each != culprit])
    ranked = [culprit if each == place else int(others[each]) for each in range(len(RANKED_SCORES))]
    return dict(zip(ranked, RANKED_SCORES, strict=True))


def builds_and_misses(seeds: int, rank: Callable[[int, int], Mapping[int, float]]) -> tuple[float, int]:
    """Return the mean number of builds, ends included, and how often the culprit is not named."""
    machines = [Machine(seed, RANKED_NOISE) for seed in range(seeds)]
    missed = sum(searched(each, rank(seed, each.culprit)) != each.culprit for seed, each in enumerate(machines))
    return float(np.mean([each.builds for each in machines])), missed


def ranked_builds(bench: Bench) -> Iterator[Row]:
    """The builds that a ranking saves when it is right, and costs when it is wrong."""
    seeds = bench.amount(SEEDS, small=2)
    plain, plain_misses = builds_and_misses(seeds, lambda *_: {})
    for words, place in {"first": 0, "second": 1, "nowhere": None}.items():
        builds, missed = builds_and_misses(seeds, partial(ranking, place=place))
        label = f"`bisect` among {COMMITS} commits, with a simulated ranking that has the culprit {words}"
        yield Row(f"{label}: builds", builds, "no ranking", plain, "builds")
    yield Row(f"{label}: missed, of {seeds}", 100 * missed / seeds, "no ranking", 100 * plain_misses / seeds, "%")


CASES = [errors, ranked_builds]
