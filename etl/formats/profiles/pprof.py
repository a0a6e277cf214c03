"""pprof's protocol buffer, which Go, gperftools' pprof, Pyroscope and Parca write."""

from contextlib import suppress
from enum import IntEnum
from itertools import islice

import numpy as np

from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.building import (
    WrittenFunction,
    build_profile,
    places_of,
    require_weights,
    require_within,
)
from benchlake.etl.formats.profiles.errors import EmptyProfileError, damaged
from benchlake.etl.formats.profiles.protobuf import VARINT, WITH_LENGTH, Messages, OuterMessage, walk_fields
from benchlake.etl.formats.profiles.stacks import ranges
from benchlake.etl.formats.profiles.weights import base_unit, estimate_samples, sample_count
from benchlake.models.arrays import Floats, Integers
from benchlake.models.errors import UnreadableFileError
from benchlake.models.profiles.profile import FlatStacks, Profile

NAME = "pprof"


class Field(IntEnum):
    """The fields of the message `Profile` in pprof's profile.proto that are read."""

    SAMPLE_TYPE = 1
    SAMPLE = 2
    MAPPING = 3
    LOCATION = 4
    FUNCTION = 5
    STRING_TABLE = 6
    PERIOD_TYPE = 11
    PERIOD = 12
    DEFAULT_SAMPLE_TYPE = 14


# The fields of the inner messages
_ID = 1
_TYPE_NAME = 1
_TYPE_UNIT = 2
_SAMPLE_LOCATIONS = 1
_SAMPLE_VALUES = 2
_MAPPING_FILE = 5
_LOCATION_MAPPING = 2
_LOCATION_LINES = 4
_LINE_FUNCTION = 1
_FUNCTION_NAME = 2
_FUNCTION_SYSTEM_NAME = 3
_FUNCTION_FILE = 4

_CALLS = ("calls", "count")
"""A type that counts the calls of each sample's leaf. Only a profiler that counts exactly can have it."""

_KEYS = {field << 3 | WITH_LENGTH for field in (1, 2, 3, 4, 5, 6, 11, 13)}
_KEYS |= {field << 3 | VARINT for field in (7, 8, 9, 10, 12, 13, 14, 15)}
# The format has no magic number. Every profile has this many fields, and other files hardly start with them by chance.
_FIRST_FIELDS = 4
# The key of an inner message's first field, which is a backspace in text.
_FIRST_INNER_KEY = b"\x08"


def recognises(head: bytes) -> bool:
    keys = []
    with suppress(UnreadableFileError):
        keys = [key for key, _, _ in islice(walk_fields(head), _FIRST_FIELDS)]
    return len(keys) == _FIRST_FIELDS and _KEYS.issuperset(keys) and _FIRST_INNER_KEY in head


def read(content: bytes) -> Profile:
    document = OuterMessage(content)
    strings = document.texts(Field.STRING_TABLE)
    types = _value_types(document.messages(Field.SAMPLE_TYPE), strings)
    samples = document.messages(Field.SAMPLE)
    if not samples.count:
        raise EmptyProfileError
    values = _values(samples, len(types))
    chosen = _default_type(document, types, strings)
    written, stacks = _stacks(document, strings, samples, values[:, chosen])
    require_weights(stacks)
    kind, written_unit = types[chosen]
    unit, factor = base_unit(kind if written_unit == "count" else written_unit)
    count = _count_samples(document, strings, types, values, chosen)
    stacks = stacks._replace(weights=stacks.weights * factor)
    calls = None
    if _CALLS in types:
        calls = _calls_by_function(stacks._replace(weights=values[::-1, types.index(_CALLS)]), len(written))
    return build_profile(written, stacks, unit, count, NAME, calls)


def _calls_by_function(stacks: FlatStacks, function_count: int) -> list[float | None]:
    """For each function, the sum of the weights of the stacks whose leaf it is, or None."""
    require_weights(stacks)
    sums = np.bincount(stacks.frames[stacks.leaves()], stacks.weights[stacks.depths > 0], function_count)
    return [calls or None for calls in sums.tolist()]


def _texts(messages: Messages, field: int, strings: list[str]) -> list[str]:
    places = messages.number(field)
    require_within(places, len(strings), "name")
    return [strings[place] for place in places.tolist()]


def _value_types(messages: Messages, strings: list[str]) -> list[tuple[str, str]]:
    """The name and unit of each, such as `cpu` and `nanoseconds`."""
    return list(zip(_texts(messages, _TYPE_NAME, strings), _texts(messages, _TYPE_UNIT, strings), strict=True))


def _values(samples: Messages, type_count: int) -> Floats:
    """A row for each sample and a column for each type."""
    values, counts = samples.numbers(_SAMPLE_VALUES)
    if not type_count or (counts != type_count).any():
        raise damaged("a sample does not have one value of each type")
    return values.reshape(-1, type_count).astype(np.float64)


def _default_type(document: OuterMessage, types: list[tuple[str, str]], strings: list[str]) -> int:
    """The column that pprof itself shows: the one that the file names, or else the last."""
    names = [name for name, _ in types]
    place = document.number(Field.DEFAULT_SAMPLE_TYPE)
    return names.index(strings[place]) if 0 < place < len(strings) and strings[place] in names else len(types) - 1


def _count_samples(
    document: OuterMessage, strings: list[str], types: list[tuple[str, str]], values: Floats, chosen: int
) -> int | None:
    """How many samples were taken, or None for exact counts. One record of the file may stand for many."""
    for column, (name, unit) in enumerate(types):
        if name in ("samples", "sample") and unit == "count":
            return sample_count(values[:, column].sum())
    if _CALLS in types:
        return None
    weights = values[:, chosen]
    unit = types[chosen][1]
    period = document.number(Field.PERIOD)
    period_units = [each for _, each in _value_types(document.messages(Field.PERIOD_TYPE), strings)]
    if period and period_units == [unit]:
        return sample_count(weights.sum() / float(period))
    base, factor = base_unit("samples" if unit == "count" else unit)
    return estimate_samples(weights * factor, base)


def _stacks(
    document: OuterMessage, strings: list[str], samples: Messages, weights: Floats
) -> tuple[list[WrittenFunction], FlatStacks]:
    """The functions, and the samples' stacks with a frame for each inlined call too."""
    locations = document.messages(Field.LOCATION)
    written, frames, sizes = _frames_of_locations(document, strings, locations)
    ids, depths = samples.numbers(_SAMPLE_LOCATIONS)
    places = places_of(ids, locations.number(_ID), "location")
    lengths = sizes[places]
    limits.require_room_for_frames(lengths.sum())
    leaf_first = frames[ranges((np.cumsum(sizes) - sizes)[places], lengths)]
    frames_before = np.concatenate([[0], np.cumsum(lengths)])
    full_depths = np.diff(frames_before[np.cumsum(depths)], prepend=0)
    # Turning the whole array round puts each root first, and the last stack first.
    return written, FlatStacks(leaf_first[::-1], full_depths[::-1], weights[::-1])


def _frames_of_locations(
    document: OuterMessage, strings: list[str], locations: Messages
) -> tuple[list[WrittenFunction], Integers, Integers]:
    """The functions; each location's frames, innermost first; and how many frames each location has.

    A location without a symbol has one frame: a nameless function in its binary.
    """
    functions = document.messages(Field.FUNCTION)
    mappings = document.messages(Field.MAPPING)
    written = _functions(functions, strings)
    written += [("", binary) for binary in [*_texts(mappings, _MAPPING_FILE, strings), None]]
    binary_of_id = {each: place for place, each in enumerate(mappings.number(_ID).tolist())}
    lines, line_counts = locations.messages(_LOCATION_LINES)
    sizes = np.maximum(line_counts, 1)
    has_symbol = np.repeat(line_counts > 0, sizes)
    frames = np.empty(len(has_symbol), np.int64)
    frames[has_symbol] = places_of(lines.number(_LINE_FUNCTION), functions.number(_ID), "function")
    mapping_ids = locations.number(_LOCATION_MAPPING)[line_counts == 0].tolist()
    frames[~has_symbol] = [functions.count + binary_of_id.get(each, mappings.count) for each in mapping_ids]
    return written, frames, sizes


def _functions(functions: Messages, strings: list[str]) -> list[WrittenFunction]:
    names = _texts(functions, _FUNCTION_NAME, strings)
    system_names = _texts(functions, _FUNCTION_SYSTEM_NAME, strings)
    files = _texts(functions, _FUNCTION_FILE, strings)
    return [(name or system_name, file) for name, system_name, file in zip(names, system_names, files, strict=True)]
