"""Dates as people spell them, such as `Thu, 26 Mar 2026 2:05 PM`, read by dateutil.

dateutil fills in missing parts, drops zones that it does not know, and swaps day and month to make a date fit. Each
would put a result at the wrong time. So it gets only a whole date or a whole time of day, and its answer is checked.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from dateutil import parser  # type: ignore[import-untyped, unused-ignore]

_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_NUMBER_OR_WORD = re.compile(r"([0-9]+)(?:st|nd|rd|th)?|([^\W\d_]+)")
_COMPACT_DATE = re.compile(r"([0-9]{4})([0-9]{2})([0-9]{2})")
# dateutil would take +01:75 as well.
_OFFSET = re.compile(r"[+-][0-9]{2}(?::?[0-5][0-9])?")
_MIDNIGHT = datetime(2000, 1, 1, tzinfo=UTC)
# No result is older than 1970, so two digits from 70 up are years of that century.
_FIRST_YEAR = 1970
# dateutil is slow, and a column repeats its days and its times of day. This holds years of days, in both orders.
_CACHED_TEXTS = 8192


class _English(parser.parserinfo):  # type: ignore[misc, unused-ignore]
    """dateutil's words, with months cut to any length, and with short years that do not depend on today's date."""

    def hms(self, name: str) -> None:
        """No word is a unit of time, or `26 s 2026` would have 26 seconds."""

    def month(self, name: str) -> int | None:
        names = enumerate((spellings[-1].lower() for spellings in self.MONTHS), start=1)
        numbers = [number for number, full_name in names if full_name.startswith(name)]
        return numbers[0] if len(numbers) == 1 else None

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified else _FIRST_YEAR + (year - _FIRST_YEAR) % 100


_PARSER = parser.parser(_English())


@lru_cache(maxsize=_CACHED_TEXTS)
def parse_day(text: str, *, day_first: bool) -> datetime | None:
    """The day's midnight in UTC, or None unless the text, in lower case, is a whole date in this order.

    `day_first` matters only for a date like 01/02/2026.
    """
    text = _WEEKDAY.sub("", text)
    fields = _NUMBER_OR_WORD.findall(text)
    numbers = [number for number, _ in fields if number]
    words = [word for _, word in fields if word]
    if len(fields) == 1 and numbers and (compact := _COMPACT_DATE.fullmatch(numbers[0])):
        numbers = list(compact.groups())
    if len(numbers) + len(words) != len("ymd") or len(words) > 1:
        return None
    # Nobody who writes dates with points puts the month first.
    order = "ymd" if len(numbers[0]) == len("yyyy") else "dmy" if day_first or words or "." in text else "mdy"
    tidied = " ".join([numbers[0], *words, *numbers[1:]])
    try:
        day: datetime = _PARSER.parse(tidied, default=_MIDNIGHT, dayfirst=order == "dmy", yearfirst=order == "ymd")
    except (ValueError, OverflowError):
        return None
    if words and _PARSER.info.month(words[0]) is None:
        return None  # a word that dateutil passes over, or takes for something else
    return day if _has_numbers(day, numbers, order.replace("m", "") if words else order) else None


def _has_numbers(day: datetime, numbers: Sequence[str], order: str) -> bool:
    """True if the numbers are the day's year, month and day in this order, such as `dmy`."""
    is_short_year = len(numbers[order.index("y")]) <= len("yy")
    parts = {"y": day.year % 100 if is_short_year else day.year, "m": day.month, "d": day.day}
    return [parts[letter] for letter in order] == list(map(int, numbers))


@lru_cache(maxsize=_CACHED_TEXTS)
def parse_clock(minute: str, second: str, fraction: str, half: str, offset: str) -> timedelta | None:
    """The time since midnight in UTC, or None if there is no such time. No offset means UTC.

    For `2:05:30.5 PM +01:00` the arguments are `2:05`, `30`, `.5`, `p` and `+01:00`. All but the first may be empty.
    """
    if offset and not _OFFSET.fullmatch(offset):
        return None
    # As in POSIX time, a leap second counts as the second that follows it. dateutil refuses one.
    is_leap = second == "60"
    text = f"{minute}:{'59' if is_leap else second or '00'}{fraction} {half} {offset}"
    try:
        # Without `tzinfos`, a machine whose zone is merely called UTC would apply its own offset.
        time: datetime = _PARSER.parse(text, default=_MIDNIGHT, tzinfos=lambda _name, seconds: seconds or 0)
        return time - _MIDNIGHT + timedelta(seconds=is_leap)
    except ValueError:
        return None
