"""Many series at once: batches of similar length, small enough to stay in the processor's cache.

A detector loops over time and treats all of a batch's series in each array operation.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BATCH_CELLS = 2**15
_SHORTEST_SHARE = 0.8  # of a batch's longest series; bounds the work spent on padding


class Batch(NamedTuple):
    """Series side by side, longest first."""

    values: NDArray[np.float64]
    """Indexed [time, series]. A shorter series is padded with its last value.

    The longer axis is the contiguous one, which numpy needs to be quick; `np.empty_like` keeps that layout.
    """
    lengths: NDArray[np.int64]
    starts: NDArray[np.int64]
    """Where each series begins in the array that it came from."""


def find_steps_in_batches(
    values: NDArray[np.float64],
    offsets: NDArray[np.int64],
    partition: Callable[[Batch], NDArray[np.int64]],
    least_series: int = 1,
) -> NDArray[np.int64]:
    """The sorted positions in `values` of each first value at a new level, in the series that `offsets` delimit.

    `partition` returns, indexed [time, series], when the last group begins in the best partition up to that time.
    """
    parts = batches(values, offsets, least_series=least_series)
    steps = [found for batch in parts for found in _trace_back(batch, partition(batch))]
    return np.sort(np.concatenate([np.empty(0, np.int64), *steps]))


def batches(
    values: NDArray[np.float64], offsets: NDArray[np.int64], cells: int = BATCH_CELLS, least_series: int = 1
) -> Iterator[Batch]:
    """Each series values[offsets[i]:offsets[i + 1]] that has two different values: no other can hold a step."""
    if not np.isfinite(values).all():
        raise ValueError("series must hold finite values: leave out NaN and infinity first")
    starts, lengths = _varying_series(values, offsets)
    ascending = -lengths
    first = 0
    while first < len(starts):
        longest = int(lengths[first])
        similar = int(np.searchsorted(ascending, -int(longest * _SHORTEST_SHARE), side="right"))
        members = slice(first, min(similar, first + max(cells // longest, least_series)))
        yield _gather(values, starts[members], lengths[members])
        first = members.stop


def _varying_series(
    values: NDArray[np.float64], offsets: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The starts and lengths of the series that are not constant, longest first."""
    lengths = np.diff(offsets)
    starts = offsets[:-1][lengths > 0]
    lengths = lengths[lengths > 0]
    if not len(starts):
        return starts, lengths
    used = values[: offsets[-1]]
    varying = np.flatnonzero(np.minimum.reduceat(used, starts) < np.maximum.reduceat(used, starts))
    order = varying[np.argsort(-lengths[varying], kind="stable")]
    return starts[order], lengths[order]


def _gather(values: NDArray[np.float64], starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> Batch:
    table = values[starts + np.minimum(np.arange(lengths[0])[:, None], lengths - 1)]
    return Batch(np.asarray(table, np.float64, order="F" if lengths[0] > len(starts) else "C"), lengths, starts)


def _trace_back(batch: Batch, group_starts: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
    """Walk from each series' end to its beginning, a group at a time."""
    series = np.arange(len(batch.starts))
    ends = batch.lengths
    while len(series):
        begins = group_starts[ends - 1, series]
        series = series[begins > 0]
        ends = begins[begins > 0]
        yield batch.starts[series] + ends
