"""The entries that a file's columns give, whatever they are called. No column is passed over."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import time, timedelta
from typing import Any, get_type_hints

from benchlake.etl.formats import expansion, plain_outcomes
from benchlake.etl.formats.building import subject_of
from benchlake.etl.formats.columns import WHOLE_NUMBER, InputColumn, quoted
from benchlake.etl.formats.dates import is_clock, read_times, with_clock
from benchlake.etl.formats.delimited import NO_VALUE
from benchlake.etl.formats.plain_entries import PlainEntry, Scalar
from benchlake.etl.formats.plain_names import (
    DETAIL,
    FACT,
    PARAMETER,
    STAND_INS_FOR_TEST,
    fold_name,
    is_prefixed,
    key_of,
    own_name,
)
from benchlake.etl.formats.plain_outcomes import is_outcome, read_outcomes, truth_of
from benchlake.etl.formats.plain_parameters import require_parameter, require_steady
from benchlake.etl.formats.shapes import read_time
from benchlake.models.errors import UnreadableFileError
from benchlake.models.units import conversion

# Estimates of memory, for the limit in `expansion`.
_BYTES_PER_ENTRY = 256
_BYTES_PER_DICT = 144
_BYTES_PER_PAIR = 48
_TYPES = get_type_hints(PlainEntry)
_COLLECTED_IN = {PARAMETER: "params", FACT: "environment", DETAIL: "details"}
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?")
_FRACTION = re.compile(r"[.,]0*[1-9]|[eE]-")
# How far a time can lie from its day's midnight in UTC: zones run from 14 hours ahead to 12 behind.
_DAY_IN_ANY_ZONE = (timedelta(hours=-14), timedelta(hours=24 + 12))
# The lake stores it in 32 bits.
_MAX_REPEAT = 2**31 - 1
# A message lists only so many columns, to stay one line.
_MAX_LISTED = 12
_HASH = re.compile(r"[0-9a-fA-F]{6,64}")
# A folder, or an ending such as `.pprof`. A version such as `4.1` has neither.
_SIGN_OF_A_PATH = re.compile(r"[/\\]|\.[A-Za-z]")
# With a unit of time and without a value, these hold what was measured.
_MEASURED_TIMES = ("time", "duration", "elapsed", "realtime", "walltime", "runtime", "latency", "median")


def read_entries(columns: Sequence[InputColumn], count: int) -> list[PlainEntry]:
    """An entry for each of `count` rows, but for the tests that were skipped."""
    by_key = group_by_key(columns)
    if count and "test" not in by_key:
        raise UnreadableFileError(f"it has no `test` among {list_names(columns)}; add one with each test's name")
    guessed = [column for column in by_key.get(PARAMETER, ()) if not is_prefixed(column.name)]
    if guessed and by_key.keys().isdisjoint(("value", "samples", *plain_outcomes.KEYS)):
        raise UnreadableFileError(f"it has no `value` among {list_names(columns)}; name the measured one so")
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


def group_by_key(columns: Sequence[InputColumn]) -> dict[str, list[InputColumn]]:
    """The columns by the key that each stands for."""
    by_key: dict[str, list[InputColumn]] = defaultdict(list)
    for column in columns:
        by_key[_key_by_cells(column)].append(column)

    def promote(key: str, names: Sequence[str], fits: Callable[[InputColumn], bool]) -> None:
        """Move to this key the first column that has one of the names and fits."""
        for name in names:
            for others in by_key.values():
                for column in others:
                    if fold_name(column.name) == name and fits(column):
                        others.remove(column)
                        by_key[key] = [column]
                        return

    def holds_durations(column: InputColumn) -> bool:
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


def filled_entries(by_key: dict[str, list[InputColumn]], count: int) -> list[PlainEntry]:
    """Entries with all that the columns say, except the tests' outcomes."""
    expansion.count(_BYTES_PER_ENTRY * count)
    entries = [PlainEntry("") for _ in range(count)]
    for key, columns in by_key.items():
        if key in ("time", "commit_time"):
            _set_field(entries, key, _read_time_columns(columns))
        elif key in _TYPES and key not in ("passed", "better"):
            _set_field(entries, key, _merge_synonyms([(column, _read_field(column, key)) for column in columns]))
    if directions := _read_directions(by_key):
        _set_field(entries, "better", _merge_synonyms(directions))
    for key, field in _COLLECTED_IN.items():
        if key in by_key:
            _collect(entries, field, by_key[key])
    return entries


def list_names(columns: Sequence[InputColumn]) -> str:
    """The columns' names, for a message."""
    return ", ".join(quoted(column.name) for column in columns[:_MAX_LISTED]) or "its keys"


def _key_by_cells(column: InputColumn) -> str:
    """The key that a column stands for. Some names have two meanings, which the cells tell apart."""
    name = fold_name(column.name)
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
    if name == "profile" and not all(map(_names_files, cells)):
        return PARAMETER  # debug and release
    if name in ("error", "err") and _holds_fractions(column):
        return DETAIL  # the margin of error
    return key_of(column.name)


def _names_files(cell: object) -> bool:
    """Whether the cell is a path or a list, or else is empty."""
    return isinstance(cell, list) or (isinstance(cell, str) and (not cell or _SIGN_OF_A_PATH.search(cell) is not None))


def _holds_fractions(column: InputColumn) -> bool:
    """Whether all its cells are numbers, and some are not whole."""
    return all(map(_is_number, column.filled())) and any(_FRACTION.search(str(cell)) for cell in column.filled())


def _is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return _NUMBER.fullmatch(cell) is not None or cell.lower() in NO_VALUE
    return type(cell) in (int, float)


def _could_be_dates(column: InputColumn) -> bool:
    try:
        read_times(replace(column, cells=column.typed(str | float)))
    except UnreadableFileError:
        return False
    return True


def _is_count(samples: InputColumn, values: InputColumn) -> bool:
    """Whether `samples` holds one whole number a row beside a value, and so counts the samples."""
    pairs = [pair for pair in zip(samples.cells, values.cells, strict=True) if pair[0] is not None]
    is_whole = all(type(cell) is int or (type(cell) is str and cell.isdigit()) for cell, _ in pairs)
    return is_whole and any(value is not None for _, value in pairs)


def _read_field(column: InputColumn, key: str) -> list[Any]:
    """The column's cells, as the type that an entry has under this key."""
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
        case "commit_subject":
            return [cell and subject_of(cell) for cell in column.typed(str)]
        case "tree_repeat":
            return _repeats(column)
    return column.typed(_TYPES[key])


def _repeats(column: InputColumn) -> list[int | None]:
    numbers = column.numbers()
    for row, number in enumerate(numbers):
        if number is not None and not (type(number) is float and number.is_integer() and 0 <= number <= _MAX_REPEAT):
            raise column.fault(row, "is not a whole number")
    return [None if number is None else int(number) for number in numbers]


def _set_field(entries: list[PlainEntry], field: str, values: list[Any]) -> None:
    for entry, value in zip(entries, values, strict=True):
        setattr(entry, field, value)


def _merge_synonyms(
    readings: Sequence[tuple[InputColumn, list[Any]]], same: Callable[[Any, Any], bool] | None = None
) -> list[Any]:
    """For each row, the value that these columns of one meaning give. A row in which they disagree refuses the file.

    `same` may accept two values that differ, and the first of them is then kept.
    """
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


def _read_time_columns(columns: Sequence[InputColumn]) -> list[Any]:
    """Each row's time. A column of days and one of times of day are read together."""
    columns = [replace(column, cells=column.typed(str | float)) for column in columns]
    clocks = [column for column in columns if any(column.filled()) and all(map(is_clock, column.filled()))]
    dated = [column for column in columns if column not in clocks]
    if not dated or len(clocks) > 1:
        return _merge_synonyms([(column, read_times(column)) for column in columns])
    # A timestamp says more than the `date` beside it, so it comes first.
    dated.sort(key=lambda column: fold_name(column.name).endswith(("date", "day")))
    times = _merge_synonyms([(column, read_times(column)) for column in dated], _is_same_time)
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
    first = read_time(exact, None)
    second = read_time(other, None)
    is_day = second.time() == time.min and first.time() != time.min
    return first == second or (is_day and _DAY_IN_ANY_ZONE[0] <= first - second < _DAY_IN_ANY_ZONE[1])


def _read_directions(by_key: dict[str, list[InputColumn]]) -> list[tuple[InputColumn, list[Any]]]:
    """Each column that says which way is better, with `higher`, `lower` or None for each row."""
    readings = [(column, column.typed(str)) for column in by_key.get("better", ())]
    for key, if_true, if_false in (("higher_is_better", "higher", "lower"), ("lower_is_better", "lower", "higher")):
        for column in by_key.get(key, ()):
            truths = [truth_of(cell) for cell in column.cells]
            for row, cell in enumerate(column.cells):
                if cell is not None and truths[row] is None:
                    raise column.fault(row, "is neither true nor false; write one of them")
            directions = {True: if_true, False: if_false, None: None}
            readings.append((column, [directions[truth] for truth in truths]))
    return readings


def _collect(entries: list[PlainEntry], field: str, columns: Sequence[InputColumn]) -> None:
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
            if value is None:
                continue
            first = pairs.setdefault(name, value)
            if first is not value and str(first) != str(value):
                raise column.fault(row, f"disagrees with the row's other {quoted(name)}; keep one")
        setattr(entry, field, pairs or None)


def _without_zero_fractions(cells: list[Any]) -> list[Any]:
    """The cells with 8.0 as 8. pandas writes that if the column has a gap, and it must not make another test."""
    distinct = {cell for cell in cells if type(cell) in (str, float)}
    whole = {cell: text[:-2] for cell in distinct if WHOLE_NUMBER.fullmatch(text := str(cell))}
    return [whole.get(cell, cell) if type(cell) in (str, float) else cell for cell in cells] if whole else cells


def _apply_outcomes(entries: list[PlainEntry], by_key: dict[str, list[InputColumn]]) -> list[Any]:
    """Mark the entries that failed, and return each row's outcome."""
    readings = [(column, read_outcomes(column, key)) for key in plain_outcomes.KEYS for column in by_key.get(key, ())]
    if not readings:
        return [None] * len(entries)
    # A test that was skipped has not passed, and may say why as an error.
    outcomes = _merge_synonyms(readings, lambda one, other: "skipped" in (one, other))
    for column, own in readings:
        for row, outcome in enumerate(own):
            if outcome == "skipped":
                outcomes[row] = outcome
            elif outcome == "failed":
                entries[row].passed = False
                entries[row].message = entries[row].message or _failure_message(column, row)
    return outcomes


def _failure_message(column: InputColumn, row: int) -> str | None:
    """What a failure's cell says beyond that it failed, such as `timeout`."""
    cell = column.cells[row]
    if key_of(column.name) == "exit_code":
        return f"Exit status {cell}"
    return None if truth_of(cell) is not None or fold_name(str(cell)) in ("fail", "failed") else str(cell)
