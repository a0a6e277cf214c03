"""How pages write times, percentages and counts."""

from datetime import datetime


def time_text(time: datetime) -> str:
    """A UTC time to the minute, such as `2026-01-31 12:00 UTC`."""
    return f"{time:%Y-%m-%d %H:%M} UTC"


def percent_text(percent: float | None) -> str:
    """A change with its sign, such as `+1.5%`. None, which is what a change from zero has, becomes `n/a`."""
    return "n/a" if percent is None else f"{percent:+.1f}%".replace("-", "\N{MINUS SIGN}")


def count_text(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun, such as `1 row` or `1,200 rows`. Give `plural` where an added `s` is wrong."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
