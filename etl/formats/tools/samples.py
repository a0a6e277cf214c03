"""Fewer samples, for tools that write one for every call of a quick function."""

from typing import TypeVar

T = TypeVar("T")

MAX_SAMPLES = 2000
"""Kept of one test. A quick function has hundreds of thousands of rounds."""


def spread_evenly(samples: list[T]) -> list[T]:
    """Up to MAX_SAMPLES of the samples, at even distances."""
    if len(samples) <= MAX_SAMPLES:
        return samples
    return [samples[place * len(samples) // MAX_SAMPLES] for place in range(MAX_SAMPLES)]
