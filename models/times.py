"""Times as files spell them."""

import re
from datetime import UTC, datetime, timedelta

YEARS = range(1970, 2100)
"""When a test can have run. Schedules and charts count on from the newest result, which needs room."""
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
