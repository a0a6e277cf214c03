"""The search along a line of commits, known here by their positions. It does no I/O of its own."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from benchlake.etl.workflows.bisect.evidence import Belief, Change, gap

FEWEST_PAIRS = 8
# Strict, because an interval is looked at again after every pair.
CONFIDENCE = 0.999
CONFIRMING_CONFIDENCE = 0.995
ATTEMPTS = 3
SEARCH_BUDGETS = 4
"""Locating the step may take this many times the pairs of one comparison."""
LEAST_SHARE = 0.25
"""A step that is surely below this share of the whole change is not the one sought."""

MeasurePair = Callable[[int, int], tuple[float, float]]
"""Measures two commits, in this order. Raises UnmeasurableError."""


class UnmeasurableError(Exception):
    """A commit does not build, or its benchmark fails."""

    def __init__(self, position: int) -> None:
        super().__init__(position)
        self.position = position


@dataclass(frozen=True)
class Limits:
    least_percent: float = 1.0
    max_pairs: int = 200


class Finding(NamedTuple):
    verdict: Literal["found", "same", "unclear"]
    ends: Change
    before: int
    after: int
    """The change lies after `before`, and no later than here. If it was found, nothing between can be measured."""
    step: Change | None = None


def search(commits: int, measure: MeasurePair, limits: Limits, seed: int = 0) -> Finding:
    """The same seed and measurements give the same search. If an end cannot be measured, that is raised."""
    return _Search(commits, measure, limits, seed).run()


class _Search:
    def __init__(self, commits: int, measure: MeasurePair, limits: Limits, seed: int) -> None:
        self._last = commits - 1
        self._measure = measure
        self._limits = limits
        self._random = random.Random(seed)
        self._usable = np.ones(commits, bool)
        self._orders: list[bool] = []
        self._budget = SEARCH_BUDGETS * limits.max_pairs

    def run(self) -> Finding:
        ends, gaps = self._compare_ends()
        if not self._matters(ends):
            return Finding("same", ends, 0, self._last)
        belief = Belief(self._last + 1, ends.size)
        for found in gaps:
            belief.add(0, self._last, found)
        attempts = 0
        while attempts < ATTEMPTS:
            try:
                if (suspect := self._locate(belief)) is None:
                    break
                if step := self._confirm(belief, *suspect, ends):
                    return Finding("found", ends, *suspect, step)
                attempts += 1
            except UnmeasurableError as error:
                if error.position in (0, self._last):
                    raise
                self._usable[error.position] = False
        # Chance alone may have set the ends apart.
        if not self._matters(ends := self._compare_ends()[0]):
            return Finding("same", ends, 0, self._last)
        # A belief that assumes one step is not to be trusted once its suspects were cleared.
        return Finding("unclear", ends, *((0, self._last) if attempts else self._plausible(belief)))

    def _matters(self, change: Change) -> bool:
        return change.is_clear and abs(change.size) >= self._limits.least_percent / 100

    def _compare_ends(self) -> tuple[Change, list[float]]:
        least = self._limits.least_percent / 100
        return self._compare(0, self._last, CONFIDENCE, lambda seen: seen.most <= least or self._matters(seen))

    def _gap(self, before: int, after: int) -> float:
        """Of every two pairs one is reversed, at random, so that going first or second favours neither commit."""
        self._orders = self._orders or self._random.sample([True, False], 2)
        if self._orders.pop():
            return gap(*self._measure(before, after))
        return -gap(*self._measure(after, before))

    def _compare(
        self, before: int, after: int, confidence: float, is_settled: Callable[[Change], bool]
    ) -> tuple[Change, list[float]]:
        self._orders = []
        gaps = [self._gap(before, after) for _ in range(FEWEST_PAIRS)]
        while not is_settled(change := Change.of(gaps, confidence)) and len(gaps) < self._limits.max_pairs:
            gaps.append(self._gap(before, after))
        return change, gaps

    def _locate(self, belief: Belief) -> tuple[int, int] | None:
        """Two usable neighbours that almost surely have the step between them, unless the budget runs out."""
        probe = 0
        while self._budget:
            usable = np.flatnonzero(self._usable)
            changed = belief.cumulative()
            shares = np.diff(changed[usable])
            if shares[best := int(shares.argmax())] >= CONFIDENCE:
                return int(usable[best]), int(usable[best + 1])
            doubt = np.minimum(changed, 1 - changed) * self._usable
            # Another commit costs a build, so the present one stays while it has much left to tell.
            if doubt[probe] < doubt.max() / 4:
                probe = int(doubt.argmax())
            pair = (0, probe) if self._budget % 2 else (probe, self._last)
            belief.add(*pair, self._gap(*pair))
            self._budget -= 1
        return None

    def _confirm(self, belief: Belief, before: int, after: int, ends: Change) -> Change | None:
        """The step, judged on fresh measurements alone, if it is real."""
        least = LEAST_SHARE * abs(ends.size)
        step, gaps = self._compare(
            before, after, CONFIRMING_CONFIDENCE, lambda seen: seen.is_clear or seen.most < least
        )
        for found in gaps:
            belief.add(before, after, found)
        return step if step.is_clear and step.size * ends.size > 0 and step.most >= least else None

    def _plausible(self, belief: Belief) -> tuple[int, int]:
        usable = np.flatnonzero(self._usable)
        tail = (1 - CONFIDENCE) / 2
        changed = belief.cumulative()[usable]
        return int(usable[changed <= tail][-1]), int(usable[changed >= 1 - tail][0])
