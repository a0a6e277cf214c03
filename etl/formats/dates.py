"""A table's column of times, as people and spreadsheets spell them. The whole column has one order of day and month."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from benchlake.etl.formats.columns import InputColumn
from benchlake.etl.formats.shapes import read_time
from benchlake.models.errors import UnreadableFileError
from benchlake.models.times import parse_time

WrittenTime = str | float
"""A time as the plain format has it: RFC 3339, a day, or seconds since 1970."""

# The groups are the arguments of `parse_clock`. They omit the zone's name, as dateutil takes GMT+01 for UTC-01.
_CLOCK = re.compile(
    r"(?:t|\bat )?(?<![0-9])([0-9]{1,2}:[0-9]{2})(?::([0-9]{2})([.,][0-9]+)?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*([+-][0-9]{2}(?::?[0-9]{2})?)?"
)
# A spreadsheet's days, or seconds or milliseconds since 1970.
_COUNT = re.compile(r"[0-9]{5}(?:[.,][0-9]+)?|[0-9]{9,10}(?:[.,][0-9]+)?|[0-9]{13}")
ANY_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+(?:e[+-]?[0-9]+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
# A number that would be an earlier date is far more likely a duration.
_EARLIEST_COUNTED = datetime(2000, 1, 1, tzinfo=UTC)
# The three counts do not overlap: days reach the first of these in 2173, and seconds the second in 2286.
_LEAST_SECONDS = 1e5
_LEAST_MILLISECONDS = 1e10
DAY_SECONDS = 86400
# Longer than any date in words, with its weekday, time and zone.
_MAX_DATE_LENGTH = 64
_CURE = "write it as 2026-03-26 or 2026-03-26T22:41:07Z"
_CURE_FOR_DURATION = f"name a measured time `value`, with a `unit`; for a date, {_CURE}"


class _DateReadings(NamedTuple):
    """What a cell means in each order of day and month; None where it is no date in that order."""

    day_first: WrittenTime | None
    month_first: WrittenTime | None


_NO_DATE = _DateReadings(None, None)


def read_times(column: InputColumn) -> list[WrittenTime | None]:
    """RFC 3339 for each cell that is filled. What JSON already spells as the plain format does stays as it is.

    Refuses a cell that is no date, and a column that does not show whether the day or the month comes first.
    """
    cells = column.cells
    readings = {}
    for cell in dict.fromkeys(cells):
        if cell is not None:
            readings[cell] = _read_text(cell) if column.is_text else _read_json_value(cell)
            if not any(readings[cell]):
                cure = _CURE_FOR_DURATION if ANY_NUMBER.fullmatch(str(cell)) or is_clock(cell) else _CURE
                raise column.fault(cells.index(cell), f"cannot be read: it is not a date; {cure}")
    fits_day_first = all(each.day_first for each in readings.values())
    fits_month_first = all(each.month_first for each in readings.values())
    if fits_day_first == fits_month_first:
        for cell, each in readings.items():
            if each.day_first != each.month_first:
                cause = "is ambiguous: the column does not show whether the day or the month comes first"
                raise column.fault(cells.index(cell), f"{cause}; {_CURE}")
    stamps = {cell: each.day_first if fits_day_first else each.month_first for cell, each in readings.items()}
    return [stamps.get(cell) for cell in cells]


def is_clock(cell: object) -> bool:
    """Whether the cell is a time of day without a date."""
    return isinstance(cell, str) and len(cell) <= _MAX_DATE_LENGTH and _CLOCK.fullmatch(cell.lower()) is not None


def with_clock(day: WrittenTime, clock: str) -> str | None:
    """A day that `read_times` gave, at this time of day. None if either is something else."""
    start = read_time(day, None)
    return _read_spelled(f"{start:%Y-%m-%d} {clock}", day_first=True) if start.time() == time.min else None


def _read_json_value(cell: WrittenTime) -> _DateReadings:
    if isinstance(cell, str):
        with suppress(UnreadableFileError):
            read_time(cell, None)
            return _DateReadings(cell, cell)
        return _read_text(cell)
    if cell >= _LEAST_MILLISECONDS:
        return _read_text(f"{cell:.0f}")
    # A simulated history may count whole days from 1970, which a duration hardly ever is.
    is_time = cell > 0 and (cell >= _EARLIEST_COUNTED.timestamp() or cell % DAY_SECONDS == 0)
    return _DateReadings(cell, cell) if is_time else _NO_DATE


def _read_text(cell: str) -> _DateReadings:
    with suppress(ValueError):
        exact = parse_time(cell).isoformat()
        return _DateReadings(exact, exact)
    if _COUNT.fullmatch(cell):
        counted = _time_of_count(float(cell.replace(",", ".")))
        return _DateReadings(counted.isoformat(), counted.isoformat()) if counted >= _EARLIEST_COUNTED else _NO_DATE
    return _DateReadings(_read_spelled(cell, day_first=True), _read_spelled(cell, day_first=False))


def _time_of_count(number: float) -> datetime:
    """The time that a spreadsheet's days, or seconds or milliseconds since 1970, stand for."""
    if number < _LEAST_SECONDS:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * DAY_SECONDS))
    return datetime.fromtimestamp(number if number < _LEAST_MILLISECONDS else number / 1000, UTC)


def _read_spelled(text: str, *, day_first: bool) -> str | None:
    """RFC 3339 for a date as people write it, perhaps with a time of day; or None."""
    # Most files have no such date, and need not wait for dateutil's import.
    from benchlake.etl.formats.spelled_dates import parse_clock, parse_day

    if len(text) > _MAX_DATE_LENGTH:
        return None
    text = text.lower()
    clock = _CLOCK.search(text)
    day = parse_day(_CLOCK.sub(" ", text, count=1), day_first=day_first)
    since_midnight = parse_clock(*clock.groups("")) if clock else timedelta()
    if day is None or since_midnight is None:
        return None
    try:
        return (day + since_midnight).isoformat()
    except OverflowError:  # past the end of the year 9999
        return None
