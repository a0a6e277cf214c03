"""Where a run's files are. The path depends on the job and the build alone."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from benchlake.models.errors import UnreadableFileError

# File systems allow 255 bytes a name, and `job=` or `.parquet` takes some of them.
MAX_ESCAPED_NAME = 240
_RUN_FILE = re.compile(r"[a-z]+/job=([^/]+)/([^/]+)\.parquet")


class RunId(NamedTuple):
    """What names a run: one build of one job."""

    job: str
    build: str

    def __str__(self) -> str:
        return f"{self.job}/{self.build}"


def run_key(table: str, run: RunId) -> str:
    """The key of a run's file in a table. Raises UnreadableFileError if the run's names cannot be stored."""
    return f"{job_folder(table, run.job)}/{_escape(run.build)}.parquet"


def require_storable(run: RunId) -> None:
    """Raise UnreadableFileError if the job or the build is empty, unprintable, or too long for a file's name."""
    _escape(run.job)
    _escape(run.build)


def job_folder(table: str, job: str) -> str:
    return f"{table}/job={_escape(job)}"


def run_of(key: str) -> RunId | None:
    """The run whose file has this key, or None if it is no run's."""
    match = _RUN_FILE.fullmatch(key)
    return RunId(unquote(match[1]), unquote(match[2])) if match else None


@lru_cache(maxsize=1024)  # a run's names are escaped for each of its files
def _escape(name: str) -> str:
    if not name or not name.isprintable():
        raise UnreadableFileError(f"{name!r} cannot name a job or a build; pass --job and --build")
    escaped = quote(name, safe="")
    if escaped[0] in "._":  # Parquet readers skip such files as hidden
        escaped = f"%{ord(escaped[0]):02X}{escaped[1:]}"
    if len(escaped) > MAX_ESCAPED_NAME:
        raise UnreadableFileError(f"a job or build name is over {MAX_ESCAPED_NAME} characters; pass --job and --build")
    return escaped
