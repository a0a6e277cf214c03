"""Jobs that someone has retired, so that they are no longer reported as late."""

from datetime import UTC, datetime

import msgspec
import polars as pl

from benchlake.etl.lake.journal import Journal
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.records import checked_name, checked_text
from benchlake.models.errors import UsageError


class Retirement(msgspec.Struct, frozen=True):
    """Retires a job or brings it back. A job's last record counts."""

    job: str
    retired: bool
    last_start: datetime | None
    """When the job's last run had started. A later run brings the job back."""
    time: datetime
    author: str
    note: str = ""


RETIREMENTS = Journal("retired_jobs", Retirement)


def set_retired(lake: LakeStore, snapshot: Snapshot, job: str, retired: bool, author: str, note: str = "") -> None:
    """Retire a job, or bring it back."""
    runs = snapshot.runs.filter(pl.col("job") == job)
    if runs.is_empty():
        raise UsageError(f"no job is named {job[:200]!r}; give its whole name")
    record = Retirement(
        job=job,
        retired=retired,
        last_start=runs.select(pl.col("start_time").max()).item(),
        time=datetime.now(UTC),
        author=checked_name("author", author),
        note=checked_text("note", note),
    )
    RETIREMENTS.append(lake, [record])
