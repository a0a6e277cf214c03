"""A table's column of times, as people and spreadsheets spell them. The whole column has one order of day and month."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

from benchlake.etl.formats.columns import Column
from benchlake.etl.formats.shapes import moment
from benchlake.models.errors import UnreadableFileError
from benchlake.models.times import parse_time

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_CLOCK = re.compile(
    r"(?:t|\bat )?(?<![0-9])([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})([.,][0-9]+)?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*([+-][0-9]{2}(?::?[0-9]{2})?)?"
)
_PARTS = re.compile(r"([0-9]+)(?:st|nd|rd|th)?|([^\W\d_]+)")
_NUMBER = re.compile(r"[0-9]{5}(?:[.,][0-9]+)?|[0-9]{9,10}(?:[.,][0-9]+)?|[0-9]{13}")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_ANY_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+(?:e[+-]?[0-9]+)?")
# A number that would be an earlier date is far more likely a duration.
_EARLIEST_COUNTED = datetime(2000, 1, 1, tzinfo=UTC)
_LEAST_MILLISECONDS = 1e10
_DAY_SECONDS = 86400
_LONGEST = 64
_CURE = "write it as 2026-03-26 or 2026-03-26T22:41:07Z"
_CURE_FOR_DURATION = f"name a measured time `value`, with a `unit`; for a date, {_CURE}"


def read_times(column: Column) -> list[str | float | None]:
    """RFC 3339 for each cell that is filled. What JSON already spells as the plain format does stays as it is."""
    cells = column.cells
    readings = {}
    for cell in dict.fromkeys(cells):
        if cell is not None:
            readings[cell] = _readings(cell) if column.is_text else _json_readings(cell)
            if not any(readings[cell]):
                cure = _CURE_FOR_DURATION if _ANY_NUMBER.fullmatch(str(cell)) or is_clock(cell) else _CURE
                raise column.fault(cells.index(cell), f"cannot be read: it is not a date; {cure}")
    orders = [order for order in (0, 1) if all(both[order] for both in readings.values())]
    if len(orders) != 1:
        for cell, (day_first, month_first) in readings.items():
            if day_first != month_first:
                cause = "is ambiguous: the column does not show whether the day or the month comes first"
                raise column.fault(cells.index(cell), f"{cause}; {_CURE}")
    return [None if cell is None else readings[cell][orders[0]] for cell in cells]


def is_clock(cell: object) -> bool:
    """Whether the cell is a time of day without a date."""
    return isinstance(cell, str) and len(cell) <= _LONGEST and _CLOCK.fullmatch(cell.lower()) is not None


def with_clock(day: str | float, clock: str) -> str | None:
    """A day that `read_times` gave, at this time of day. None if either is something else."""
    start = moment(day, None)
    return _spelled(f"{start:%Y-%m-%d} {clock.lower()}", day_first=True) if start.time() == time.min else None


def _json_readings(cell: str | float) -> tuple[str | float | None, str | float | None]:
    if isinstance(cell, str):
        with suppress(UnreadableFileError):
            moment(cell, None)
            return cell, cell
        return _readings(cell)
    # A simulated history may count whole days from 1970, which a duration hardly ever is.
    if 0 < cell < _LEAST_MILLISECONDS and (cell >= _EARLIEST_COUNTED.timestamp() or cell % _DAY_SECONDS == 0):
        return cell, cell
    return _readings(f"{cell:.0f}") if cell >= _LEAST_MILLISECONDS else (None, None)


def _readings(cell: str) -> tuple[str | None, str | None]:
    """With the day first, and with the month first."""
    with suppress(ValueError):
        exact = parse_time(cell).isoformat()
        return exact, exact
    if _NUMBER.fullmatch(cell):
        counted = _counted(float(cell.replace(",", ".")))
        return (counted.isoformat(), counted.isoformat()) if counted >= _EARLIEST_COUNTED else (None, None)
    return _spelled(cell.lower(), day_first=True), _spelled(cell.lower(), day_first=False)


def _counted(number: float) -> datetime:
    """A spreadsheet's days, or seconds or milliseconds since 1970: their sizes do not overlap."""
    if number < 1e5:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * _DAY_SECONDS))
    return datetime.fromtimestamp(number if number < _LEAST_MILLISECONDS else number / 1000, UTC)


def _spelled(text: str, day_first: bool) -> str | None:
    if len(text) > _LONGEST:
        return None
    clock = _CLOCK.search(text)
    hour, minute, second, fraction, half, zone = clock.groups("") if clock else ("0", "00", "", "", "", "")
    if half and int(hour) > 12:
        return None
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    try:
        year, month, day = _date(_WEEKDAY.sub("", _CLOCK.sub(" ", text, count=1)), day_first)
        century = 0 if len(year) > 2 else 2000 if int(year) < 70 else 1900
        date = f"{century + int(year):04}-{int(month):02}-{int(day):02}"
        return parse_time(f"{date}T{hours:02}:{minute}:{second or '00'}{fraction.replace(',', '.')}{zone}").isoformat()
    except ValueError:
        return None


def _date(text: str, day_first: bool) -> tuple[str, str, str]:
    """Year, month and day, or a ValueError."""
    parts = _PARTS.findall(text)
    numbers = [number for number, _ in parts if number]
    words = [word for _, word in parts if word]
    if words:
        (word,) = words
        (first, last) = numbers
        (month,) = [str(number) for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(word)]
        return (first, month, last) if len(first) == 4 else (last, month, first)
    if len(numbers) == 1 and len(digits := numbers[0]) == 8:
        return digits[:4], digits[4:6], digits[6:]
    first, middle, last = numbers
    if len(first) == 4:
        return first, middle, last
    # Nobody who writes dates with points puts the month first.
    return (last, middle, first) if day_first or "." in text else (last, first, middle)
