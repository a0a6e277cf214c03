"""When a job's next run is due, judged by when it ran before."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
NAMED_GAPS = {"daily": DAY, "weekly": WEEK}
FEWEST_GAPS = 3
MOST_GAPS = 30
WEEKS_COMPARED = 5
# A job is on a schedule if this share of its gaps is this near to a whole number of periods.
REGULAR_SHARE = 0.7
NEAR = 0.15
SATURDAY = 5


class Rhythm(NamedTuple):
    name: str
    next_start: datetime
    grace: timedelta


def rhythm_of(starts: Sequence[datetime], kind: str | None) -> Rhythm | None:
    """None for a job that runs on demand. `starts` are in order, and `kind` is what the job's name says."""
    named = NAMED_GAPS.get(kind or "")
    # A run that soon follows another is a second try, and no part of the schedule.
    shortest = named / 2 if named else timedelta(minutes=1)
    gaps = [later - earlier for earlier, later in pairwise(starts) if later - earlier >= shortest][-MOST_GAPS:]
    gap = median_high(gaps) if len(gaps) >= FEWEST_GAPS else named
    if not starts or gap is None or not (named or _is_regular(gaps, gap)):
        return None
    return Rhythm(_name(gaps, gap), _next_start(starts, gap), min(max(gap / 4, HOUR), DAY))


def _is_regular(gaps: Sequence[timedelta], usual: timedelta) -> bool:
    def fits(gap: timedelta, period: timedelta) -> bool:
        return abs(gap / period - max(1, round(gap / period))) <= NEAR

    return any(sum(fits(gap, period) for gap in gaps) >= REGULAR_SHARE * len(gaps) for period in (usual, DAY))


def _next_start(starts: Sequence[datetime], gap: timedelta) -> datetime:
    """The wait that followed the same moment of earlier weeks, which knows of weekends in any time zone."""
    last = starts[-1]
    jitter = min(gap, DAY) / 2
    if gap > WEEK + DAY:
        return last + gap
    moments = [last - WEEK * weeks for weeks in range(1, WEEKS_COMPARED + 1)]
    waits = [starts[bisect_right(starts, then + jitter)] - then for then in moments if then + jitter >= starts[0]]
    if waits:
        return last + median_high(waits)
    following = last + gap
    if gap < WEEK - DAY and all(start.weekday() < SATURDAY for start in starts):
        # In its first week, nothing says yet that the job works at weekends.
        following += DAY * (7 - following.weekday() if following.weekday() >= SATURDAY else 0)
    return following


def _name(gaps: Sequence[timedelta], usual: timedelta) -> str:
    if usual < DAY * (1 - NEAR):
        return "hourly" if abs(usual / HOUR - 1) <= NEAR else "several times a day"
    days = round(usual / DAY)
    weekends = sum(round(gap / DAY) == 3 for gap in gaps)
    if days == 1 and weekends and weekends >= len(gaps) // 5 - 1:
        return "weekdays"
    return {1: "daily", 7: "weekly"}.get(days, f"every {days} days")
