"""A lake, and how its runs are read."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

import polars as pl

from benchlake.etl.lake import parquet
from benchlake.etl.lake.layout import RunId, job_folder, run_key, run_of
from benchlake.etl.lake.manifest import Manifest, require_known_format
from benchlake.etl.lake.schemas import FORMAT_VERSION, RESULTS, TABLES
from benchlake.etl.storage import open_storage
from benchlake.etl.storage.base import retry_conflicts
from benchlake.models.errors import BenchlakeError, ConflictError, DamagedLakeError, MissingObjectError

MARKER_KEY = "benchlake.json"
# Up to this size, a results file costs more to open than to decode.
SMALL_FILE_BYTES = 32 * 1024


class StoredRun(NamedTuple):
    """A run as its results file has it."""

    results: pl.DataFrame
    manifest: Manifest
    revision: str | None
    """The ETag of the results file, or None if the lake does not have the run."""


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

    def exists(self) -> bool:
        """True if there is a lake here. Raises NewerLakeError for one from a newer version."""
        if (marker := self.storage.read_optional(MARKER_KEY)) is None:
            return False
        try:
            version = int(json.loads(marker.data)["format"])
        except (ValueError, LookupError, TypeError) as error:
            cure = "delete it, and the next ingest writes it again"
            raise DamagedLakeError(f"{self.storage.url_of(MARKER_KEY)} is damaged; {cure}") from error
        require_known_format(version, self.url)
        return True

    def require(self) -> None:
        """Raise BenchlakeError unless there is a lake here."""
        if not self.exists():
            raise BenchlakeError(f"{self.url} is not a lake; run `benchlake ingest` first, or name another with --lake")

    def create(self) -> None:
        """Mark this place as a lake, unless it is one already."""
        if not self.exists():
            with suppress(ConflictError):
                self.storage.write(MARKER_KEY, json.dumps({"format": FORMAT_VERSION}).encode(), None)

    def revisions(self, table: str = "results") -> dict[RunId, str]:
        """The ETag of each run's file in a table."""
        return {run: entry.etag for entry in self.storage.walk(table) if (run := run_of(entry.key))}

    def fingerprint(self) -> str:
        """A digest of the listing of the results files. It changes whenever `revisions` may, and reads no file."""
        listing = "\0".join(f"{entry.key}\0{entry.etag}" for entry in self.storage.walk("results"))
        return blake2b(listing.encode(errors="surrogateescape"), digest_size=16).hexdigest()

    def runs_of(self, job: str) -> list[RunId]:
        return [run for entry in self.storage.walk(job_folder("results", job)) if (run := run_of(entry.key))]

    def has_run(self, run: RunId) -> bool:
        return self.storage.stat(run_key("results", run)) is not None

    def read_file(self, key: str) -> bytes | None:
        """The content of a file that belongs to no one run, such as a profile; None if the lake does not have it."""
        stored = self.storage.read_optional(key)
        return stored.data if stored else None

    def read_manifest(self, run: RunId) -> Manifest:
        """A run's manifest, which is empty if the lake does not have the run."""
        key = run_key("results", run)
        stored = self.storage.read_optional(key)
        return Manifest() if stored is None else _read_manifest(stored.data, self.storage.url_of(key))

    def read_run(self, run: RunId, columns: Sequence[str] | None = None) -> StoredRun:
        """A run's results, manifest and revision. They are empty if the lake does not have the run."""
        key = run_key("results", run)
        if (stored := self.storage.read_optional(key)) is None:
            return StoredRun(pl.DataFrame(schema=RESULTS).select(columns or pl.all()), Manifest(), None)
        url = self.storage.url_of(key)
        manifest = _read_manifest(stored.data, url)
        with parquet.decoding(url):
            results = _read_results(stored.data, list(columns or RESULTS))
        return StoredRun(results, manifest, stored.etag)

    def read_small_runs(self, runs: Sequence[RunId], columns: Sequence[str]) -> SmallRuns:
        """Those of one job's runs whose files are small, decoded in one call. That takes a quarter of the time.

        A withdrawn run is left out, and so are all if one is damaged: `read_run` reads those.
        """
        files = []
        revisions = {}
        manifests = {}
        with suppress(DamagedLakeError, MissingObjectError), parquet.decoding(self.url):
            for run in runs:
                key = run_key("results", run)
                data, etag = self.storage.read(key, SMALL_FILE_BYTES + 1)
                if len(data) <= SMALL_FILE_BYTES and (manifest := _read_manifest(data, key)).withdrawn is None:
                    files.append(data)
                    revisions[run.build] = etag
                    manifests[run.build] = manifest
            if files:
                rows = pl.scan_parquet(files, schema=RESULTS, missing_columns="insert", extra_columns="ignore")
                return SmallRuns(revisions, manifests, rows.select(columns).collect())
        return SmallRuns({}, {}, pl.DataFrame(schema=RESULTS).select(columns))

    def read_rows(
        self, table: str, run: RunId, test_ids: Collection[str] | None = None, columns: Sequence[str] | None = None
    ) -> pl.DataFrame:
        """A run's rows in one table, or those of these tests and of any that lie between them in a row group.

        A table is written before the results file, so keep only the rows whose `result_id` is among the run's results.
        """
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


def _read_manifest(data: bytes, url: str) -> Manifest:
    with parquet.decoding(url):
        return Manifest.from_footer(pl.read_parquet_metadata(data), url)


def _read_results(data: bytes, columns: Sequence[str]) -> pl.DataFrame:
    """These columns of a results file. One that was added to the format after the file was written is null."""
    stored = pl.read_parquet_schema(data)
    results = pl.read_parquet(data, columns=[name for name in columns if name in stored], parallel="none")
    if results.width == len(columns):
        return results
    nulls = pl.DataFrame(schema={name: RESULTS[name] for name in columns if name not in stored}).clear(len(results))
    return pl.DataFrame([(results if name in stored else nulls)[name] for name in columns])
