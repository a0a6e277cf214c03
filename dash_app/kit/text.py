"""How pages write times and percentages."""

from datetime import datetime


def time_text(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def percent_text(percent: float | None) -> str:
    """A signed change. One that starts from zero has no size."""
    return "n/a" if percent is None else f"{percent:+.1f}%".replace("-", "\N{MINUS SIGN}")


def count_text(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
