"""Moving a run whose job or build has a secret in its name, and so in the paths of its files.

The copy is whole before anything is deleted, so a move that is stopped is finished by the next.
"""

from collections import Counter
from contextlib import suppress
from io import BytesIO
from itertools import count
from pathlib import Path

import polars as pl

from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import LakeStore, StoredRun
from benchlake.etl.lake.layout import RunId, job_folder, run_key
from benchlake.etl.lake.packs.committing import is_packed, write_results
from benchlake.etl.lake.profiles import ProfileId
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.workflows.maintenance.findings import LakeFinding
from benchlake.models.errors import DamagedLakeError, StorageError, UnreadableFileError
from benchlake.models.redaction.names import numbered
from benchlake.models.redaction.redactor import redact

_DETAILS = [table for table in TABLES if table != "results"]
_CAUSE = "a password or token is in the name of its run"


def masked_run(run: RunId) -> RunId:
    """The run's name without secrets."""
    return RunId(redact(run.job), redact(run.build))


def move_run(lake: LakeStore, run: RunId, *, dry_run: bool) -> LakeFinding:
    """Give the run its masked name, or say why it has to keep its own."""
    url = lake.storage.url_of(run_key("results", run))
    try:
        if not dry_run:
            # Deleting a file that is not there shows the permission. Without it, the lake would have the run twice.
            for table in TABLES:
                lake.storage.delete(f"{run_key(table, run)}.absent")
            _move(lake, run)
    except (StorageError, DamagedLakeError, UnreadableFileError) as error:
        return LakeFinding("skipped", url, f"{_CAUSE}, which cannot be moved: {error}")
    return LakeFinding("repaired", url, _CAUSE)


def _move(lake: LakeStore, run: RunId) -> None:
    """Copy the run to its masked name, numbered if another run has that, and then delete the original."""
    stored = lake.read_run(run)
    if is_packed(lake.storage, run):
        raise StorageError("it is in a pack")
    job, build = masked_run(run)
    for number in count(1):
        target = RunId(job, numbered(build, number))
        occupant = lake.read_run(target)
        if occupant.revision is None:
            _copy(lake, run, stored, target)
            break
        # An earlier move got this far, or the run's file was loaded again under the new name.
        if (
            _result_summaries(stored) <= _result_summaries(occupant)
            and stored.manifest.withdrawn == occupant.manifest.withdrawn
        ):
            break
    if lake.read_run(run, ["build"]).revision != stored.revision:
        raise StorageError("another writer has changed it; try again")
    # The results file goes last, so that the next `verify` still finds a run whose move was stopped.
    for table in (*_DETAILS, "results"):
        lake.storage.delete(run_key(table, run))
        if job != run.job:
            remove_empty_folder(lake, table, run.job)


def remove_empty_folder(lake: LakeStore, table: str, job: str) -> None:
    """Remove a job's folder from a table on disk, unless it still has files."""
    if not lake.storage.is_remote:
        with suppress(OSError):
            Path(lake.storage.url_of(job_folder(table, job))).rmdir()


def _result_summaries(stored: StoredRun) -> Counter[str]:
    """A text for each result that does not depend on secrets, by which a copy of the run is recognised."""
    columns = ("test_id", "testbed", "start_time", "passed", "measurements", "telemetry_samples", "histograms")
    rows = stored.results.select(columns).rows()
    return Counter(repr((redact(test_id), redact(testbed), rest)) for test_id, testbed, *rest in rows)


def _copy(lake: LakeStore, run: RunId, stored: StoredRun, target: RunId) -> None:
    """Write the run's files under the name `target`. The results file comes last, as it commits the run."""
    build = pl.lit(target.build).alias("build")
    for table in _DETAILS:
        if (detail := lake.storage.read_optional(run_key(table, run))) is None:
            continue
        data = detail.data
        with suppress(DamagedLakeError), parquet.decoding(table):  # a damaged one moves as it is, to be found there
            groups = parquet.read_groups(BytesIO(data))
            data = parquet.encode((group.with_columns(build).to_arrow() for group in groups), TABLES[table])
        left_over = lake.storage.stat(run_key(table, target))
        lake.storage.write(run_key(table, target), data, left_over.etag if left_over else None)
    # Other runs of the old job may share these, so the originals go only once no result has them.
    for digest in stored.results["profile"].drop_nulls().unique():
        if profile := lake.read_file(ProfileId(run.job, digest).key):
            lake.storage.create_all({ProfileId(target.job, digest).key: profile})
    rows = stored.results.with_columns(build).to_arrow()
    data = parquet.encode([rows], TABLES["results"], stored.manifest.to_footer())
    write_results(lake.storage, target, data, None)
