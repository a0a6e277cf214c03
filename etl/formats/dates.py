"""A table's column of times, as people and spreadsheets spell them. The whole column has one order of day and month."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from etl.formats.delimited import Table
from models.times import parse_time

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_CLOCK = re.compile(
    r"(?:t|\bat )?(?<![0-9])([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})([.,][0-9]+)?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*([+-][0-9]{2}(?::?[0-9]{2})?)?"
)
_PARTS = re.compile(r"([0-9]+)(?:st|nd|rd|th)?|([^\W\d_]+)")
_NUMBER = re.compile(r"[0-9]{5}(?:[.,][0-9]+)?|[0-9]{9,10}(?:[.,][0-9]+)?|[0-9]{13}")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_LONGEST = 64
_CURE = "write it as 2026-03-26 or 2026-03-26T22:41:07Z"


def read_times(table: Table, name: str) -> list[str | None]:
    """RFC 3339 for each cell that is filled."""
    cells = table.columns[name]
    readings = {cell: _readings(cell) for cell in dict.fromkeys(cells) if cell}
    for cell, both in readings.items():
        if not any(both):
            raise table.fault(name, cells.index(cell), f"is not a date; {_CURE}")
    orders = [order for order in (0, 1) if all(both[order] for both in readings.values())]
    if len(orders) != 1:
        for cell, (day_first, month_first) in readings.items():
            if day_first != month_first:
                cause = "is ambiguous: the column does not show whether the day or the month comes first"
                raise table.fault(name, cells.index(cell), f"{cause}; {_CURE}")
    return [readings[cell][orders[0]] if cell else None for cell in cells]


def _readings(cell: str) -> tuple[str | None, str | None]:
    """With the day first, and with the month first."""
    with suppress(ValueError):
        time = parse_time(cell).isoformat()
        return time, time
    if _NUMBER.fullmatch(cell):
        time = _counted(float(cell.replace(",", "."))).isoformat()
        return time, time
    return _spelled(cell.lower(), day_first=True), _spelled(cell.lower(), day_first=False)


def _counted(number: float) -> datetime:
    """A spreadsheet's days, or seconds or milliseconds since 1970: their sizes do not overlap."""
    if number < 1e5:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
    return datetime.fromtimestamp(number if number < 1e10 else number / 1000, UTC)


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
    numbers, words = [number for number, _ in parts if number], [word for _, word in parts if word]
    if words:
        (word,), (first, last) = words, numbers
        (month,) = [str(number) for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(word)]
        return (first, month, last) if len(first) == 4 else (last, month, first)
    if len(numbers) == 1 and len(digits := numbers[0]) == 8:
        return digits[:4], digits[4:6], digits[6:]
    first, middle, last = numbers
    if len(first) == 4:
        return first, middle, last
    # Nobody who writes dates with points puts the month first.
    return (last, middle, first) if day_first or "." in text else (last, first, middle)
