"""Storing a batch of small runs that the lake does not have yet, as when a team brings its history."""

from collections.abc import Sequence

import polars as pl

from benchlake.etl.analysis.facts import facts_of_runs
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.runs.rows import result_rows
from benchlake.etl.ingest.runs.storing import LoadOutcome, is_outage
from benchlake.etl.ingest.standalone_files.fragments import RunFragment
from benchlake.etl.ingest.standalone_files.run_merge import RunMerge, merged_run
from benchlake.etl.lake.lake import LakeStore, StoredRun
from benchlake.etl.lake.layout import RunId, require_storable
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.lake.new_runs import create_runs
from benchlake.etl.lake.schemas import RESULTS
from benchlake.models.errors import StorageError, UnreadableFileError


def store_new_runs(
    lake: LakeStore, options: IngestOptions, runs: Sequence[Sequence[RunFragment]]
) -> dict[RunId, LoadOutcome]:
    """Store what can be stored together of these runs of one job, and return the outcome of each that is done.

    The others are left to be merged one by one.
    """
    nothing = pl.DataFrame(schema=RESULTS)
    merges = [merged_run(lake, options, fragments, StoredRun(nothing, Manifest(), None)) for fragments in runs]
    by_build = {merge.run.build: merge for merge in merges if _is_plain(merge)}
    if not by_build:
        return {}
    job = merges[0].run.job
    builds = [build for build, merge in by_build.items() for _ in merge.incoming]
    rows = result_rows(job, builds, [each for merge in by_build.values() for each in merge.incoming])
    manifests = {build: merge.manifest for build, merge in by_build.items()}
    try:
        revisions, stored = create_runs(lake, job, manifests, rows)
    except StorageError as error:
        failure = LoadOutcome(errors=[str(error)], is_outage=True)
        return {merge.run: failure for merge in merges} if is_outage(error) else {}
    for build in revisions:
        by_build[build].count_created()
    if revisions:
        # Handing these on saves the analysis from reading every file that was just written.
        facts = facts_of_runs(job, revisions, manifests, stored)
        by_build[next(iter(revisions))].outcome.facts = facts
    return {by_build[build].run: by_build[build].outcome for build in revisions}


def _is_plain(merge: RunMerge) -> bool:
    """True if the run has results, and needs no more than the two files that every run has."""
    try:
        require_storable(merge.run)
    except UnreadableFileError:
        return False
    has_details = any(each.result.telemetry or each.result.histograms for each in merge.incoming)
    return bool(merge.incoming) and not has_details and not merge.elsewhere
