"""Telemetry lines, `name{label='value',...} value milliseconds`, decoded into columns.

A night has millions of lines but few distinct label sets. So lines are cut and matched as arrays,
and only each distinct label set is parsed in Python.
"""

import binascii
import json
import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from isal import isal_zlib
from numpy.typing import NDArray

from benchlake.models.csit.telemetry_labels import LABELS, respell_early_labels
from benchlake.models.prometheus import MAX_LABEL_SET_LENGTH, METRIC_NAME, with_times
from benchlake.models.telemetry_samples import LABEL_COLUMNS, Codes, LabelSet, Samples

MAX_TEXT_BYTES = 16 * 2**20
"""For one result, decompressed. The largest real ones have about 1 MB."""
MAX_LINES = 200_000
"""For one result. The largest real ones have about 6,000."""

# CSIT's single quotes have no escapes. Prometheus's double quotes have these three.
_LABEL = re.compile(r"""\s*([^=,\s]+)\s*=\s*(?:'(.*?)'|"((?>[^"\\]|\\.)*+)")\s*(?:,|$)""")
_ESCAPE = re.compile(r'\\([\\"n])')
# A batch is full past this many bytes or lines, which bounds memory whatever the files hold.
_BATCH_BYTES = 12 * 2**20
_BATCH_LINES = 150_000
_ODD = slice(1, None, 2)
_TIME_LIMIT_MS = 2**47  # in the year 6429: a larger number is not a time in milliseconds
_GAPS_PER_SAMPLE = 3  # before the value, before the time, and the newline


def unpack(entries: Sequence[str], time: datetime | None = None) -> bytes:
    """A result's telemetry as lines of UTF-8. Raises ValueError with the cause.

    Given the result's `time`, it also takes any Prometheus text, whose samples need not have a time of their own.
    """
    parts = []
    bytes_left = MAX_TEXT_BYTES
    for entry in entries:
        is_compressed = "{" not in entry and " " not in entry and "\t" not in entry and not entry.startswith("#")
        if is_compressed:
            part = _inflate(entry, bytes_left)
        elif time is None or "'} " in entry or len(entry) > bytes_left:
            # Lines with single quotes are in the final form already, and there are too many to respell for nothing.
            part = entry.encode()
        else:
            _check_line_count(entry.count("\n"))
            part = with_times(entry, time).encode()
        bytes_left -= len(part) + len(b"\n")
        if bytes_left < 0:
            raise ValueError(f"larger than the limit of {MAX_TEXT_BYTES >> 20} MB")
        parts.append(part)
    text = b"\n".join(parts)
    if len(text) > 4 * MAX_LINES:  # counting takes a pass over the text, which a short one is spared
        _check_line_count(text.count(b"\n"))
    if not text.isascii():
        text.decode()  # raises a ValueError unless it is UTF-8
    return text.replace(b"\r\n", b"\n") if b"\r" in text else text


def _check_line_count(lines: int) -> None:
    if lines > MAX_LINES:
        raise ValueError(f"more than the limit of {MAX_LINES:,} lines")


def _inflate(entry: str, bytes_left: int) -> bytes:
    """Decompress a base64 zlib block. It stops one byte beyond `bytes_left`, so the caller sees the excess."""
    stream = isal_zlib.decompressobj()
    try:
        text = stream.decompress(binascii.a2b_base64(entry), bytes_left + 1)
    except isal_zlib.error as error:  # type: ignore[misc]  # its stub declares an instance
        raise ValueError(f"not a zlib stream ({error})") from error
    if entry and not stream.eof and len(text) <= bytes_left:
        raise ValueError("the compressed block is cut short")
    return text


class _Lines(NamedTuple):
    """Where the lines that have a name, a value and a time lie in a text. Each array has one item a line."""

    owner: Codes
    starts: Codes
    before_value: Codes
    before_time: Codes
    ends: Codes


class TextBatch:
    """The texts that `unpack` gave for several results, which are quicker to decode together than one by one.

    Each is searched for its lines as it is added, while it is still in the processor's cache.
    """

    def __init__(self) -> None:
        # Only the pages that are used take memory. As each batch asks for the same size, it gets those of the last.
        self._text = np.empty(_BATCH_BYTES + MAX_TEXT_BYTES + 1, np.uint8)
        self._size = 0
        self._gaps: list[Codes] = []
        """Where each text's spaces and newlines are."""
        self._is_newline: list[NDArray[np.bool_]] = []
        self._line_counts: list[int] = []

    @property
    def is_full(self) -> bool:
        return self._size > _BATCH_BYTES or sum(self._line_counts) > _BATCH_LINES

    def add(self, text: bytes) -> int:
        """Add a result's text to a batch that is not full, and return its number of lines."""
        octets = self._text[self._size : self._size + len(text) + 1]
        octets[:-1] = np.frombuffer(text, np.uint8)
        octets[-1] = ord("\n")
        gaps = (octets <= ord(" ")).nonzero()[0]
        self._is_newline.append(octets[gaps] == ord("\n"))
        self._gaps.append(np.add(gaps, self._size, dtype=np.int32, casting="unsafe"))
        self._line_counts.append(int(np.count_nonzero(self._is_newline[-1])))
        self._size += len(octets)
        return self._line_counts[-1]

    def decode(self) -> Samples:
        """Split the texts, of which there must be one or more. A line that is not a sample is counted and left out."""
        text = pa.py_buffer(self._text)
        lines, line_counts = self._find_lines()
        value = _parse_numbers(_slices_between_nulls(text, lines.before_value + 1, lines.before_time), pl.Float64())
        time = _parse_numbers(_slices_between_nulls(text, lines.before_time + 1, lines.ends), pl.Int64())
        times = time.fill_null(-1).to_numpy()

        # A name is `metric{labels}`. Only the distinct ones are split and checked.
        name, names = _dictionary_encode(_slices_between_nulls(text, lines.starts, lines.before_value), _ODD)
        halves = names.str.splitn("{", 2).struct.unnest()
        metric, metrics = _dictionary_encode(halves.to_series(0).to_arrow())
        label_set, label_texts = _dictionary_encode(halves.to_series(1).fill_null("}").to_arrow())
        label_sets = [_parse_labels(each) for each in label_texts.to_list()]
        is_named = metrics.str.contains(f"^{METRIC_NAME}$").to_numpy()[metric]
        is_labelled = np.array([each is not None for each in label_sets], bool)[label_set]

        has_numbers = value.is_not_null().to_numpy() & (times >= 0) & (times < _TIME_LIMIT_MS)
        is_sample = (is_named & is_labelled).take(name) & has_numbers
        keep = slice(None) if is_sample.all() else is_sample  # a slice copies nothing
        owner = lines.owner[keep]
        return Samples(
            owner=owner,
            metric=metric.take(name[keep]),
            label_set=label_set.take(name[keep]),
            value=value.to_numpy()[keep],
            time=times[keep],
            metrics=metrics.to_list(),
            label_sets=[each or (None,) * len(LABEL_COLUMNS) for each in label_sets],
            bad_lines=line_counts - count_by_owner(owner, len(line_counts)),
        )

    def _find_lines(self) -> tuple[_Lines, NDArray[np.intp]]:
        """The lines that have enough fields for a sample, and each owner's count of lines that are not empty."""
        gaps = np.concatenate(self._gaps)
        newlines = np.concatenate(self._is_newline).nonzero()[0]
        ends = gaps.take(newlines)
        starts = np.concatenate(([0], ends[:-1] + 1), dtype=np.int32)
        owner = np.arange(len(self._line_counts), dtype=np.int32).repeat(self._line_counts)
        line_counts = self._line_counts - count_by_owner(owner[ends == starts], len(self._line_counts))

        # Label values may hold spaces, so the fields are found from the right.
        is_whole = np.diff(newlines, prepend=-1) >= _GAPS_PER_SAMPLE
        newlines = newlines[is_whole]
        lines = _Lines(
            owner[is_whole], starts[is_whole], gaps.take(newlines - 2), gaps.take(newlines - 1), ends[is_whole]
        )
        return lines, line_counts


def count_by_owner(owner: Codes, owners: int) -> NDArray[np.intp]:
    """How often each of so many owners is in a sorted array."""
    return np.diff(owner.searchsorted(np.arange(owners + 1, dtype=np.int32)))


def as_arrow(numbers: NDArray[Any]) -> pa.Array:
    """The numbers as an Arrow array.

    `pa.array` would import pandas, which takes as long as decoding a thousand results.
    """
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def _slices_between_nulls(text: pa.Buffer, starts: Codes, ends: Codes) -> pa.Array:
    """The slices of a text without a copy. Odd items are the slices; even ones are nulls for the text between."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[1::2] = starts
    offsets[2::2] = ends
    validity = b"\xaa" * (len(starts) // 4 + 1)  # 0b10101010: every odd item is valid
    buffers = [validity, offsets, text]
    return pa.Array.from_buffers(pa.string(), 2 * len(starts), [pa.py_buffer(each) for each in buffers])


def _parse_numbers(slices: pa.Array, kind: pl.DataType) -> pl.Series:
    """The odd items of `_slices_between_nulls` as numbers. One that is not a number is null."""
    odd = as_arrow(np.arange(1, len(slices), 2, dtype=np.int32))
    return pl.Series(slices.take(odd)).cast(kind, strict=False)


def _dictionary_encode(strings: pa.Array, valid: slice = slice(None)) -> tuple[Codes, pl.Series]:
    """A code for each of the `valid` strings, and the distinct strings that the codes stand for."""
    encoded = strings.dictionary_encode()
    codes = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(strings))
    return codes[valid], pl.Series(encoded.dictionary)


@lru_cache(maxsize=20_000)
def _parse_labels(text: str) -> LabelSet | None:
    """The values of LABEL_COLUMNS in `label='value',...}`, or None if it is something else."""
    if not text.endswith("}") or len(text) > MAX_LABEL_SET_LENGTH:
        return None
    labels = {}
    position = 0
    while position < len(text) - 1:
        if not (match := _LABEL.match(text, position, len(text) - 1)):
            return None
        labels[match[1]] = match[2] if match[2] is not None else _unescaped(match[3])
        position = match.end()
    respell_early_labels(labels)
    known = [labels.pop(name, None) for name in LABELS]
    return (*known, json.dumps(labels, sort_keys=True, ensure_ascii=False) if labels else None)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: escape[1].replace("n", "\n"), text)
