"""HdrHistograms in the compressed V2 form (base64, starting `HISTF`), decoded many at a time.

Only unwrapping is done one histogram at a time. Their counts are then laid end to end and read as arrays.
"""

import binascii
import math
import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Integers

MAX_INFLATED_BYTES = 4 * 2**20
"""For one histogram, so that a small compressed text cannot fill the memory."""

_ENVELOPE = struct.Struct(">II")  # cookie, compressed length
_HEADER = struct.Struct(">II4xIQQ8x")  # cookie, length of the counts, significant figures, lowest, highest
_ENVELOPE_COOKIE = 0x1C849304
_HEADER_COOKIE = 0x1C849303
_WORD_SIZE_BITS = 0xF0  # part of a cookie, without meaning in V2
_MOST_FIGURES = 5  # the format's own limit on significant figures
_CONTINUES = 0x80  # this bit is set in every byte of a number but its last

_EXACT_LIMIT = 2**53  # float64 holds every integer below this
_MAX_NUMBER_BYTES = 8  # a ninth byte is only needed far above _EXACT_LIMIT
_BATCH_BYTES = 2**15  # keeps a batch's arrays in the processor's cache
_BATCH_HISTOGRAMS = 1000  # keeps a batch's running count within int64


class Summaries(NamedTuple):
    """One row per histogram, in its own unit. An empty or damaged one has a count of 0 and NaN elsewhere."""

    count: Integers  # type: ignore[assignment]  # hides tuple.count
    min: Floats
    max: Floats
    mean: Floats
    percentiles: Floats
    damage: dict[int, str]
    """The cause, by position, for each histogram that could not be read."""


class _BucketLayout(NamedTuple):
    """The widths of a histogram's buckets.

    The first 2 * 2**row_bits buckets are 2**unit_bits wide. The width then doubles every 2**row_bits buckets.
    """

    row_bits: int
    unit_bits: int
    buckets: int


class _Unwrapped(NamedTuple):
    """A decompressed histogram whose counts are still encoded. `position` is its place in the input."""

    position: int
    layout: _BucketLayout
    counts: bytes


class _Buckets(NamedTuple):
    """The occupied buckets of several histograms, end to end. No histogram here is empty."""

    positions: Integers  # per histogram: its place in the input
    offsets: Integers  # histogram i has the buckets offsets[i]:offsets[i + 1]
    counts: Integers
    lows: Floats
    widths: Floats

    def highs(self, selected: Integers | slice) -> Floats:
        """The highest value of each selected bucket."""
        return self.lows[selected] + self.widths[selected] - 1


def summarise(encoded: Sequence[str], percentiles: Sequence[float]) -> Summaries:
    """The statistics of each histogram, as HdrHistogram defines them. Percentiles run from 0 to 100."""
    wanted = np.array(percentiles, dtype=np.float64)
    size = len(encoded)
    result = Summaries(
        count=np.zeros(size, np.int64),
        min=np.full(size, np.nan),
        max=np.full(size, np.nan),
        mean=np.full(size, np.nan),
        percentiles=np.full((size, len(wanted)), np.nan),
        damage={},
    )
    for buckets in _decode(encoded, result.damage):
        rows = buckets.positions
        firsts = buckets.offsets[:-1]
        totals = np.add.reduceat(buckets.counts, firsts)
        result.count[rows] = totals
        result.min[rows] = buckets.lows[firsts]
        result.max[rows] = buckets.highs(buckets.offsets[1:] - 1)
        result.mean[rows] = _sums(buckets) / totals
        result.percentiles[rows] = _percentiles(buckets, totals, wanted)
    return result


def percentile_curve(encoded: str) -> tuple[Floats, Floats]:
    """The corners of a step plot: (0, the minimum), then (percentile reached, highest value) per occupied bucket.

    Both arrays are empty for an empty histogram. A damaged one raises ValueError with the cause.
    """
    damage: dict[int, str] = {}
    buckets = next(_decode([encoded], damage), None)
    if damage:
        raise ValueError(f"damaged histogram: {damage[0]}")
    if buckets is None:
        return np.empty(0), np.empty(0)
    reached = np.cumsum(buckets.counts)
    return np.append(0.0, 100.0 * reached / reached[-1]), np.append(buckets.lows[0], buckets.highs(slice(None)))


def _sums(buckets: _Buckets) -> Floats:
    """Each histogram's sum of samples, taking a sample to lie in the middle of its bucket."""
    middles = buckets.lows + np.floor(buckets.widths / 2)
    sums = np.add.reduceat(middles * buckets.counts, buckets.offsets[:-1])
    # Sums too large for a float to hold exactly are redone in integers, as HdrHistogram does them.
    for rounded in np.flatnonzero(sums >= _EXACT_LIMIT):
        own = slice(*buckets.offsets[rounded : rounded + 2])
        sums[rounded] = float(sum(int(m) * int(c) for m, c in zip(middles[own], buckets.counts[own], strict=True)))
    return sums


def _percentiles(buckets: _Buckets, totals: Integers, wanted: Floats) -> Floats:
    """Indexed [histogram, percentile]: the highest value of the bucket with that rank; for 0, the lowest."""
    ranks = (wanted * totals[:, None] / 100 + 0.5).astype(np.int64).clip(1, totals[:, None])
    earlier = np.cumsum(totals) - totals
    found = np.searchsorted(np.cumsum(buckets.counts), earlier[:, None] + ranks)
    return np.where(wanted == 0, buckets.lows[found], buckets.highs(found))


def _decode(encoded: Sequence[str], damage: dict[int, str]) -> Iterator[_Buckets]:
    """The histograms that hold samples, in batches. Those that cannot be read are entered in `damage`."""
    for batch in _unwrap_in_batches(encoded, damage):
        buckets = _read_counts(batch, damage)
        if len(buckets.positions):
            yield buckets


def _unwrap_in_batches(encoded: Sequence[str], damage: dict[int, str]) -> Iterator[list[_Unwrapped]]:
    batch: list[_Unwrapped] = []
    size = 0
    for position, text in enumerate(encoded):
        if not text:
            continue
        try:
            layout, counts = _split_header(_inflate(text))
        except ValueError as error:
            damage[position] = str(error)
            continue
        if counts:
            batch.append(_Unwrapped(position, layout, counts))
            size += len(counts)
        if size >= _BATCH_BYTES or len(batch) == _BATCH_HISTOGRAMS:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _inflate(text: str) -> bytes:
    """The header and counts of an encoded histogram. Raises ValueError with the cause."""
    try:
        raw = binascii.a2b_base64(text)
    except ValueError:
        raise ValueError("not valid base64") from None
    if len(raw) < _ENVELOPE.size:
        raise ValueError("too short for an HdrHistogram")
    cookie, length = _ENVELOPE.unpack_from(raw)
    if cookie & ~_WORD_SIZE_BITS != _ENVELOPE_COOKIE:
        raise ValueError("not a compressed V2 HdrHistogram")
    if length != len(raw) - _ENVELOPE.size:
        raise ValueError(f"has {len(raw) - _ENVELOPE.size} compressed bytes but declares {length}")
    stream = isal_zlib.decompressobj()
    try:
        inflated = stream.decompress(raw[_ENVELOPE.size :], MAX_INFLATED_BYTES + 1)
    except isal_zlib.error:  # type: ignore[misc]  # the stub declares an instance, not a class
        raise ValueError("the compressed data is corrupt") from None
    if len(inflated) > MAX_INFLATED_BYTES:
        raise ValueError(f"inflates to more than {MAX_INFLATED_BYTES // 2**20} MiB")
    if not stream.eof:
        raise ValueError("the compressed data is cut short")
    return inflated


def _split_header(inflated: bytes) -> tuple[_BucketLayout, bytes]:
    if len(inflated) < _HEADER.size:
        raise ValueError("the header is cut short")
    cookie, length, figures, lowest, highest = _HEADER.unpack_from(inflated)
    if cookie & ~_WORD_SIZE_BITS != _HEADER_COOKIE:
        raise ValueError("the header is not that of a V2 HdrHistogram")
    counts = inflated[_HEADER.size :]
    if length != len(counts):
        raise ValueError(f"has {len(counts)} bytes of counts but declares {length}")
    if counts and counts[-1] & _CONTINUES:  # it would run on into the next histogram
        raise ValueError("the last count is cut short")
    return _layout(figures, lowest, highest), counts


@lru_cache(maxsize=64)
def _layout(figures: int, lowest: int, highest: int) -> _BucketLayout:
    if figures > _MOST_FIGURES or lowest < 1:
        raise ValueError(f"impossible header: {figures} significant figures, lowest value {lowest}")
    row_bits = (10**figures - 1).bit_length()
    unit_bits = int(math.log(lowest) / math.log(2))  # not bit_length: this is how encoders round
    doublings = (highest >> (unit_bits + row_bits + 1)).bit_length()
    return _BucketLayout(row_bits, unit_bits, (doublings + 2) << row_bits)


def _read_counts(batch: list[_Unwrapped], damage: dict[int, str]) -> _Buckets:
    """The occupied buckets of a batch. Histograms with impossible counts are entered in `damage`.

    In the encoding, a positive number or zero is the next bucket's count, and -n skips n empty buckets.
    """
    positions, layouts, counts = zip(*batch, strict=True)
    row_bits, unit_bits, capacity = np.array(layouts, np.int32).T
    numbers, last_bytes = _zigzag_leb128(np.frombuffer(b"".join(counts), np.uint8))
    offsets = np.searchsorted(last_bytes, np.cumsum([0, *map(len, counts)]))
    firsts = offsets[:-1]

    # Count the buckets that each number passes, through the whole batch. The clip keeps that sum from overflowing.
    strides = (-numbers).clip(1, capacity.max() + 1)
    passed = np.cumsum(strides)
    before = passed[firsts] - strides[firsts]
    faults = {
        "has counts beyond its highest value": passed[offsets[1:] - 1] - before > capacity,
        "has an impossibly large count": np.add.reduceat(numbers.clip(0), firsts, dtype=np.float64) >= _EXACT_LIMIT,
    }
    for cause, faulty in faults.items():
        for member in np.flatnonzero(faulty):
            damage[positions[member]] = cause
            numbers[offsets[member] : offsets[member + 1]] = 0

    occupied = np.flatnonzero(numbers > 0)
    offsets = np.searchsorted(occupied, offsets)
    sizes = np.diff(offsets)
    indices = (passed[occupied] - np.repeat(before + 1, sizes)).astype(np.int32)
    lows, widths = _bucket_bounds(indices, np.repeat(row_bits, sizes), np.repeat(unit_bits, sizes))
    has_samples = sizes > 0
    return _Buckets(
        positions=np.array(positions)[has_samples],
        offsets=np.append(0, offsets[1:][has_samples]),
        counts=numbers[occupied],
        lows=lows,
        widths=widths,
    )


def _zigzag_leb128(data: NDArray[np.uint8]) -> tuple[Integers, Integers]:
    """The numbers in `data`, and the place of each one's last byte. An overlong number reads as _EXACT_LIMIT."""
    last_bytes = np.flatnonzero(data < _CONTINUES)
    lengths = np.diff(last_bytes, prepend=-1)
    unsigned = data[last_bytes].astype(np.int64)
    longer = np.flatnonzero(lengths > 1)
    for taken in range(1, _MAX_NUMBER_BYTES):  # the last byte is the most significant, so walk backwards
        if not len(longer):
            break
        unsigned[longer] = (unsigned[longer] << 7) | (data[last_bytes[longer] - taken] & 0x7F)
        longer = longer[lengths[longer] > taken + 1]
    numbers = (unsigned >> 1) ^ -(unsigned & 1)  # zigzag: the lowest bit is the sign
    numbers[longer] = _EXACT_LIMIT
    return numbers, last_bytes


def _bucket_bounds(
    indices: NDArray[np.int32], row_bits: NDArray[np.int32], unit_bits: NDArray[np.int32]
) -> tuple[Floats, Floats]:
    """The lowest value and the width of each bucket. Both have few significant bits, so float64 is exact."""
    doublings = np.maximum((indices >> row_bits) - 1, 0)
    widths = np.ldexp(1.0, doublings + unit_bits)
    return (indices - (doublings << row_bits)) * widths, widths
