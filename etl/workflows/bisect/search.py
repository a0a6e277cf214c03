"""The search along a line of commits, known here by their positions. It does no I/O of its own."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from benchlake.etl.workflows.bisect.posterior import StepPosterior
from benchlake.etl.workflows.measuring.pairs import GapEstimate, balanced_orders, gap
from benchlake.models.arrays import Floats

FEWEST_PAIRS = 8
"""No comparison ends sooner, as a handful of pairs says too little about the noise."""
# Both are strict, because an interval is looked at again after every pair.
CONFIDENCE = 0.999
CONFIRMING_CONFIDENCE = 0.995
ATTEMPTS = 3
"""Suspects that may fail their confirmation. After that, the change is unlikely to be one step."""
LEAST_DOUBT_SHARE = 0.25
"""Another commit costs a build, so the present one stays while it has this share of the most doubt about any."""
SEARCH_BUDGETS = 4
"""Locating the step may take this many times the pairs of one comparison."""
LEAST_SHARE = 0.25
"""A step that is surely below this share of the whole change is not the one sought."""

RANKING_SHARE = 0.75
"""The most of the prior probability that a ranking gets. The rest is spread evenly, so that a ranking which is wrong
costs about two builds."""

MeasurePair = Callable[[int, int], tuple[float, float]]
"""Measures two commits, in this order. Raises UnmeasurableError."""


class UnmeasurableError(Exception):
    """A commit does not build, or its benchmark fails."""

    def __init__(self, position: int) -> None:
        super().__init__(position)
        self.position = position


@dataclass(frozen=True)
class Limits:
    """The least change that matters, and the most pairs that one comparison may take."""

    least_percent: float = 1.0
    max_pairs: int = 200


class SearchResult(NamedTuple):
    """Where the change lies, by position, with the gaps between the ends and, if it was confirmed, at the step."""

    verdict: Literal["found", "same", "unclear"]
    ends: GapEstimate
    before: int
    after: int
    """The change lies after `before`, and no later than here. If it was found, nothing between can be measured."""
    step: GapEstimate | None = None


def search(
    commits: int, measure: MeasurePair, limits: Limits, seed: int = 0, scores: Mapping[int, float] | None = None
) -> SearchResult:
    """Find the step among the positions 0 to `commits - 1`. Raises UnmeasurableError if an end cannot be measured.

    `scores` says how likely a ranking holds some positions to be the step. It only steers which are measured.
    The same seed, scores and measurements give the same search, which is how a bisection resumes.
    """
    return _CommitSearch(measure, limits, seed, _prior_of(commits, scores or {})).run()


def _prior_of(commits: int, scores: Mapping[int, float]) -> Floats:
    """The probability of each position, before anything is measured."""
    ranked = np.zeros(commits)
    ranked[list(scores)] = list(scores.values())
    ranked *= RANKING_SHARE / max(ranked.sum(), 1)
    return ranked + (1 - float(ranked.sum())) / commits


class _CommitSearch:
    def __init__(self, measure: MeasurePair, limits: Limits, seed: int, prior: Floats) -> None:
        self._last = len(prior) - 1
        self._prior = prior
        self._measure = measure
        self._limits = limits
        self._random = random.Random(seed)
        self._usable = np.ones(len(prior), bool)
        self._orders = balanced_orders(self._random)
        self._budget = SEARCH_BUDGETS * limits.max_pairs

    def run(self) -> SearchResult:
        """Compare the ends, locate a suspect and confirm it, as "How it decides" in docs/bisect.md describes."""
        ends, gaps = self._compare_ends()
        if not self._matters(ends):
            return SearchResult("same", ends, 0, self._last)
        posterior = StepPosterior(self._last + 1, ends.size)
        for found in gaps:
            posterior.add(0, self._last, found)
        attempts = 0
        while attempts < ATTEMPTS:
            try:
                if (suspect := self._locate(posterior)) is None:
                    break
                if step := self._confirm(posterior, *suspect, ends):
                    return SearchResult("found", ends, *suspect, step)
                attempts += 1
            except UnmeasurableError as error:
                if error.position in (0, self._last):
                    raise
                self._usable[error.position] = False
        # Chance alone may have set the ends apart.
        ends, _ = self._compare_ends()
        if not self._matters(ends):
            return SearchResult("same", ends, 0, self._last)
        if attempts:  # the posterior assumes one step, so it is not to be trusted once a suspect was cleared
            return SearchResult("unclear", ends, 0, self._last)
        return SearchResult("unclear", ends, *self._plausible_range(posterior))

    def _matters(self, change: GapEstimate) -> bool:
        return change.is_clear and abs(change.size) >= self._limits.least_percent / 100

    def _compare_ends(self) -> tuple[GapEstimate, list[float]]:
        """Measure the ends until they differ by the least change that matters, or surely do not."""
        least = self._limits.least_percent / 100
        return self._compare(0, self._last, CONFIDENCE, lambda seen: seen.largest <= least or self._matters(seen))

    def _measure_gap(self, before: int, after: int) -> float:
        """Measure one pair, in the order whose turn it is."""
        if next(self._orders):
            return gap(*self._measure(before, after))
        return -gap(*self._measure(after, before))

    def _compare(
        self, before: int, after: int, confidence: float, is_settled: Callable[[GapEstimate], bool]
    ) -> tuple[GapEstimate, list[float]]:
        """Measure pairs until their estimate `is_settled` or the limit is reached. Returns it, and the gaps."""
        self._orders = balanced_orders(self._random)
        gaps = [self._measure_gap(before, after) for _ in range(FEWEST_PAIRS)]
        while not is_settled(change := GapEstimate.of(gaps, confidence)) and len(gaps) < self._limits.max_pairs:
            gaps.append(self._measure_gap(before, after))
        return change, gaps

    def _locate(self, posterior: StepPosterior) -> tuple[int, int] | None:
        """Two usable neighbours that almost surely have the step between them, unless the budget runs out."""
        probe = 0
        while self._budget:
            usable = np.flatnonzero(self._usable)
            step_chances = np.diff(posterior.cumulative()[usable])  # from the measurements alone
            best = int(step_chances.argmax())
            if step_chances[best] >= CONFIDENCE:
                return int(usable[best]), int(usable[best + 1])
            # The commit that is as likely to have the change as not tells most.
            changed = posterior.cumulative(self._prior)
            doubt = np.minimum(changed, 1 - changed) * self._usable
            if doubt[probe] < LEAST_DOUBT_SHARE * doubt.max():
                probe = int(doubt.argmax())
            # The probe is compared with each end in turn.
            pair = (0, probe) if self._budget % 2 else (probe, self._last)
            posterior.add(*pair, self._measure_gap(*pair))
            self._budget -= 1
        return None

    def _confirm(self, posterior: StepPosterior, before: int, after: int, ends: GapEstimate) -> GapEstimate | None:
        """The step between two commits, judged on fresh measurements alone, or None if it is not the one sought."""
        least = LEAST_SHARE * abs(ends.size)
        step, gaps = self._compare(
            before, after, CONFIRMING_CONFIDENCE, lambda seen: seen.is_clear or seen.largest < least
        )
        for found in gaps:
            posterior.add(before, after, found)
        has_same_direction = step.size * ends.size > 0
        return step if step.is_clear and has_same_direction and step.largest >= least else None

    def _plausible_range(self, posterior: StepPosterior) -> tuple[int, int]:
        """The last commit that almost surely lacks the change, and the first that almost surely has it."""
        usable = np.flatnonzero(self._usable)
        tail = (1 - CONFIDENCE) / 2
        changed = posterior.cumulative()[usable]
        return int(usable[changed <= tail][-1]), int(usable[changed >= 1 - tail][0])
