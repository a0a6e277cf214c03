"""Times as files spell them."""

import re
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# How far ahead of this machine's clock another's may be.
CLOCK_SKEW = timedelta(minutes=15)
# A time without a zone is read as UTC, but may be a local one, which is up to 14 hours ahead.
ZONE_SKEW = timedelta(hours=14) + CLOCK_SKEW
# About 30 years. A longer duration is a mistake, and adding it to a time could overflow.
LONGEST_SECONDS = 1e9

_RFC_3339 = re.compile(
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:)(\d\d)(\.\d+)?(Z|[+-]\d\d(?::?[0-5]\d)?)?",
    re.ASCII,
)


def parse_time(text: str) -> datetime:
    """An RFC 3339 time, in UTC and cut to microseconds. No zone means UTC. Anything else is a ValueError."""
    if match := _RFC_3339.fullmatch(text.strip().upper()):
        minute, second, fraction, zone = match.groups("")
        leap = second == "60"  # As in POSIX time, it counts as the second that follows it.
        try:
            time = datetime.fromisoformat(f"{minute}{'59' if leap else second}{fraction}{zone or 'Z'}").astimezone(UTC)
            return time + timedelta(seconds=1) if leap else time
        except (ValueError, OverflowError):
            pass
    raise ValueError(f"{text[:40]!r} is not an RFC 3339 time such as 2026-03-26T22:41:07Z")


def has_zone(text: str) -> bool:
    """Whether the text is an RFC 3339 time that states its zone."""
    match = _RFC_3339.fullmatch(text.strip().upper())
    return bool(match and match[4])


def from_microseconds(count: int) -> datetime:
    """The time that is so many microseconds after 1970 began, in UTC."""
    return EPOCH + timedelta(microseconds=count)


def is_in_future(time: datetime, skew: timedelta = ZONE_SKEW) -> bool:
    """True if no clock that is within `skew` of this machine's can show the time yet."""
    return time > datetime.now(UTC) + skew
