"""When the lake was last fed, and whether the next ingest is overdue."""

import threading
import time
from datetime import datetime, timedelta
from typing import NamedTuple

from benchlake.etl.ingest import history
from benchlake.etl.lake.lake import Lake
from benchlake.models.errors import BenchlakeError
from benchlake.models.rhythm import rhythm_of

INGESTS_COMPARED = 60
_AGE_UNITS = ((timedelta(days=2), timedelta(days=1), "d"), (timedelta(hours=1), timedelta(hours=1), "h"))


class LastIngest(NamedTuple):
    end: datetime
    status: history.Status
    due: datetime | None
    """When the next should have ended. None if ingests follow no schedule."""

    def is_overdue(self, now: datetime) -> bool:
        return self.due is not None and now > self.due


def age_text(age: timedelta) -> str:
    for least, unit, name in _AGE_UNITS:
        if age >= least:
            return f"{age // unit} {name}"
    return f"{max(1, age // timedelta(minutes=1))} min"


class IngestWatch:
    """The lake's last ingest, for a long-running reader. While the lake is out of reach it keeps what it last read."""

    def __init__(self, lake: Lake, interval: float = 10.0) -> None:
        self._lake = lake
        self._interval = interval
        self._newest: list[history.Report] = []
        self._last: LastIngest | None = None
        self._next_look = 0.0
        self._failed = False
        self._looking = threading.Lock()

    def last(self) -> LastIngest | None:
        if time.monotonic() >= self._next_look and self._looking.acquire(blocking=False):
            looker = threading.Thread(target=self._look, daemon=True)
            looker.start()
            # Without this wait, the first view after a quiet night would call the cron job dead.
            looker.join(0 if self._failed else 1.0)
        return self._last

    def _look(self) -> None:
        try:
            if (newest := history.recent(self._lake, 1)) != self._newest:
                self._last = _judged(history.recent(self._lake, INGESTS_COMPARED))
                self._newest = newest
            self._failed = False
        except BenchlakeError:
            self._failed = True
        finally:
            self._next_look = time.monotonic() + self._interval
            self._looking.release()


def _judged(reports: list[history.Report]) -> LastIngest | None:
    if not reports:
        return None
    rhythm = rhythm_of(sorted(report.start_time for report in reports), None)
    longest = timedelta(seconds=max(report.seconds for report in reports))
    due = rhythm.next_start + longest + rhythm.grace if rhythm else None
    return LastIngest(reports[0].start_time + timedelta(seconds=reports[0].seconds), reports[0].status, due)
