"""Which packs a job has, and which of them holds each run."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

import msgspec

from benchlake.etl.lake.layout import (
    PACKS_FOLDER,
    PackId,
    RunId,
    amendment_key,
    amendment_of,
    job_folder,
    job_of,
    pack_of,
)
from benchlake.etl.storage import Entry
from benchlake.etl.storage.base import Storage
from benchlake.models.errors import DamagedLakeError, MissingObjectError

T = TypeVar("T")
# Ten years of a lab have fewer packs, and an index takes a few kilobytes.
_CACHED_INDEXES = 8192


class PackedRun(msgspec.Struct, array_like=True, frozen=True):
    """A run's place in a pack."""

    revisions: tuple[str, ...]
    """The revision that it had when it was first packed, and then that of each amendment."""
    group: int
    """The row group that has its results."""
    offset: int
    rows: int


class PackIndex(msgspec.Struct, frozen=True):
    """What a pack holds. Only a committed pack counts."""

    state: Literal["proposed", "committed", "abandoned"]
    runs: dict[str, PackedRun] = {}
    """By build."""
    size: int = 0
    """The bytes that its runs take in memory."""


class Pack(NamedTuple):
    """A pack, with its index and the ETag of that."""

    id: PackId
    etag: str
    contents: PackIndex


class JobPacks:
    """A job's packs at one moment."""

    def __init__(self, storage: Storage, listing: list[Entry]) -> None:
        """Read the indexes in `listing`. Raises MissingObjectError if one has gone."""
        self.listing = listing
        self.packs = list(storage.overlap(lambda entry: _read_index(storage, entry), listing))
        self.committed = [pack for pack in self.packs if pack.contents.state == "committed"]
        self.proposed = [pack for pack in self.packs if pack.contents.state == "proposed"]
        self.homes: dict[str, Pack] = {}
        """For each build, the pack with its latest version. Of equal ones, that is the newest pack."""
        for pack in self.committed:
            for build, run in pack.contents.runs.items():
                if len(run.revisions) >= len(self.revisions_of(build)):
                    self.homes[build] = pack

    def revisions_of(self, build: str) -> tuple[str, ...]:
        """A run's revisions up to the packed one. There are none if it is in no pack."""
        return self.homes[build].contents.runs[build].revisions if build in self.homes else ()

    def amendments(self, run: RunId, stat: Callable[[str], Entry | None]) -> list[Entry]:
        """The amendments that follow a packed run's version, oldest first."""
        found: list[Entry] = []
        packed = len(self.revisions_of(run.build))
        while entry := stat(amendment_key(run, packed + len(found))):
            found.append(entry)
        return found

    def newest_amendments(self, listing: Iterable[Entry]) -> dict[RunId, Entry]:
        """The last amendment of each packed run that has one among these files."""
        files = {entry.key: entry for entry in listing}
        runs = {found[0] for key in files if (found := amendment_of(key)) and found[0].build in self.homes}
        return {run: chain[-1] for run in runs if (chain := self.amendments(run, files.get))}


# What each job's packs were when this process last listed them, by the lake's URL and the job.
_last_seen: dict[tuple[str, str], JobPacks] = {}


def last_seen_packs(storage: Storage, job: str) -> JobPacks:
    """A job's packs as they were last listed, which may be long ago."""
    return _last_seen.get((storage.url, job)) or _list_packs(storage, job)


def read_with_packs(storage: Storage, job: str, read: Callable[[JobPacks], T]) -> T:
    """Call `read` with the job's packs, and again until they are the same after the call as before it."""
    packs = last_seen_packs(storage, job)
    while True:
        try:
            answer = read(packs)
        except (DamagedLakeError, MissingObjectError):  # a compaction may have deleted the file
            if (current := _list_packs(storage, job)).listing == packs.listing:
                raise
        else:
            if (current := _list_packs(storage, job)).listing == packs.listing:
                return answer
        packs = current


def current_packs(storage: Storage, job: str) -> JobPacks:
    return read_with_packs(storage, job, lambda packs: packs)


def packed_revisions(storage: Storage, folder: str = PACKS_FOLDER) -> dict[RunId, str]:
    """The revision of each packed run, of all jobs or of one job's folder."""
    listing = storage.walk(folder)
    while True:
        revisions = None
        with suppress(MissingObjectError):
            revisions = _revisions_in(storage, listing)
        # A listing takes time, and could miss both a pack and the one that replaces it.
        if (again := storage.walk(folder)) == listing and revisions is not None:
            return revisions
        listing = again


def by_job(listing: Iterable[Entry]) -> dict[str, list[Entry]]:
    """The files of a listing that lie in a job's folder."""
    jobs = defaultdict(list)
    for entry in listing:
        if (job := job_of(entry.key)) is not None:
            jobs[job].append(entry)
    return jobs


def packs_in(storage: Storage, job: str, listing: Iterable[Entry]) -> JobPacks:
    """The packs whose indexes are among a job's files. Raises MissingObjectError if one has gone."""
    indexes = sorted(entry for entry in listing if entry.key.endswith(".json") and pack_of(entry.key))
    packs = _last_seen.get((storage.url, job))
    if packs is None or packs.listing != indexes:
        packs = _last_seen[storage.url, job] = JobPacks(storage, indexes)
    return packs


def _list_packs(storage: Storage, job: str) -> JobPacks:
    while True:
        with suppress(MissingObjectError):
            return packs_in(storage, job, storage.children(job_folder(PACKS_FOLDER, job))[1])


def _revisions_in(storage: Storage, listing: list[Entry]) -> dict[RunId, str]:
    def of_job(files: tuple[str, list[Entry]]) -> dict[RunId, str]:
        job, entries = files
        packs = packs_in(storage, job, entries)
        amended = {run: entry.etag for run, entry in packs.newest_amendments(entries).items()}
        return {RunId(job, build): packs.revisions_of(build)[-1] for build in packs.homes} | amended

    return {run: each for own in storage.overlap(of_job, by_job(listing).items(), 4) for run, each in own.items()}


@lru_cache(maxsize=_CACHED_INDEXES)
def _read_index(storage: Storage, entry: Entry) -> Pack:
    data, etag = storage.read(entry.key)
    pack_id = pack_of(entry.key)
    assert pack_id is not None
    try:
        return Pack(pack_id, etag, msgspec.json.decode(data, type=PackIndex))
    except msgspec.DecodeError as error:
        cure = "delete it, and `benchlake verify` writes it again"
        raise DamagedLakeError(f"{storage.url_of(entry.key)} is damaged; {cure}") from error
