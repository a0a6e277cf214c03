"""Writing many small runs at once, none of which the lake has yet.

The files and their order are those of `commit`. A run of a few results costs mostly what each call to a library costs,
so here the rows of all the runs are sorted, flattened and masked together, and only then cut apart. Runs that
have settled already go straight into a pack, which the next compaction puts in the tables.
"""

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import accumulate, pairwise, starmap

import polars as pl
import pyarrow as pa

from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.lake.measurements import flat_measurements
from benchlake.etl.lake.packs import policy
from benchlake.etl.lake.packs.committing import commit_pack, confirm_own_files, may_pack
from benchlake.etl.lake.packs.files import RunToPack
from benchlake.etl.lake.redaction import redacted_by_parts, redacted_manifest
from benchlake.etl.lake.schemas import MEASUREMENTS, RESULTS, ROW_ORDER


def create_runs(
    lake: LakeStore, job: str, manifests: Mapping[str, Manifest], results: pl.DataFrame
) -> tuple[dict[str, str], pl.DataFrame]:
    """Write runs of one job that have no telemetry, histograms or span. `manifests` has one for each build.

    Returns the revision of each build that was written, and the rows as they are stored. A run is left out if one of
    its files exists, as after a killed ingest or beside another writer.
    """
    results = results.sort("build", *ROW_ORDER).with_columns(withdrawn=pl.lit(False))
    stored, spans = _without_secrets(results)
    rows = pl.DataFrame(stored)
    revisions = _create_packs(lake, job, manifests, rows, spans)
    if unpacked := {build: span for build, span in spans.items() if build not in revisions}:
        revisions |= _create_files(lake, job, manifests, stored, unpacked)
    return revisions, rows.filter(pl.col("build").is_in(list(revisions)))


def _create_packs(
    lake: LakeStore, job: str, manifests: Mapping[str, Manifest], results: pl.DataFrame, spans: Mapping[str, range]
) -> dict[str, str]:
    """Pack the settled runs, if there are enough. Returns the revisions of those that were."""
    now = datetime.now(UTC)
    ends = results.group_by("build", maintain_order=True).agg(pl.col("start_time").max()).rows()
    settled = [
        build for build, last in ends if policy.is_settled(last, now) and policy.may_be_packed(RunId(job, build))
    ]
    size = results.estimated_size() * len(settled) / len(ends) if ends else 0
    if (len(settled) < policy.FEWEST_PACKED_RUNS and size < policy.SIZEABLE_BYTES) or not may_pack(lake.storage, job):
        return {}
    token = secrets.token_hex(6)
    runs = {
        build: RunToPack.of(
            results.slice(spans[build].start, len(spans[build])),
            redacted_manifest(manifests[build]),
            (f"{token}-{number}",),
        )
        for number, build in enumerate(settled)
    }
    revisions: dict[str, str] = {}
    for own in policy.in_packs(runs.items()):
        if commit_pack(lake.storage, job, own, dict.fromkeys(own)):
            revisions |= {build: run.revisions[0] for build, run in own.items()}
    return revisions


def _create_files(
    lake: LakeStore, job: str, manifests: Mapping[str, Manifest], results: pa.Table, spans: Mapping[str, range]
) -> dict[str, str]:
    """Give each of the runs in `spans` its own files. Returns the revisions of those that were written."""
    rows = flat_measurements(pl.DataFrame(results).filter(pl.col("build").is_in(list(spans))))
    flat = _by_build(rows.to_arrow(), _spans(rows))
    files = {_key("measurements", job, build): parquet.encode([rows], MEASUREMENTS) for build, rows in flat.items()}
    created = lake.storage.create_all(files)
    blocked = {build for build in flat if _key("measurements", job, build) not in created}

    # The results files go last: until one is there, readers do not see its run.
    keys = {build: _key("results", job, build) for build in spans if build not in blocked}
    files = {
        keys[build]: parquet.encode([rows], RESULTS, redacted_manifest(manifests[build]).to_footer())
        for build, rows in _by_build(results, spans).items()
        if build in keys
    }
    created = lake.storage.create_all(files)
    return confirm_own_files(lake.storage, job, {build: created[key] for build, key in keys.items() if key in created})


def _key(table: str, job: str, build: str) -> str:
    return run_key(table, RunId(job, build))


def _without_secrets(rows: pl.DataFrame) -> tuple[pa.Table, dict[str, range]]:
    """Rows that are sorted by build, without secrets; and where each build's rows are."""
    spans = _spans(rows)
    return redacted_by_parts(rows.to_arrow(), spans.values()), spans


def _spans(rows: pl.DataFrame) -> dict[str, range]:
    lengths = dict(rows.group_by("build", maintain_order=True).len().rows())
    return dict(zip(lengths, starmap(range, pairwise(accumulate(lengths.values(), initial=0))), strict=True))


def _by_build(rows: pa.Table, spans: Mapping[str, range]) -> dict[str, pa.Table]:
    return {build: rows.slice(span.start, len(span)) for build, span in spans.items()}
