"""What the readers of archives share. An *archive* is another tool's own store of past results, commit by commit."""

from datetime import datetime

from benchlake.etl.formats.shapes import read_time
from benchlake.models.history.archive_runs import first_build
from benchlake.models.records import Result


def read_milliseconds(time: float) -> datetime:
    """The time that JavaScript counts as so many milliseconds since 1970."""
    return read_time(time / 1000, None)


def mark_archived(result: Result, job: str | None, testbed: str, commit: str) -> None:
    """Say where an archive's result belongs. Set its pull request first, if it has one."""
    result.is_archived = True
    result.job = job
    result.testbed = testbed
    result.commit = commit
    result.build = first_build(result)
