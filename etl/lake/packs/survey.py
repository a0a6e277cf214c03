"""What a job's folders hold, sorted into what counts and what a compaction has left to do."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from benchlake.etl.lake.layout import PACKS_FOLDER, PackId, RunId, amendment_of, job_folder, pack_of, run_of
from benchlake.etl.lake.packs.index import Pack, by_job, packs_in
from benchlake.etl.lake.schemas import PACKED_TABLES
from benchlake.etl.storage import Entry
from benchlake.etl.storage.base import Storage
from benchlake.models.errors import MissingObjectError
from benchlake.models.times import from_microseconds


class OtherCopy(NamedTuple):
    """A version of a packed run that does not count."""

    run: RunId
    revision: str
    place: str | Pack
    """The key of a results file, or a pack."""


class JobSurvey:
    """The files of one job in the packed tables and under `packs/`."""

    def __init__(self, storage: Storage, job: str, in_tables: Iterable[Entry], beside: list[Entry]) -> None:
        """`in_tables` must have been listed first, so that a pack among them has its index in `beside`."""
        self.job = job
        self.packs = packs_in(storage, job, beside)
        self.files = {entry.key: entry for entry in (*in_tables, *beside)}
        self.amended = {run.build: entry for run, entry in self.packs.newest_amendments(beside).items()}
        self.builds: dict[PackId, list[str]] = {}
        """The builds that count of each pack that has any."""
        for build, pack in self.packs.homes.items():
            self.builds.setdefault(pack.id, []).append(build)
        self.live = [pack for pack in self.packs.committed if pack.id in self.builds]
        self.superseded = [pack for pack in self.packs.committed if pack.id not in self.builds]

    def unpacked(self) -> dict[RunId, Entry]:
        """The results files of the runs that are in no pack."""
        return {run: entry for run, entry in self._own_files("results") if run.build not in self.packs.homes}

    def is_outdated(self, pack: Pack) -> bool:
        """True if some of a live pack's runs have been amended, or count in another pack."""
        builds = self.builds[pack.id]
        return len(builds) < len(pack.contents.runs) or not self.amended.keys().isdisjoint(builds)

    def written(self, pack: Pack) -> datetime:
        """When a pack was committed."""
        return from_microseconds(self.files[pack.id.index_key].modified)

    def unpublished(self) -> list[Pack]:
        """The live packs that lack their file in a table."""
        return [pack for pack in self.live if any(pack.id.key(table) not in self.files for table in PACKED_TABLES)]

    def without_index(self) -> list[PackId]:
        """The packs in `results` whose index is missing."""
        return [each for each in self._packs_in("results") if each.index_key not in self.files]

    def other_copies(self) -> Iterator[OtherCopy]:
        """Each version of a packed run that is about to be deleted."""
        for run, entry in self._own_files("results"):
            if run.build in self.packs.homes:
                yield OtherCopy(run, entry.etag, entry.key)
        for run, entry in self._folded_amendments():
            yield OtherCopy(run, entry.etag, entry.key)
        for pack in self.packs.committed:
            for build, place in pack.contents.runs.items():
                if self.packs.homes[build] is not pack:
                    yield OtherCopy(RunId(self.job, build), place.revisions[-1], pack)

    def replaced_rows(self) -> list[str]:
        """The keys of the files in the tables whose rows a live pack has, or has replaced."""
        keys = []
        for table in PACKED_TABLES:
            keys += [entry.key for run, entry in self._own_files(table) if run.build in self.packs.homes]
            keys += [pack.id.key(table) for pack in self.superseded]
        for each in self._packs_in("measurements"):
            if each.index_key not in self.files and each.key("results") not in self.files:
                keys.append(each.key("measurements"))
        return [key for key in keys if key in self.files]

    def leftovers(self) -> list[list[str]]:
        """The keys under `packs/` that are of no use once the live packs are published, in the order of deletion."""
        staged = [pack.id.staged_key for pack in self.packs.packs if pack.contents.state != "proposed"]
        return [
            [key for key in staged if key in self.files],
            [pack.id.index_key for pack in self.superseded],
            [entry.key for _, entry in self._folded_amendments()],
        ]

    def _folded_amendments(self) -> Iterator[tuple[RunId, Entry]]:
        for key, entry in self.files.items():
            if found := amendment_of(key):
                run, number = found
                if number < len(self.packs.revisions_of(run.build)):
                    yield run, entry

    def _own_files(self, table: str) -> Iterator[tuple[RunId, Entry]]:
        prefix = f"{table}/"
        return ((run, each) for key, each in self.files.items() if key.startswith(prefix) and (run := run_of(key)))

    def _packs_in(self, table: str) -> list[PackId]:
        return [each for key in self.files if key.startswith(f"{table}/") and (each := pack_of(key))]


def survey_job(storage: Storage, job: str) -> JobSurvey:
    in_tables = [entry for table in PACKED_TABLES for entry in storage.walk(job_folder(table, job))]
    folder = job_folder(PACKS_FOLDER, job)
    beside = storage.walk(folder)
    while True:
        # A listing takes time, and could miss both a pack and the one that replaces it.
        if (again := storage.walk(folder)) == beside:
            with suppress(MissingObjectError):
                return JobSurvey(storage, job, in_tables, beside)
        beside = again


def survey_lake(storage: Storage) -> list[JobSurvey]:
    """A survey of each job, from one listing of each folder. It shows where work is due, but is too loose to act on."""
    in_tables = by_job(entry for table in PACKED_TABLES for entry in storage.walk(table))
    beside = by_job(storage.walk(PACKS_FOLDER))

    def survey(job: str) -> JobSurvey:
        with suppress(MissingObjectError):
            return JobSurvey(storage, job, in_tables.get(job, []), beside.get(job, []))
        return survey_job(storage, job)

    return list(storage.overlap(survey, sorted(in_tables.keys() | beside.keys()), 4))
