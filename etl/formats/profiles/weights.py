"""What a profile's weights mean: their unit, and how many samples they stand for."""

import re

import numpy as np

from benchlake.models.arrays import Floats

_SECONDS = {"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3, "seconds": 1.0}
_SECONDS |= {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_MAX_UNIT_LENGTH = 40
# A stored count is a 64-bit number, also after many profiles are added up. Noise is long gone at this count.
_MAX_SAMPLES = 10**12
# Traced times are no exact counts. They are trusted as far as samples at this interval, which is pyinstrument's.
_TRACED_INTERVAL_S = 1e-3
# Hardly any profiler samples more often. A smaller common divisor of times is only the resolution of a clock.
_LEAST_INTERVAL_S = 1e-4
# No profiler takes this many samples of a typical stack: it is a minute and a half of each, at 100 Hz.
_LEAST_PERIOD = 10_000
# With fewer stacks, each may well have that many samples.
_LEAST_STACKS = 10


def base_unit(written: str) -> tuple[str, float]:
    """The unit of a Profile for one that a file names, and the factor that converts to it."""
    unit = re.sub(r"[^\w.-]+", " ", written[:_MAX_UNIT_LENGTH]).strip()
    if unit.lower() in _SECONDS:
        return "s", _SECONDS[unit.lower()]
    return unit or "samples", 1.0


def sample_count(count: float) -> int:
    """An estimate as the `samples` of a Profile."""
    return round(min(count, _MAX_SAMPLES)) if count > 1 else 1


def samples_in_traced_time(seconds: float) -> int:
    """The number of samples that would be about as noisy as a traced time."""
    return sample_count(seconds / _TRACED_INTERVAL_S)


def estimate_samples(weights: Floats, unit: str) -> int:
    """The number of samples behind the weights, for a file that does not say. `unit` is a base unit."""
    if unit == "samples":
        return _samples_in_counts(weights)
    return _samples_in_seconds(weights) if unit == "s" else _samples_in_sums(weights)


def _samples_in_counts(weights: Floats) -> int:
    """The number of samples behind weights without a unit.

    They are usually counts, but some tools add up each sample's period or time. The lighter stacks then have one
    sample each, and so give the period.
    """
    weights = weights[weights > 0]
    total = float(weights.sum())
    are_whole = np.array_equal(weights, weights.round())
    if are_whole and (len(weights) < _LEAST_STACKS or np.median(weights) < _LEAST_PERIOD):
        return sample_count(total)
    return _samples_in_sums(weights)


def _samples_in_seconds(seconds: Floats) -> int:
    """The number of samples behind times. If they are all multiples of a likely interval, that is the interval."""
    nanoseconds = (seconds * 1e9).round().clip(max=2**62).astype(np.int64)
    interval = int(np.gcd.reduce(nanoseconds)) / 1e9
    return sample_count(seconds.sum() / interval) if interval >= _LEAST_INTERVAL_S else _samples_in_sums(seconds)


def _samples_in_sums(weights: Floats) -> int:
    """The number of samples behind weights that are each the period of one sample, or the sum of several."""
    weights = weights[weights > 0]
    if not len(weights):
        return 1
    total = float(weights.sum())
    least = float(weights.min())
    if total < least * _MAX_SAMPLES and np.allclose(weights / least, (weights / least).round(), rtol=0, atol=1e-3):
        return sample_count(total / least)
    # The period varies, and the least one may be far below the usual one.
    return sample_count(total / float(np.quantile(weights, 0.25, method="lower")))
