"""Batches of series of similar length, small enough to stay in the processor's cache.

A detector loops over time and treats all of a batch's series in each array operation.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Integers, Positions

BATCH_CELLS = 2**15  # 256 KiB for each array of a batch
_SHORTEST_SHARE = 0.8  # of a batch's longest series; bounds the work spent on padding


class Batch(NamedTuple):
    """Series side by side, longest first."""

    values: Floats
    """Indexed [time, series]. A shorter series is padded with its last value.

    The longer axis is the contiguous one, which numpy needs to be quick; `np.empty_like` keeps that layout.
    """
    lengths: Integers
    starts: Positions
    """Where each series begins in the array that it came from."""


def find_steps_in_batches(
    values: Floats,
    offsets: Positions,
    partition: Callable[[Batch], Positions],
    least_series: int = 1,
) -> Positions:
    """The sorted positions in `values` of each first value at a new level, in the series that `offsets` delimit.

    `partition` returns, indexed [time, series], when the last group begins in the best partition up to that time.
    """
    parts = batches(values, offsets, least_series=least_series)
    steps = [found for batch in parts for found in _trace_back(batch, partition(batch))]
    return np.sort(np.concatenate([np.empty(0, np.int64), *steps]))


def require_finite(values: Floats) -> None:
    """Raise ValueError if a value is NaN or infinite."""
    if not np.isfinite(values).all():
        raise ValueError("series must hold finite values: leave out NaN and infinity first")


def batches(values: Floats, offsets: Positions, cells: int = BATCH_CELLS, least_series: int = 1) -> Iterator[Batch]:
    """Group the series values[offsets[i]:offsets[i + 1]] by length. Constant ones have no step, and are left out.

    A batch holds at most `cells` values, unless `least_series` series of its length need more. While it has
    fewer series and room to spare, it takes much shorter ones too: a loop of their own would cost more than padding.
    """
    require_finite(values)
    starts, lengths = _varying_series(values, offsets)
    negated_lengths = -lengths  # searchsorted needs a rising order
    first = 0
    while first < len(starts):
        longest = int(lengths[first])
        end_of_similar = int(np.searchsorted(negated_lengths, -int(longest * _SHORTEST_SHARE), side="right"))
        end_of_similar = max(end_of_similar, first + min(least_series, cells // longest))
        most_series = max(cells // longest, least_series)
        members = slice(first, min(end_of_similar, first + most_series))
        yield _gather(values, starts[members], lengths[members])
        first = members.stop


def _varying_series(values: Floats, offsets: Positions) -> tuple[Positions, Integers]:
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


def _gather(values: Floats, starts: Positions, lengths: Integers) -> Batch:
    """Copy these series side by side, repeating the last value of each that is shorter than the first."""
    table = values[starts + np.minimum(np.arange(lengths[0])[:, None], lengths - 1)]
    return Batch(np.asarray(table, np.float64, order="F" if lengths[0] > len(starts) else "C"), lengths, starts)


def _trace_back(batch: Batch, group_starts: Positions) -> Iterator[Positions]:
    """Yield the positions of the steps, walking from each series' end to its beginning a group at a time."""
    series = np.arange(len(batch.starts))
    ends = batch.lengths
    while len(series):
        begins = group_starts[ends - 1, series]
        series = series[begins > 0]
        ends = begins[begins > 0]
        yield batch.starts[series] + ends
