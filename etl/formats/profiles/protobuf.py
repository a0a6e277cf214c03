"""Protocol buffers' wire format, decoded for many messages of one type at once.

A message is a row of fields. Each starts with a key, which has its number and its wire type. Keys, lengths and most
numbers are varints: seven bits a byte, lowest first, with the top bit set in all but the last byte.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.errors import damaged
from benchlake.etl.formats.profiles.stacks import ranges
from benchlake.models.arrays import Integers

VARINT = 0
WITH_LENGTH = 2
_FIXED_SIZES = {1: 8, 5: 4}
_MORE = 0x80
_LONGEST_VARINT = 10
# Each round of decoding reads one field of every message. This leaves room for a deep stack that is not packed.
_MAX_FIELDS_OF_MESSAGE = 10_000
_CUT_SHORT = "a field runs past the end of its message"

Bytes = NDArray[np.uint8]


class WireFields(NamedTuple):
    """Fields of several messages, each message's in the order of the file."""

    owners: Integers
    """The number of each field's message."""
    keys: Integers
    values: Integers
    """A varint's value, or else the length of the field's content."""
    starts: Integers
    """Where the content starts."""


class Messages:
    """Messages of one type, which lie at the given places of `data`."""

    def __init__(self, data: Bytes, starts: Integers, lengths: Integers) -> None:
        self.data = data
        self.count = len(starts)
        self.fields = _read_fields(data, starts, starts + lengths)

    def number(self, field: int) -> Integers:
        """Each message's value of an integer field, or 0 if it has none."""
        found = self._select(field, VARINT)
        values = np.zeros(self.count, np.int64)
        values[found.owners] = found.values
        return values

    def numbers(self, field: int) -> tuple[Integers, Integers]:
        """The values of a repeated integer field, packed or not, and how many of them each message has."""
        found = self._select(field, VARINT, WITH_LENGTH)
        is_packed = found.keys & 7 == WITH_LENGTH
        # A single value is a packed list of one, so both are read from the bytes in the same way.
        lengths = found.values.copy()
        lengths[~is_packed] = _read_varints(self.data, found.starts[~is_packed])[1] - found.starts[~is_packed]
        limits.require_at_most(2 * limits.MAX_FRAMES, lengths.sum(), "bytes of stacks")
        packed = self.data[ranges(found.starts, lengths)]
        list_ends = np.cumsum(lengths)
        if (packed[list_ends[lengths > 0] - 1] >= _MORE).any():
            raise damaged(_CUT_SHORT)
        ends = np.flatnonzero(packed < _MORE) + 1
        limits.require_room_for_frames(len(ends))
        values, _ = _read_varints(packed, np.concatenate([[0], ends])[:-1])
        counts = np.diff(np.searchsorted(ends, list_ends, side="right"), prepend=0)
        return values, np.bincount(found.owners, counts, self.count).astype(np.int64)

    def messages(self, field: int) -> tuple["Messages", Integers]:
        """The messages of a repeated field, and how many of them each message has."""
        found = self._select(field, WITH_LENGTH)
        return Messages(self.data, found.starts, found.values), np.bincount(found.owners, minlength=self.count)

    def _select(self, field: int, *wire_types: int) -> WireFields:
        rows = np.flatnonzero(np.isin(self.fields.keys, [field << 3 | each for each in wire_types]))
        rows = rows[np.argsort(self.fields.owners[rows], kind="stable")]
        return WireFields(*(column[rows] for column in self.fields))


class OuterMessage:
    """The outermost message. It has too many fields for `Messages`, so they are found one by one."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        # For each key, the value and the start of each of its fields, one after the other.
        self.fields: dict[int, list[int]] = defaultdict(list)
        for key, value, start in islice(walk_fields(content), limits.MAX_RECORDS + 1):
            self.fields[key] += (value, start)
        limits.require_at_most(limits.MAX_RECORDS, sum(map(len, self.fields.values())) // 2, "records")

    def number(self, field: int) -> int:
        """The value of an integer field, or 0."""
        found = self.fields[field << 3 | VARINT]
        return found[-2] if found else 0

    def messages(self, field: int) -> Messages:
        found = np.array(self.fields[field << 3 | WITH_LENGTH], np.int64)
        return Messages(np.frombuffer(self.content, np.uint8), found[1::2], found[::2])

    def texts(self, field: int) -> list[str]:
        found = self.fields[field << 3 | WITH_LENGTH]
        places = zip(found[::2], found[1::2], strict=True)
        return [self.content[start : start + length].decode(errors="replace") for length, start in places]


def walk_fields(content: bytes) -> Iterator[tuple[int, int, int]]:
    """The key, value and start of each field of one message, as in `WireFields`."""
    position = 0
    size = len(content)
    while position < size:
        key = content[position]
        # Nearly all fields have a key and a length of one byte each.
        if key & 0x87 == WITH_LENGTH and position + 1 < size and (value := content[position + 1]) < _MORE:
            start = position + 2
            position = start + value
        else:
            key, value, start, position = _read_field(content, position)
        if position > size:
            raise damaged(_CUT_SHORT)
        yield key, value, start


def _read_field(content: bytes, position: int) -> tuple[int, int, int, int]:
    """The key, value, start and end of the field at `position`."""
    key, start = _read_varint(content, position)
    wire_type = key & 7
    if wire_type in _FIXED_SIZES:
        return key, _FIXED_SIZES[wire_type], start, start + _FIXED_SIZES[wire_type]
    value, end = _read_varint(content, start)
    if wire_type == VARINT:
        return key, value, start, end
    if wire_type == WITH_LENGTH:
        return key, value, end, end + value
    raise damaged("a field has an unknown wire type")


def _read_varint(content: bytes, position: int) -> tuple[int, int]:
    """The varint at `position`, and where it ends."""
    value = 0
    for place, byte in enumerate(content[position : position + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * place
        if byte < _MORE:
            return value, position + place + 1
    raise damaged(_CUT_SHORT)


def _read_varints(data: Bytes, positions: Integers) -> tuple[Integers, Integers]:
    """The varint at each position, as a signed number, and where each ends."""
    values = np.zeros(len(positions), np.int64)
    ends = positions.copy()
    unfinished: Integers | slice = slice(None)
    for place in range(_LONGEST_VARINT):
        here = ends[unfinished]
        if here.max(initial=-1) >= len(data):
            break
        found = data[here]
        values[unfinished] |= (found & 0x7F).astype(np.int64) << 7 * place
        ends[unfinished] += 1
        goes_on = np.flatnonzero(found >= _MORE)
        if not len(goes_on):
            return values, ends
        unfinished = goes_on if isinstance(unfinished, slice) else unfinished[goes_on]
    raise damaged(_CUT_SHORT)


def _read_fields(data: Bytes, positions: Integers, ends: Integers) -> WireFields:
    """The fields of all the messages. Each round reads the next field of every message that has one."""
    owners = np.arange(len(positions))
    rounds = []
    count = 0
    while True:
        has_more = positions < ends[owners]
        owners = owners[has_more]
        fields, positions = _read_next_fields(data, owners, positions[has_more], ends[owners])
        rounds.append(fields)
        if not len(owners):
            return WireFields(*map(np.concatenate, zip(*rounds, strict=True)))
        count += len(owners)
        limits.require_at_most(_MAX_FIELDS_OF_MESSAGE, len(rounds), "fields in one record")
        limits.require_room_for_frames(count)


def _read_next_fields(
    data: Bytes, owners: Integers, positions: Integers, ends: Integers
) -> tuple[WireFields, Integers]:
    """The field at each position, and where each ends. `ends` are those of their messages."""
    keys, starts = _read_varints(data, positions)
    wire_types = keys & 7
    if not np.isin(wire_types, [VARINT, WITH_LENGTH]).all():
        raise damaged("a field has an unknown wire type")
    values, after_values = _read_varints(data, starts)
    has_length = wire_types == WITH_LENGTH
    lengths = np.where(has_length, values, 0)
    if ((lengths < 0) | (lengths > ends - after_values)).any():
        raise damaged(_CUT_SHORT)
    return WireFields(owners, keys, values, np.where(has_length, after_values, starts)), after_values + lengths
