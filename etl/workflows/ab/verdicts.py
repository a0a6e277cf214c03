"""What the pairs say about one series. "How it decides" in docs/ab.md has the rules in words."""

import math
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from benchlake.etl.workflows.ab.sequential import fewest_pairs, lie_above, lower_bound
from benchlake.etl.workflows.ab.watching import Watch
from benchlake.etl.workflows.measuring.benchmarks import FollowedMetric
from benchlake.etl.workflows.measuring.pairs import gap, percent
from benchlake.models.alerts.counts import ALLOCATION_METRICS, FEWEST_RUNS, LEAST_ALLOCATED
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE

FALSE_FAILURES = 0.015
"""The share of unchanged builds that may fail. It is divided among the series."""
FALSE_PASSES = 0.05
"""The chance that a series passes though it is worse by just the change that was to be ruled out. It is not divided:
a build passes only if every series does."""
# No amount of measuring tells a change just under the least one from one just over it, so either verdict is allowed
# within a margin around it. The margin is this multiple of the least change, between these bounds in percent.
MARGIN_FACTOR = 1.5
NARROWEST_MARGIN = 0.1
WIDEST_MARGIN = 1.5
PATIENCE_WITH_GAINS = 3
"""A series that looks better gets this multiple of the fewest pairs to show it."""
EXACT_SHARE = 0.25
"""A count needs no statistics if the values of each side spread over less than this share of the margin."""
STANDARD_ERRORS = 2
"""A mean lies within so many standard errors of the truth 19 times in 20."""
MOST_DISTINCT_SHARE = 0.75
"""Values count as rounded if no more than this share of them differ."""


class ChangeBounds(NamedTuple):
    """The change is surely between these, in percent. None where the pairs are too few to say."""

    low: float | None
    high: float | None


class SeriesEvidence:
    """The pairs of one series. Within this class, a gap is turned so that a positive one is for the worse."""

    def __init__(self, series: FollowedMetric, values: list[tuple[float, float]], watch: Watch, among: int) -> None:
        self.series = series
        self.watch = watch
        self.values = np.array(values)
        """A row for each pair: the base's value and the head's."""
        self._sign = 1 if series.better == "lower" else -1
        self._gaps = self._sign * np.array([gap(*pair) for pair in values])
        self._among = among
        self._risk = FALSE_FAILURES / among
        self._margin = float(np.clip(MARGIN_FACTOR * watch.least_percent, NARROWEST_MARGIN, WIDEST_MARGIN))

    def tolerating(self, change_percent: float) -> "SeriesEvidence":
        """The same evidence, for which it is enough to rule out a change of this size."""
        watch = self.watch._replace(tolerated_percent=change_percent)
        return SeriesEvidence(self.series, self.values.tolist(), watch, self._among)

    @cached_property
    def verdict(self) -> str:
        """WORSE or BETTER; UNCLEAR if `to_rule_out` is ruled out; or else TOO_FEW."""
        if self._has_moved(1):
            return WORSE
        if self._has_moved(-1):
            return BETTER
        is_ruled_out = self._lie_beyond(-1, -self._gap_of(self.to_rule_out, 1), FALSE_PASSES)
        return UNCLEAR if is_ruled_out or self._is_fraction else TOO_FEW

    @property
    def is_settled(self) -> bool:
        """True if it has a verdict, and has had the pairs that any verdict needs."""
        # A gain rules out a slowdown before it is proven itself.
        may_be_better = self.verdict == UNCLEAR and -self._size > self._gap_of(self.to_rule_out, -1)
        needed = fewest_pairs(self._risk) * (PATIENCE_WITH_GAINS if may_be_better else 1)
        return self.verdict != TOO_FEW and (self.is_exact or self._is_fraction or len(self._gaps) >= needed)

    @property
    def to_rule_out(self) -> float:
        """The worsening, in percent, that must be ruled out for a pass."""
        return max(self.watch.least_percent + self._margin, self.watch.tolerated_percent)

    @cached_property
    def is_exact(self) -> bool:
        """True for a count that repeats itself on both sides."""
        if not self.watch.is_count or len(self.values) < FEWEST_RUNS:
            return False
        spreads = [abs(gap(side.min(), side.max())) for side in self.values.T]
        return bool(100 * max(spreads) < EXACT_SHARE * self._margin)

    @property
    def levels(self) -> tuple[float, float]:
        """The typical value of the base and of the head."""
        base, head = self.values.mean(axis=0) if self._resolution else np.median(self.values, axis=0)
        return float(base), float(head)

    @property
    def change_percent(self) -> float | None:
        """The head's change in the typical pair. None for a change from zero."""
        return self._percent_of(self._size)

    @cached_property
    def bounds(self) -> ChangeBounds:
        """Each bound is wrong with a chance of FALSE_PASSES."""
        if self.is_exact:
            ends = [self._gaps.min(), self._gaps.max()]
        elif (least := self._bound(1)) is None or (most := self._bound(-1)) is None:
            return ChangeBounds(None, None)
        else:
            # A bound stays where it was tightest, so a machine that changed can leave the estimate outside.
            ends = [min(least, self._size), max(most, self._size)]
        return ChangeBounds(*map(self._percent_of, ends[:: self._sign]))

    @property
    def worst_percent(self) -> float | None:
        """The largest worsening that the pairs allow."""
        bound = self.bounds.high if self._sign > 0 else self.bounds.low
        return None if bound is None else max(self._sign * bound, 0)

    def _has_moved(self, way: int) -> bool:
        """True if the series is clearly worse (`way` is 1) or better (-1), by the least change that counts."""
        least = self.watch.least_percent
        is_large = way * self._size >= self._gap_of(least, way) and not self._is_fraction
        return is_large and self._lie_beyond(way, self._gap_of(max(least - self._margin, 0), way), self._risk)

    def _lie_beyond(self, way: int, level: float, risk: float) -> bool:
        if self.is_exact:
            return bool((way * self._gaps).min() > level)
        return lie_above(way * self._gaps, level, risk, self._resolution)

    def _bound(self, way: int) -> float | None:
        found = lower_bound(way * self._gaps, FALSE_PASSES, self._resolution)
        return None if found is None else way * found

    def _gap_of(self, change_percent: float, way: int) -> float:
        """The size of the gap that a change by so many percent makes, for the worse (1) or the better (-1)."""
        return abs(gap(100, max(100 + way * self._sign * change_percent, 0)))

    def _percent_of(self, size: float) -> float | None:
        change = percent(self._sign * float(size))
        return change if math.isfinite(change) else None

    @cached_property
    def _size(self) -> float:
        return float(self._gaps.mean() if self._resolution else np.median(self._gaps))

    @cached_property
    def _is_fraction(self) -> bool:
        """True for allocations whose means clearly differ by less than one that counts, in however many percent."""
        if self.series.metric not in ALLOCATION_METRICS or len(self.values) < FEWEST_RUNS:
            return False
        differences = np.diff(self.values)
        error = differences.std(ddof=1) / math.sqrt(len(differences))
        return bool(abs(differences.mean()) + STANDARD_ERRORS * error < LEAST_ALLOCATED)

    @cached_property
    def _resolution(self) -> float:
        """The smallest step between one side's values, as a gap, if they are rounded. Otherwise zero."""
        distinct = [np.unique(side) for side in self.values.T]
        if sum(map(len, distinct)) > MOST_DISTINCT_SHARE * self.values.size:
            return 0
        return min((gap(*step) for side in distinct for step in pairwise(side)), default=0)
