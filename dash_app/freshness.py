"""How fresh the data is: when the lake was last fed, whether an ingest is overdue, and whether it can be read."""

import threading
import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from dash import html

from benchlake.dash_app.kit import Child, el, notice, time_text
from benchlake.etl.ingest import history
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.errors import BenchlakeError
from benchlake.models.history.schedules import rhythm_of

# The schedule is inferred from this many of the newest ingests: two months of nightly ones.
INGESTS_COMPARED = 60
# Ages are shown in minutes at the finest, so reading the history more often would gain nothing.
LOOK_INTERVAL_SECONDS = 10.0
# How long a page waits for that read, before it shows what was read earlier.
LOOK_WAIT_SECONDS = 1.0


class LastIngest(NamedTuple):
    end: datetime
    status: history.IngestStatus
    due: datetime | None
    """When the next should have ended. None if ingests follow no schedule."""

    def is_overdue(self, now: datetime) -> bool:
        return self.due is not None and now > self.due


def age_text(age: timedelta) -> str:
    """Such as `5 min`, `30 h` or `3 d`. Days start at two, because `1 d` could be anything up to 47 hours."""
    if age >= timedelta(days=2):
        return f"{age.days} d"
    if age >= timedelta(hours=1):
        return f"{age // timedelta(hours=1)} h"
    return f"{max(1, age // timedelta(minutes=1))} min"


def outage_notice(snapshot: Snapshot, cause: str | None) -> Child:
    """A notice that the lake cannot be read now and what is shown instead, or None if there is no `cause`."""
    if not cause:
        return None
    made = snapshot.created
    now = datetime.now(UTC)
    shown = f"the snapshot of {time_text(made)}, {age_text(now - made)} old" if made else "what was last read"
    return notice(el(html.B, "The lake cannot be reached. "), f"This is {shown}. ", cause, cls="warn outage")


class IngestWatch:
    """The lake's last ingest, for a long-running reader. While the lake is out of reach it keeps what it last read."""

    def __init__(self, lake: LakeStore, interval: float = LOOK_INTERVAL_SECONDS) -> None:
        self._lake = lake
        self._interval = interval
        self._newest: list[history.IngestReport] = []
        self._last: LastIngest | None = None
        self._next_look = 0.0
        self._failed = False
        self._looking = threading.Lock()

    def last(self) -> LastIngest | None:
        """The last ingest, or None if none is known. When a look at the lake is due, a thread takes it."""
        if time.monotonic() >= self._next_look and self._looking.acquire(blocking=False):
            looker = threading.Thread(target=self._look, daemon=True)
            looker.start()
            # Without this wait, the first view after a quiet night would call the cron job dead.
            looker.join(0 if self._failed else LOOK_WAIT_SECONDS)
        return self._last

    def _look(self) -> None:
        try:
            if (newest := history.recent(self._lake, 1)) != self._newest:
                self._last = _last_ingest_of(history.recent(self._lake, INGESTS_COMPARED))
                self._newest = newest
            self._failed = False
        except BenchlakeError:
            self._failed = True
        finally:
            self._next_look = time.monotonic() + self._interval
            self._looking.release()


def _last_ingest_of(reports: list[history.IngestReport]) -> LastIngest | None:
    """The newest of these ingests, which come newest first. The next is given as long as the longest of them took."""
    if not reports:
        return None
    rhythm = rhythm_of(sorted(report.start_time for report in reports), None)
    longest = timedelta(seconds=max(report.seconds for report in reports))
    due = rhythm.next_start + longest + rhythm.grace if rhythm else None
    newest = reports[0]
    return LastIngest(newest.start_time + timedelta(seconds=newest.seconds), newest.status, due)
