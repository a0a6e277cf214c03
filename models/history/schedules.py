"""When a job's next run is due, judged by when it ran before."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from benchlake.models.csit.jobs import SCHEDULED_GAPS

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
# The median of three gaps is the first that one odd gap cannot spoil.
FEWEST_GAPS = 3
# Only the latest gaps count, so that a new schedule takes over: a month's for a daily job.
MOST_GAPS = 30
# The median over five weeks is right even if two of them had a holiday or an outage.
WEEKS_COMPARED = 5
# A job is on a schedule if this share of its gaps is this near to a whole number of periods.
REGULAR_SHARE = 0.7
NEAR = 0.15
_SHORTEST_GAP = timedelta(minutes=1)  # for a job whose name gives no schedule
_SATURDAY = 5
_FRIDAY_TO_MONDAY_DAYS = 3
_WORKDAYS = 5


class Rhythm(NamedTuple):
    """A job's schedule, as its runs show it."""

    name: str
    """Such as "daily", "weekdays" or "every 2 days"."""
    next_start: datetime
    grace: timedelta
    """How long after `next_start` the job counts as late."""


def rhythm_of(starts: Sequence[datetime], kind: str | None) -> Rhythm | None:
    """The schedule of a job, or None if it runs on demand.

    `starts` are in order. `kind` is what the job's name says, such as "daily".
    """
    named_gap = SCHEDULED_GAPS.get(kind or "")
    # A run that soon follows another is a second try, and no part of the schedule.
    shortest = named_gap / 2 if named_gap else _SHORTEST_GAP
    gaps = [later - earlier for earlier, later in pairwise(starts) if later - earlier >= shortest][-MOST_GAPS:]
    usual_gap = median_high(gaps) if len(gaps) >= FEWEST_GAPS else named_gap
    if not starts or usual_gap is None or not (named_gap or _is_regular(gaps, usual_gap)):
        return None
    grace = min(max(usual_gap / 4, HOUR), DAY)
    return Rhythm(_schedule_name(gaps, usual_gap), _next_start(starts, usual_gap), grace)


def _is_regular(gaps: Sequence[timedelta], usual: timedelta) -> bool:
    """True if most gaps are near a whole number of usual gaps, or of days."""

    def fits(gap: timedelta, period: timedelta) -> bool:
        return abs(gap / period - max(1, round(gap / period))) <= NEAR

    return any(sum(fits(gap, period) for gap in gaps) >= REGULAR_SHARE * len(gaps) for period in (usual, DAY))


def _next_start(starts: Sequence[datetime], gap: timedelta) -> datetime:
    """When the next run is due: after the wait that followed the same moment of earlier weeks.

    That allows for weekends in any time zone.
    """
    last = starts[-1]
    if gap > WEEK + DAY:
        return last + gap
    jitter = min(gap, DAY) / 2
    moments = [last - WEEK * weeks for weeks in range(1, WEEKS_COMPARED + 1)]
    waits = [starts[bisect_right(starts, then + jitter)] - then for then in moments if then + jitter >= starts[0]]
    if waits:
        return last + median_high(waits)
    following = last + gap
    # In its first week, nothing says yet that the job works at weekends, so it is next due on Monday.
    may_skip_weekends = gap < WEEK - DAY and all(start.weekday() < _SATURDAY for start in starts)
    if may_skip_weekends and following.weekday() >= _SATURDAY:
        following += WEEK - DAY * following.weekday()
    return following


def _schedule_name(gaps: Sequence[timedelta], usual: timedelta) -> str:
    if usual < DAY * (1 - NEAR):
        return "hourly" if abs(usual / HOUR - 1) <= NEAR else "several times a day"
    days = round(usual / DAY)
    weekends = sum(round(gap / DAY) == _FRIDAY_TO_MONDAY_DAYS for gap in gaps)
    if days == 1 and weekends and weekends >= len(gaps) // _WORKDAYS - 1:
        return "weekdays"
    return {1: "daily", 7: "weekly"}.get(days, f"every {days} days")
