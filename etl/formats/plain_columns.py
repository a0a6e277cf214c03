"""The entries that a file's columns give, whatever they are called. No column is passed over."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import time, timedelta
from typing import Any, get_type_hints

from benchlake.etl.formats import expansion, plain_outcomes
from benchlake.etl.formats.columns import WHOLE_NUMBER, Column, quoted
from benchlake.etl.formats.dates import is_clock, read_times, with_clock
from benchlake.etl.formats.delimited import NO_VALUE
from benchlake.etl.formats.plain_entries import Entry, Scalar
from benchlake.etl.formats.plain_names import (
    DETAIL,
    FACT,
    PARAMETER,
    STAND_INS_FOR_TEST,
    folded,
    is_prefixed,
    key_of,
    own_name,
)
from benchlake.etl.formats.plain_outcomes import is_outcome, read_outcomes, truth_of
from benchlake.etl.formats.plain_parameters import require_parameter, require_steady
from benchlake.etl.formats.shapes import moment
from benchlake.models.errors import UnreadableFileError
from benchlake.models.units import conversion

_BYTES_PER_ENTRY = 256
_BYTES_PER_DICT = 144
_BYTES_PER_PAIR = 48
_TYPES = get_type_hints(Entry)
_COLLECTED_IN = {PARAMETER: "params", FACT: "environment", DETAIL: "details"}
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?")
_FRACTION = re.compile(r"[.,]0*[1-9]|[eE]-")
_DAY_IN_ANY_ZONE = (timedelta(hours=-14), timedelta(hours=24 + 12))
_HASH = re.compile(r"[0-9a-fA-F]{6,64}")
# With a unit of time and without a value, these hold what was measured.
_MEASURED_TIMES = ("time", "duration", "elapsed", "realtime", "walltime", "runtime", "latency", "median")


def read_entries(columns: Sequence[Column], count: int) -> list[Entry]:
    """An entry for each of `count` rows, but for the tests that were skipped."""
    by_key = keyed(columns)
    if count and "test" not in by_key:
        raise UnreadableFileError(f"it has no `test` among {listed(columns)}; add one with each test's name")
    guessed = [column for column in by_key.get(PARAMETER, ()) if not is_prefixed(column.name)]
    if guessed and by_key.keys().isdisjoint(("value", "samples", *plain_outcomes.KEYS)):
        raise UnreadableFileError(f"it has no `value` among {listed(columns)}; name the measured one so")
    for column in guessed:
        require_parameter(column)
    entries = filled_entries(by_key, count)
    outcomes = _apply_outcomes(entries, by_key)
    for row, entry in enumerate(entries):
        if not entry.test:
            place = by_key["test"][0].place(row)
            raise UnreadableFileError(f"{place}: the test has no name; fill `test` in every row")
    require_steady(guessed, entries)
    return [entry for entry, outcome in zip(entries, outcomes, strict=True) if outcome != "skipped"]


def keyed(columns: Sequence[Column]) -> dict[str, list[Column]]:
    """The columns by the key that each stands for."""
    by_key: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        by_key[_key_by_cells(column)].append(column)

    def promote(key: str, names: Sequence[str], fits: Callable[[Column], bool]) -> None:
        for name in names:
            for others in by_key.values():
                for column in others:
                    if folded(column.name) == name and fits(column):
                        others.remove(column)
                        by_key[key] = [column]
                        return

    def holds_durations(column: Column) -> bool:
        is_only_time = by_key.get("time") == [column]
        return all(map(_is_number, column.filled())) and not (is_only_time and _could_be_dates(column))

    if "test" not in by_key:
        promote("test", STAND_INS_FOR_TEST, lambda column: True)
    if "unit" in by_key and by_key.keys().isdisjoint(("value", "samples")):
        units = {str(cell) for cell in by_key["unit"][0].filled()}
        if all(conversion(unit)[0] == "s" for unit in units):
            promote("value", _MEASURED_TIMES, holds_durations)
    # Beside a value, one whole number a row counts the samples, as in JMH's CSV.
    for column in by_key.get("samples", [])[:] if "value" in by_key else ():
        if _is_count(column, by_key["value"][0]):
            by_key["samples"].remove(column)
            by_key[DETAIL].append(column)
    return {key: own for key, own in by_key.items() if own}


def filled_entries(by_key: dict[str, list[Column]], count: int) -> list[Entry]:
    """Entries with all that the columns say, except the tests' outcomes."""
    expansion.count(_BYTES_PER_ENTRY * count)
    entries = [Entry("") for _ in range(count)]
    for key, columns in by_key.items():
        if key in ("time", "commit_time"):
            _set(entries, key, _times(columns))
        elif key in _TYPES and key not in ("passed", "better"):
            _set(entries, key, _agreed([(column, _values(column, key)) for column in columns]))
    if directions := _directions(by_key):
        _set(entries, "better", _agreed(directions))
    for key, field in _COLLECTED_IN.items():
        if key in by_key:
            _collect(entries, field, by_key[key])
    return entries


def listed(columns: Sequence[Column]) -> str:
    return ", ".join(quoted(column.name) for column in columns[:12]) or "its keys"


def _key_by_cells(column: Column) -> str:
    """Some names have two meanings, which the cells tell apart."""
    name = folded(column.name)
    cells = column.filled()
    if name == "result" and any(map(is_outcome, cells)):
        return "status"
    if name == "direction" and not all(str(cell).lower() in ("lower", "higher") for cell in cells):
        return PARAMETER  # rx and tx
    if name == "hash" and not all(_HASH.fullmatch(str(cell)) for cell in cells):
        return PARAMETER  # md5 and sha256
    if name in ("param", "parameter", "args") and not any(type(cell) is dict or "=" in str(cell) for cell in cells):
        return PARAMETER
    if name == "timeout" and not all(truth_of(cell) is not None and not _is_number(cell) for cell in cells):
        return PARAMETER  # seconds
    if (
        name in ("error", "err")
        and all(map(_is_number, cells))
        and any(map(_FRACTION.search, map(str, column.filled())))
    ):
        return DETAIL  # the margin of error
    return key_of(column.name)


def _is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return _NUMBER.fullmatch(cell) is not None or cell.lower() in NO_VALUE
    return type(cell) in (int, float)


def _could_be_dates(column: Column) -> bool:
    try:
        read_times(replace(column, cells=column.typed(str | float)))
    except UnreadableFileError:
        return False
    return True


def _is_count(samples: Column, values: Column) -> bool:
    pairs = [pair for pair in zip(samples.cells, values.cells, strict=True) if pair[0] is not None]
    is_whole = all(type(cell) is int or (type(cell) is str and cell.isdigit()) for cell, _ in pairs)
    return is_whole and any(value is not None for _, value in pairs)


def _values(column: Column, key: str) -> list[Any]:
    match key:
        case "value" | "stdev":
            return column.numbers()
        case "duration":
            return [number if type(number) is float else None for number in column.numbers()]
        case "samples":
            return column.samples()
        case "hosts" | "tags":
            return column.words()
        case "params" | "name_params" | "environment" | "details":
            return column.pairs(_TYPES[key])
        case "build" | "pull_request":
            return column.labels(_TYPES[key])
        case "telemetry" if column.is_text:
            return [cell and cell.splitlines() for cell in column.cells]
        case "tree_repeat":
            return _repeats(column)
    return column.typed(_TYPES[key])


def _repeats(column: Column) -> list[int | None]:
    numbers = column.numbers()
    for row, number in enumerate(numbers):
        if number is not None and not (type(number) is float and number.is_integer() and 0 <= number < 2**31):
            raise column.fault(row, "is not a whole number")
    return [None if number is None else int(number) for number in numbers]


def _set(entries: list[Entry], field: str, values: list[Any]) -> None:
    for entry, value in zip(entries, values, strict=True):
        setattr(entry, field, value)


def _agreed(readings: Sequence[tuple[Column, list[Any]]], same: Callable[[Any, Any], bool] | None = None) -> list[Any]:
    """For each row, the value that these synonyms give. The first stands where several are the same."""
    merged = readings[0][1] if len(readings) == 1 else list(readings[0][1])
    for column, values in readings[1:]:
        for row, value in enumerate(values):
            if merged[row] is None:
                merged[row] = value
            elif value is not None and str(value) != str(merged[row]) and not (same and same(merged[row], value)):
                other = next(each for each, own in readings if own[row] is not None)
                cure = "keep one, or name the other `param.NAME` if it is a parameter"
                raise column.fault(row, f"disagrees with {quoted(other.name)}, which means the same; {cure}")
    return merged


def _times(columns: Sequence[Column]) -> list[Any]:
    """A column of days and one of times of day are read together."""
    columns = [replace(column, cells=column.typed(str | float)) for column in columns]
    clocks = [column for column in columns if any(column.filled()) and all(map(is_clock, column.filled()))]
    dated = [column for column in columns if column not in clocks]
    if not dated or len(clocks) > 1:
        return _agreed([(column, read_times(column)) for column in columns])
    # A timestamp says more than the `date` beside it, so it comes first.
    dated.sort(key=lambda column: folded(column.name).endswith(("date", "day")))
    times = _agreed([(column, read_times(column)) for column in dated], _is_same_time)
    for clock in clocks:
        joined = {pair: pair[0] and with_clock(*pair) for pair in set(zip(times, clock.cells, strict=True)) if pair[1]}
        for row, cell in enumerate(clock.cells):
            if cell:
                times[row] = joined[times[row], cell]
                if not times[row]:
                    raise clock.fault(row, f"is not a time of day that goes with a day in {quoted(dated[0].name)}")
    return times


def _is_same_time(exact: str | float, other: str | float) -> bool:
    """Whether `other` is the same moment, or its day in some time zone."""
    first = moment(exact, None)
    second = moment(other, None)
    is_day = second.time() == time.min and first.time() != time.min
    return first == second or (is_day and _DAY_IN_ANY_ZONE[0] <= first - second < _DAY_IN_ANY_ZONE[1])


def _directions(by_key: dict[str, list[Column]]) -> list[tuple[Column, list[Any]]]:
    readings = [(column, column.typed(str)) for column in by_key.get("better", ())]
    for key, if_true, if_false in (("higher_is_better", "higher", "lower"), ("lower_is_better", "lower", "higher")):
        for column in by_key.get(key, ()):
            truths = [truth_of(cell) for cell in column.cells]
            for row, cell in enumerate(column.cells):
                if cell is not None and truths[row] is None:
                    raise column.fault(row, "is neither true nor false; write one of them")
            readings.append((column, [None if truth is None else if_true if truth else if_false for truth in truths]))
    return readings


def _collect(entries: list[Entry], field: str, columns: Sequence[Column]) -> None:
    """Add the columns to each entry's parameters, environment or details."""
    names = [own_name(column.name) for column in columns]
    kind = {"params": Scalar, "environment": str | int | float, "details": Any}[field]
    cells = [column.typed(kind) for column in columns]
    if field == "params":
        cells = list(map(_without_zero_fractions, cells))
    expansion.count(len(entries) * _BYTES_PER_DICT)
    expansion.count(sum(_BYTES_PER_PAIR * (len(own) - own.count(None)) for own in cells))
    for row, (entry, values) in enumerate(zip(entries, zip(*cells, strict=True), strict=True)):
        # Equal cells of `params` share one dict, so it is copied.
        pairs = dict(getattr(entry, field) or ())
        for column, name, value in zip(columns, names, values, strict=True):
            if value is not None and (first := pairs.setdefault(name, value)) is not value and str(first) != str(value):
                raise column.fault(row, f"disagrees with the row's other {quoted(name)}; keep one")
        setattr(entry, field, pairs or None)


def _without_zero_fractions(cells: list[Any]) -> list[Any]:
    """pandas writes the size 8 as 8.0 if the column has a gap, which must not make another test."""
    distinct = {cell for cell in cells if type(cell) in (str, float)}
    whole = {cell: text[:-2] for cell in distinct if WHOLE_NUMBER.fullmatch(text := str(cell))}
    return [whole.get(cell, cell) if type(cell) in (str, float) else cell for cell in cells] if whole else cells


def _apply_outcomes(entries: list[Entry], by_key: dict[str, list[Column]]) -> list[Any]:
    """Mark the entries that failed, and return each row's outcome."""
    readings = [(column, read_outcomes(column, key)) for key in plain_outcomes.KEYS for column in by_key.get(key, ())]
    if not readings:
        return [None] * len(entries)
    # A test that was skipped has not passed, and may say why as an error.
    outcomes = _agreed(readings, lambda one, other: "skipped" in (one, other))
    for column, own in readings:
        for row, outcome in enumerate(own):
            if outcome == "skipped":
                outcomes[row] = outcome
            elif outcome == "failed":
                entries[row].passed = False
                entries[row].message = entries[row].message or _cause(column, row)
    return outcomes


def _cause(column: Column, row: int) -> str | None:
    """What a failure's cell says beyond that it failed, such as `timeout`."""
    cell = column.cells[row]
    if key_of(column.name) == "exit_code":
        return f"Exit status {cell}"
    return None if truth_of(cell) is not None or folded(str(cell)) in ("fail", "failed") else str(cell)
