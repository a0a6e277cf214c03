"""How pages write times, percentages and counts."""

from datetime import datetime

FROM_ZERO = "from 0"


def time_text(time: datetime) -> str:
    """A UTC time to the minute, such as `2026-01-31 12:00 UTC`."""
    return f"{time:%Y-%m-%d %H:%M} UTC"


def percent_text(percent: float | None) -> str:
    """A change with its sign, such as `+1.5%`; a dash for None."""
    return "\N{EN DASH}" if percent is None else f"{percent:+,.1f}%".replace("-", "\N{MINUS SIGN}")


def step_text(percent: float | None) -> str:
    """The size of a step in a trend, or of an alert. Only a step from a level of zero has no percentage."""
    return FROM_ZERO if percent is None else percent_text(percent)


def compared_text(percent: float | None, before: float | None, after: float | None) -> str:
    """The change between two values, of which either may be zero or missing."""
    if percent is None and before == 0 and after is not None:
        return FROM_ZERO if after else percent_text(0)
    return percent_text(percent)


def count_text(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun, such as `1 row` or `1,200 rows`. Give `plural` where an added `s` is wrong."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
