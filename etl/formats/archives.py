"""What the readers of archives share. An *archive* is another tool's own store of past results, commit by commit."""

from collections import Counter
from collections.abc import Sequence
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


def namesake_endings(names: Sequence[object]) -> list[str]:
    """For each name, what tells it from earlier ones that are equal: nothing, then ` #2` and so on."""
    seen = Counter[object]()
    endings = []
    for name in names:
        seen[name] += 1
        endings.append(f" #{seen[name]}" if seen[name] > 1 else "")
    return endings
