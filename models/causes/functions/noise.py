"""Whether a part's share of the cost moved by more than sampling and the spread between runs explain."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # loads `scipy.special` at its first use, which most commands never reach

from benchlake.models.arrays import Floats, Mask
from benchlake.models.causes.functions.stacks import Stacks

# However many samples are taken, a function's cost moves by about this share from run to run, against the others'.
RUN_SPREAD = 0.04
# Exact counts move a little too, with the size of the environment and the seeds of hash tables.
RUN_SPREAD_OF_COUNTS = 0.002
# Stands for the number of samples where the weights are exact counts.
_SAMPLES_OF_COUNTS = 1e9
# p(1 - p) for a typical suspect. It turns the spread between runs into a limit on what one run's samples are worth.
_TYPICAL_VARIANCE = 0.1
# The expected spread counts as this many runs beside the observed one, which three runs a side give only roughly.
_PRIOR_RUNS = 4
# A part with fewer samples, in all runs together, can show nothing and is not counted as a test.
FEWEST_SAMPLES = 8
# A function that lies further from a scale, in standard errors, has moved and says nothing about the scale.
_STEADY_ERRORS = 3
# The scale is sought among the ratios of this many of the costliest functions.
_SCALES_TRIED = 50
# Fewer parts cannot show whether they scatter or changed.
_FEWEST_FOR_SCATTER = 8
# A part's squared standard errors count up to this, so that a few parts that changed do not pass for scatter.
_LARGEST_SQUARE = 5
_CLUMP_STEP = 1.3
# A part of fewer clumps than this cannot scatter as the others do.
_FEWEST_CLUMPS = 2
# Clumps differ in size, which gives long tails. So where there are any, the noise is widened until this is left.
_SCATTER_OF_CLUMPS = 0.7
# Each part gets this many samples more on each side, so that a handful where there were none is no finding.
_PRIOR_SAMPLES = 2


class Shifts(NamedTuple):
    """How the shares of some parts moved. The last two have the sign of the move."""

    before: Floats
    after: Floats
    fit: Floats
    """The deviance that "only this part changed" explains. It compares the parts as explanations."""
    errors: Floats
    """The move in standard errors."""


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of shares in some whole, such as all stacks. Parts are tables, with a column of costs a run."""

    totals: Floats
    """The cost of the whole in each run."""
    samples: Floats
    spreads: Floats
    is_after: Mask

    @staticmethod
    def of(stacks: Stacks, is_counted: Mask | None = None) -> "Noise":
        totals = stacks.cost_of(np.ones(len(stacks.weights), bool) if is_counted is None else is_counted)
        is_exact = np.isinf(stacks.samples_per_weight)
        samples = np.where(is_exact, _SAMPLES_OF_COUNTS, totals * np.where(is_exact, 0, stacks.samples_per_weight))
        samples /= stacks.clump_size
        spreads = np.where(is_exact, RUN_SPREAD_OF_COUNTS, RUN_SPREAD)
        return Noise(totals, samples * (totals > 0), spreads, stacks.is_after)

    @property
    def fewest_samples(self) -> float:
        """The number of samples of the side that has fewer."""
        return float(min(self.samples[side].sum() for side in self._sides))

    def shares(self, parts: Floats) -> tuple[Floats, Floats]:
        """Each part's share before and after: the mean of its runs, each weighed by what its samples are worth."""
        shares = self._run_shares(parts)
        before, after = (shares[..., side] @ self._run_weights[side] for side in self._sides)
        return before, after

    def is_sampled(self, parts: Floats) -> Mask:
        """Whether each part has enough samples to show anything."""
        return np.greater_equal(self._run_shares(parts) @ self.samples, FEWEST_SAMPLES)

    def shifts(self, parts: Floats) -> Shifts:
        before, after = self.shares(parts)
        worth_before, worth_after = (self._worth[side].sum() for side in self._sides)
        prior = 2 * _PRIOR_SAMPLES / (worth_before + worth_after)
        old, new = ((share + prior) / (1 + 2 * prior) for share in (before, after))
        pooled = (worth_before * old + worth_after * new) / (worth_before + worth_after)
        deviance = worth_before * _deviance(old, pooled) + worth_after * _deviance(new, pooled)
        # The deviance is nearer to its distribution than a difference is when counts are small. It assumes the
        # variance `assumed`, so it is corrected to the variance of this part.
        assumed = pooled * (1 - pooled) * (1 / worth_before + 1 / worth_after)
        actual = self._run_variances(pooled[..., None]) @ self._run_weights**2 * self._excess(parts, before, after)
        sign = np.sign(after - before)
        return Shifts(before, after, sign * deviance, sign * np.sqrt(deviance * _ratio(assumed, actual)))

    def typical_error(self, share: float) -> float:
        """The standard error of the difference between the two sides, for a part with this share."""
        return float(np.sqrt(self._run_variances(np.array([share])) @ self._run_weights**2))

    def change_errors(self, before: Floats, after: Floats, scale: Floats | float) -> Floats:
        """The standard error of `scale * after - before`, for parts that did not change."""
        expected = (before + scale * after) / 2
        per_share = _ratio(self._run_weights**2, self.samples)
        sampling = expected * (per_share[~self.is_after].sum() + scale * per_share[self.is_after].sum())
        variance: Floats = sampling + expected**2 * ((self._run_weights * self.spreads) ** 2).sum()
        return np.sqrt(variance)

    def steady_scale(self, parts: Floats) -> float | None:
        """The factor on the shares after at which most of these disjoint parts cost what they did. None if no part is
        on both sides. If the parts make up the whole, it is the whole's cost after, as a multiple of that before."""
        before, after = self.shares(parts[parts.any(axis=1)])
        common = np.minimum(before, after)
        tried = np.argsort(-common, kind="stable")[: min(_SCALES_TRIED, np.count_nonzero(common))]
        if not len(tried):
            return None
        scales = (before[tried] / after[tried])[:, None]
        distances = np.abs(scales * after - before) / self.change_errors(before, after, scales)
        best = (np.minimum(distances, _STEADY_ERRORS) ** 2).sum(axis=1).argmin()
        is_steady = distances[best] < _STEADY_ERRORS
        return float(before[is_steady].sum() / after[is_steady].sum())

    def clump_size(self, parts: Floats) -> float:
        """How many samples are worth one independent one, going by these disjoint parts, most of which did not change.

        It is above 1 where samples come in clumps, as when a profiler goes on counting a process that waits for a core.
        """
        parts = parts[self.is_sampled(parts)]
        size = 1.0
        limit = 1 + max(1, len(parts)) ** -0.5
        while replace(self, samples=self.samples / size)._scatter(parts) > limit:
            size *= _CLUMP_STEP
            limit = _SCATTER_OF_CLUMPS
        return size

    def _scatter(self, parts: Floats) -> float:
        """The parts' variance as a multiple of this noise's. Zero if they are too few to tell."""
        parts = parts[self._run_shares(parts) @ self.samples >= _FEWEST_CLUMPS]
        if len(parts) < _FEWEST_FOR_SCATTER or (scale := self.steady_scale(parts)) is None:
            return 0.0
        before, after = self.shares(parts)
        squares = ((scale * after - before) / self.change_errors(before, after, scale)) ** 2
        return float(np.minimum(squares, _LARGEST_SQUARE).mean())

    @cached_property
    def _sides(self) -> tuple[Mask, Mask]:
        return ~self.is_after, self.is_after

    @cached_property
    def _worth(self) -> Floats:
        """The number of independent samples that would say as much as each run does."""
        return self.samples / (1 + self.samples * _TYPICAL_VARIANCE * self.spreads**2)

    @cached_property
    def _run_weights(self) -> Floats:
        before, after = (self._worth[side].sum() for side in self._sides)
        return _ratio(self._worth, np.where(self.is_after, after, before))

    def _run_shares(self, parts: Floats) -> Floats:
        return np.minimum(_ratio(parts, self.totals), 1)

    def _run_variances(self, shares: Floats) -> Floats:
        binomial = np.maximum(shares * (1 - shares), 0)
        return _ratio(binomial, self.samples) + (self.spreads * binomial) ** 2

    def _excess(self, parts: Floats, before: Floats, after: Floats) -> Floats:
        """How many times the expected variance each part shows between the runs of one side. At least 1."""
        means = np.where(self.is_after, after[..., None], before[..., None])
        squares = _ratio((self._run_shares(parts) - means) ** 2, self._run_variances(means)).sum(axis=-1)
        freedom = max(0, int(np.count_nonzero(self.samples)) - 2)
        excess: Floats = (squares + _PRIOR_RUNS) / (freedom + _PRIOR_RUNS)
        return np.maximum(1, excess)


def _deviance(share: Floats, expected: Floats) -> Floats:
    """The binomial deviance of one sample."""
    share = np.clip(share, 0, 1)
    expected = np.clip(expected, 1e-12, 1 - 1e-12)
    divergence: Floats = scipy.special.rel_entr(share, expected) + scipy.special.rel_entr(1 - share, 1 - expected)
    return np.maximum(0, 2 * divergence)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, or zero where the denominator is zero."""
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), 0.0)
