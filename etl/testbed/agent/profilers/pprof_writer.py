"""A profile as a pprof file, which is small and which other tools open too. The fields are those of profile.proto."""

import gzip
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from benchlake.models.profiles.profile import Profile

_NANOSECONDS = 10**9


def as_pprof(profile: Profile) -> bytes:
    """The gzipped pprof file that reads as this profile."""
    strings = {"": 0}

    def number_of(text: str | None) -> int:
        return strings.setdefault(text or "", len(strings))

    columns = _columns(profile)
    parts = [_bytes_field(1, _numbers(number_of(name), number_of(unit))) for name, unit in columns]
    for stack, *values in _records(profile, columns.values()):
        leaf_first = (function + 1 for function in reversed(stack))  # no id may be 0
        parts.append(_bytes_field(2, _bytes_field(1, _varints(leaf_first)) + _bytes_field(2, _varints(values))))
    for own_id, (name, file) in enumerate(profile.functions.select("name", "file").iter_rows(), start=1):
        parts.append(_bytes_field(4, _numbers(own_id) + _bytes_field(4, _numbers(own_id))))  # a location and its line
        parts.append(_bytes_field(5, _numbers(own_id, number_of(name), number_of(name), number_of(file))))
    parts += [_bytes_field(6, text.encode()) for text in strings]
    return gzip.compress(b"".join(parts), mtime=0)


def _columns(profile: Profile) -> dict[tuple[str, str], list[int]]:
    """Each stack's values, by their type and unit. Readers take the last type for the main one."""
    weights = profile.stacks["weight"]
    columns = {}
    if profile.samples is None:
        columns["calls", "count"] = weights * 0
    else:
        # Rounding the running total, and not each stack, keeps the sum exact.
        running = (weights.cum_sum() * (profile.samples / profile.total)).round()
        columns["samples", "count"] = running - running.shift(fill_value=0)
    if profile.unit == "s":
        columns["cpu", "nanoseconds"] = weights * _NANOSECONDS
    elif profile.unit != "samples" or profile.samples is None:
        columns[profile.unit, "bytes" if profile.unit == "bytes" else "count"] = weights
    return {kind: list(map(round, values)) for kind, values in columns.items()}


def _records(profile: Profile, columns: Collection[list[int]]) -> Iterator[tuple[Any, ...]]:
    """Each stack with its values. Exact counts also get a stack of each function alone, which has only its calls."""
    yield from zip(profile.stacks["stack"].to_list(), *columns, strict=True)
    if profile.samples is None:
        yield from (([row], round(calls), 0) for row, calls in enumerate(profile.functions["calls"]) if calls)


def _numbers(*values: int) -> bytes:
    """A message whose fields 1, 2 and so on are these numbers."""
    return b"".join(_varints([field << 3, value]) for field, value in enumerate(values, start=1))


def _bytes_field(field: int, content: bytes) -> bytes:
    return _varints([field << 3 | 2, len(content)]) + content


def _varints(values: Iterable[int]) -> bytes:
    return bytes(byte for value in values for byte in _seven_bits_each(value))


def _seven_bits_each(value: int) -> Iterator[int]:
    while value > 0x7F:
        yield value & 0x7F | 0x80
        value >>= 7
    yield value
