"""Writing many small runs at once, none of which the lake has yet.

The files and their order are those of `commit`. A run of a few results costs mostly what each call to a library costs,
so here the rows of all the runs are sorted, flattened and masked together, and only then cut apart.
"""

from collections.abc import Mapping
from itertools import accumulate, pairwise, starmap

import polars as pl
import pyarrow as pa

from benchlake.etl.lake import parquet
from benchlake.etl.lake.commit import flat_measurements
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.manifest import Manifest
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
    flat = _by_build(*_without_secrets(flat_measurements(results)))
    files = {_key("measurements", job, build): parquet.encode([rows], MEASUREMENTS) for build, rows in flat.items()}
    created = lake.storage.create_all(files)
    blocked = {build for build in flat if _key("measurements", job, build) not in created}

    # The results files go last: until one is there, readers do not see its run.
    stored, spans = _without_secrets(results)
    keys = {build: _key("results", job, build) for build in spans if build not in blocked}
    files = {
        keys[build]: parquet.encode([rows], RESULTS, redacted_manifest(manifests[build]).to_footer())
        for build, rows in _by_build(stored, spans).items()
        if build in keys
    }
    created = lake.storage.create_all(files)
    revisions = {build: created[key] for build, key in keys.items() if key in created}
    return revisions, pl.DataFrame(stored).filter(pl.col("build").is_in(list(revisions)))


def _key(table: str, job: str, build: str) -> str:
    return run_key(table, RunId(job, build))


def _without_secrets(rows: pl.DataFrame) -> tuple[pa.Table, dict[str, range]]:
    """Rows that are sorted by build, without secrets; and where each build's rows are."""
    lengths = dict(rows.group_by("build", maintain_order=True).len().rows())
    spans = dict(zip(lengths, starmap(range, pairwise(accumulate(lengths.values(), initial=0))), strict=True))
    return redacted_by_parts(rows.to_arrow(), spans.values()), spans


def _by_build(rows: pa.Table, spans: Mapping[str, range]) -> dict[str, pa.Table]:
    return {build: rows.slice(span.start, len(span)) for build, span in spans.items()}
