"""A lake, and how its runs are read."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from typing import NamedTuple, TypeVar

import msgspec
import polars as pl

from benchlake.etl.lake import parquet
from benchlake.etl.lake.layout import PACKS_FOLDER, RunId, job_folder, run_key, run_of
from benchlake.etl.lake.manifest import Manifest, require_known_format
from benchlake.etl.lake.measurements import flat_measurements, source_columns
from benchlake.etl.lake.packs.files import read_packed_manifest, read_packed_results, read_packed_run
from benchlake.etl.lake.packs.index import JobPacks, Pack, packed_revisions, read_with_packs
from benchlake.etl.lake.run_files import StoredRun, absent_run, decode_manifest, decode_run
from benchlake.etl.lake.schemas import FORMAT_VERSION, PACKED_TABLES, RESULTS, TABLES
from benchlake.etl.storage import Stored, open_storage
from benchlake.etl.storage.base import retry_conflicts
from benchlake.models.errors import BenchlakeError, ConflictError, DamagedLakeError, MissingObjectError

__all__ = ["MARKER_KEY", "LakeMarker", "LakeStore", "RunLocation", "SmallRuns", "StoredRun"]

T = TypeVar("T")
MARKER_KEY = "benchlake.json"
# Up to this size, a results file costs more to open than to decode.
SMALL_FILE_BYTES = 32 * 1024


class LakeMarker(msgspec.Struct, omit_defaults=True):
    """The file that makes a place a lake."""

    format: int
    migrating: bool = False
    """True until every file has been brought to that format."""

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=0)


class RunLocation(NamedTuple):
    """Where a run's results are."""

    key: str
    """Its own file, its latest amendment, or its pack's file."""
    revision: str


class SmallRuns(NamedTuple):
    """Several runs of one job. The mappings are by build."""

    revisions: dict[str, str]
    manifests: dict[str, Manifest]
    results: pl.DataFrame


class LakeStore:
    """The files of one lake. Making one reads nothing, and it can be passed to workers."""

    def __init__(self, url: str) -> None:
        self.storage = open_storage(url)
        self.url = self.storage.url

    def marker(self) -> LakeMarker | None:
        """The lake's marker, or None if there is no lake here. Raises NewerLakeError for one from a newer version."""
        if (stored := self.storage.read_optional(MARKER_KEY)) is None:
            return None
        try:
            marker = msgspec.json.decode(stored.data, type=LakeMarker, strict=False)
        except (msgspec.DecodeError, UnicodeError) as error:
            cure = "delete it, and the next ingest writes it again"
            raise DamagedLakeError(f"{self.storage.url_of(MARKER_KEY)} is damaged; {cure}") from error
        require_known_format(marker.format, self.url)
        return marker

    def exists(self) -> bool:
        """True if there is a lake here. Raises NewerLakeError for one from a newer version."""
        return self.marker() is not None

    def require(self) -> None:
        """Raise BenchlakeError unless there is a lake here."""
        if not self.exists():
            raise BenchlakeError(f"{self.url} is not a lake; run `benchlake ingest` first, or name another with --lake")

    def create(self) -> None:
        """Mark this place as a lake, unless it is one already."""
        if not self.exists():
            with suppress(ConflictError):
                self.storage.write(MARKER_KEY, LakeMarker(FORMAT_VERSION).encode(), None)

    def revisions(self, table: str = "results") -> dict[RunId, str]:
        """The ETag of each run's file in a table. A packed run keeps the one that its results file had."""
        return self._revisions(table, PACKS_FOLDER if table in PACKED_TABLES else None)

    def fingerprint(self) -> str:
        """A digest of the listing of results and packs. It changes whenever `revisions` may, and reads no file."""
        entries = (*self.storage.walk("results"), *self.storage.walk(PACKS_FOLDER))
        listing = "\0".join(f"{entry.key}\0{entry.etag}" for entry in entries)
        return blake2b(listing.encode(errors="surrogateescape"), digest_size=16).hexdigest()

    def runs_of(self, job: str) -> list[RunId]:
        return list(self._revisions(job_folder("results", job), job_folder(PACKS_FOLDER, job)))

    def has_run(self, run: RunId) -> bool:
        return self.locate(run) is not None

    def locate(self, run: RunId) -> RunLocation | None:
        """Where a run's results are, or None if the lake does not have the run. It reads no results."""

        def find(packs: JobPacks) -> RunLocation | None:
            place = self._place_of(run, packs)
            if isinstance(place, Pack):
                return RunLocation(place.id.key("results"), packs.revisions_of(run.build)[-1])
            entry = self.storage.stat(place)
            return RunLocation(entry.key, entry.etag) if entry else None

        return read_with_packs(self.storage, run.job, find)

    def read_file(self, key: str) -> bytes | None:
        """The content of a file that belongs to no one run, such as a profile; None if the lake does not have it."""
        stored = self.storage.read_optional(key)
        return stored.data if stored else None

    def read_manifest(self, run: RunId) -> Manifest:
        """A run's manifest, which is empty if the lake does not have the run."""
        manifest = self._read(
            run,
            lambda file, url: decode_manifest(file.data, url),
            lambda pack: read_packed_manifest(self.storage, pack, run.build),
        )
        return manifest or Manifest()

    def read_run(self, run: RunId, columns: Sequence[str] | None = None) -> StoredRun:
        """A run's results, manifest and revision. They are empty if the lake does not have the run."""
        stored = self._read(
            run,
            lambda file, url: decode_run(file, url, columns),
            lambda pack: read_packed_run(self.storage, pack, run.build, columns),
        )
        return stored or absent_run(columns)

    def read_small_runs(self, runs: Sequence[RunId], columns: Sequence[str]) -> SmallRuns:
        """Those of one job's runs that are packed, or have small files on a disk. Reading them together is quicker.

        A withdrawn run is left out, and so are all if one is damaged: `read_run` reads those.
        """
        if runs:
            with suppress(DamagedLakeError, MissingObjectError):
                return read_with_packs(self.storage, runs[0].job, partial(self._read_together, runs, columns))
        return SmallRuns({}, {}, absent_run(columns).results)

    def read_rows(
        self, table: str, run: RunId, test_ids: Collection[str] | None = None, columns: Sequence[str] | None = None
    ) -> pl.DataFrame:
        """A run's rows in one table, or those of these tests and of any that lie between them in a row group.

        A table is written before the results file, so keep only the rows whose `result_id` is among the run's results.
        """
        if table not in PACKED_TABLES:
            return self._read_own_rows(table, run, test_ids, columns)

        def read(packs: JobPacks) -> pl.DataFrame:
            if run.build not in packs.homes:
                return self._read_own_rows(table, run, test_ids, columns)
            names = list(columns or TABLES[table])
            needed = [*dict.fromkeys([*(names if table == "results" else source_columns(names)), "test_id"])]
            results = self._read_at(
                self._place_of(run, packs),
                lambda file, url: decode_run(file, url, needed).results,
                lambda pack: read_packed_results(self.storage, pack, [run.build], needed),
            )
            rows = absent_run(needed).results if results is None else results
            if test_ids is not None:
                rows = rows.filter(pl.col("test_id").is_in(list(test_ids)))
            return rows.select(names) if table == "results" else flat_measurements(rows, names)

        return read_with_packs(self.storage, run.job, read)

    def _revisions(self, folder: str, packs_folder: str | None) -> dict[RunId, str]:
        # The packs are listed last, as a run's own file is deleted only after its pack is committed.
        own = {run: entry.etag for entry in self.storage.walk(folder) if (run := run_of(entry.key))}
        return own | packed_revisions(self.storage, packs_folder) if packs_folder else own

    def _place_of(self, run: RunId, packs: JobPacks) -> Pack | str:
        """The pack with a run's results, or else the key of the file that would have them."""
        if run.build not in packs.homes:
            return run_key("results", run)
        if amendments := packs.amendments(run, self.storage.stat):
            return amendments[-1].key
        return packs.homes[run.build]

    def _read(self, run: RunId, from_file: Callable[[Stored, str], T], from_pack: Callable[[Pack], T]) -> T | None:
        """Read a run with the function for the place where it is. Returns None if the lake does not have it."""
        return read_with_packs(
            self.storage, run.job, lambda packs: self._read_at(self._place_of(run, packs), from_file, from_pack)
        )

    def _read_at(
        self, place: Pack | str, from_file: Callable[[Stored, str], T], from_pack: Callable[[Pack], T]
    ) -> T | None:
        if isinstance(place, Pack):
            return from_pack(place)
        file = self.storage.read_optional(place)
        return from_file(file, self.storage.url_of(place)) if file else None

    def _read_together(self, runs: Sequence[RunId], columns: Sequence[str], packs: JobPacks) -> SmallRuns:
        revisions = {}
        manifests = {}
        files = []
        packed = defaultdict(list)
        places = self.storage.overlap(lambda run: self._place_of(run, packs), runs)
        for run, place in zip(runs, places, strict=True):
            if isinstance(place, Pack):
                if (manifest := read_packed_manifest(self.storage, place, run.build)).withdrawn is None:
                    packed[place.id].append(run.build)
                    revisions[run.build] = packs.revisions_of(run.build)[-1]
                    manifests[run.build] = manifest
            elif not self.storage.is_remote:
                data, etag = self.storage.read(place, SMALL_FILE_BYTES + 1)
                if len(data) <= SMALL_FILE_BYTES and (manifest := decode_manifest(data, place)).withdrawn is None:
                    files.append(data)
                    revisions[run.build] = etag
                    manifests[run.build] = manifest
        parts = [read_packed_results(self.storage, packs.homes[own[0]], own, columns) for own in packed.values()]
        if files:
            with parquet.decoding(self.url):
                rows = pl.scan_parquet(files, schema=RESULTS, missing_columns="insert", extra_columns="ignore")
                parts.append(rows.select(columns).collect())
        return SmallRuns(revisions, manifests, pl.concat(parts) if parts else absent_run(columns).results)

    def _read_own_rows(
        self, table: str, run: RunId, test_ids: Collection[str] | None, columns: Sequence[str] | None
    ) -> pl.DataFrame:
        key = run_key(table, run)

        def attempt(_: int) -> list[pl.DataFrame]:
            with self.storage.open(key) as file, parquet.decoding(self.storage.url_of(key)):
                if test_ids is None:
                    return list(parquet.read_groups(file, columns))
                return list(
                    parquet.read_tests(file, test_ids, TABLES[table], columns, is_remote=self.storage.is_remote)
                )

        with suppress(MissingObjectError):
            if found := retry_conflicts(attempt):
                rows = pl.concat(found)
                return rows if columns else pl.concat([pl.DataFrame(schema=TABLES[table]), rows], how="diagonal")
        return pl.DataFrame(schema=TABLES[table]).select(columns or pl.all())
