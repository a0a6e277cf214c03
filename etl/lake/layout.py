"""Where the files of runs and packs are."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from benchlake.models.errors import UnreadableFileError

# File systems allow 255 bytes a name, and `job=` or `.parquet` takes some of them.
MAX_ESCAPED_NAME = 240
PACKS_FOLDER = "packs"
"""Has the packs' indexes, the amendments of their runs, and packs that are not in their tables yet."""
AMENDMENTS_FOLDER = "amended"
# An escaped name has no `@`, so these cannot be taken for each other.
_RUN_FILE = re.compile(r"[a-z]+/job=([^/]+)/([^/@]+)\.parquet")
_PACK_FILE = re.compile(r"[a-z]+/job=([^/]+)/pack@(\d+-[0-9a-f]+)\.(?:parquet|json)")
_AMENDMENT = re.compile(rf"{PACKS_FOLDER}/job=([^/]+)/{AMENDMENTS_FOLDER}/([^/@]+)@(\d+)\.parquet")
_JOB_FOLDER = re.compile(r"[a-z]+/job=([^/]+)/")


class RunId(NamedTuple):
    """What names a run: one build of one job."""

    job: str
    build: str

    def __str__(self) -> str:
        return f"{self.job}/{self.build}"


class PackId(NamedTuple):
    """What names a pack. A job's later packs have greater names."""

    job: str
    name: str

    def key(self, table: str) -> str:
        """The key of the pack's file in a table."""
        return f"{job_folder(table, self.job)}/pack@{self.name}.parquet"

    @property
    def staged_key(self) -> str:
        """Where its results wait until the files that it replaces have left the tables."""
        return self.key(PACKS_FOLDER)

    @property
    def index_key(self) -> str:
        return f"{job_folder(PACKS_FOLDER, self.job)}/pack@{self.name}.json"


def run_key(table: str, run: RunId) -> str:
    """The key of a run's file in a table. Raises UnreadableFileError if the run's names cannot be stored."""
    return f"{job_folder(table, run.job)}/{_escape(run.build)}.parquet"


def amendment_key(run: RunId, number: int) -> str:
    """The key of a packed run's results after their change of this number, from 1."""
    return f"{job_folder(PACKS_FOLDER, run.job)}/{AMENDMENTS_FOLDER}/{_escape(run.build)}@{number}.parquet"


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


def pack_of(key: str) -> PackId | None:
    """The pack whose file or index has this key, or None if it is no pack's."""
    match = _PACK_FILE.fullmatch(key)
    return PackId(unquote(match[1]), match[2]) if match else None


def amendment_of(key: str) -> tuple[RunId, int] | None:
    """The reverse of `amendment_key`; None for any other key."""
    match = _AMENDMENT.fullmatch(key)
    return (RunId(unquote(match[1]), unquote(match[2])), int(match[3])) if match else None


def job_of(key: str) -> str | None:
    """The job in whose folder a file lies, if it does."""
    match = _JOB_FOLDER.match(key)
    return unquote(match[1]) if match else None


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
