"""Moving from CSIT: its Parquet lake, in and out."""

import logging
from typing import Annotated

import typer
from typer import Argument, Option

from benchlake.commands.ingest import AsJson, Scheduler, Workers, conclude
from benchlake.commands.options import LakeUrl
from benchlake.terminal import progress_bar

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def import_csit(
    source: Annotated[str, Argument(metavar="SOURCE", help="The folder or s3:// prefix that holds trending/.")],
    lake: LakeUrl = None,
    as_json: AsJson = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    source_profile: Annotated[str | None, Option(help="The AWS profile for the source.")] = None,
    source_endpoint: Annotated[str | None, Option(metavar="URL", help="The S3 endpoint of the source.")] = None,
    source_region: Annotated[str | None, Option(help="The AWS region of the source.")] = None,
    source_anonymous: Annotated[bool, Option("--source-anonymous", help="The source is public.")] = False,
) -> None:
    """Load the history in CSIT's Parquet lake, then analyse it.

    Run it again to resume, or to load what is new. Exits with 3 if files were newly rejected, in whole or in part.
    """
    from benchlake.commands.workers import open_executor, run_ingest
    from benchlake.etl.ingest.csit_lake.importing import CsitImport
    from benchlake.etl.lake.lake import LakeStore
    from benchlake.etl.storage import Access, open_storage
    from benchlake.settings import load_settings

    settings = load_settings(lake=lake, workers=workers)
    target = LakeStore(settings.lake)
    origin = open_storage(source, Access(source_profile, source_endpoint, source_region, source_anonymous))
    pool = open_executor(scheduler, settings.workers, target.storage, [origin])
    report = run_ingest(CsitImport(target, origin, settings), pool)
    conclude(report, "imported", as_json=as_json)


@app.command()
def export_csit(
    destination: Annotated[str, Argument(metavar="DEST", help="The folder or s3:// prefix to hold trending/.")],
    lake: LakeUrl = None,
    as_json: AsJson = False,
    workers: Workers = None,
) -> None:
    """Write the results of CSIT's jobs as the Parquet lake that CSIT's dashboard reads.

    Files that CSIT's own ETL wrote are left alone, and their rows are not written again.
    """
    import msgspec

    from benchlake.etl.ingest.csit_lake import exporting
    from benchlake.etl.lake.lake import LakeStore
    from benchlake.etl.storage import open_storage
    from benchlake.etl.workers.executors import process_pool
    from benchlake.settings import load_settings

    settings = load_settings(lake=lake, workers=workers)
    origin = LakeStore(settings.lake)
    target = open_storage(destination)
    with process_pool(settings.workers) as pool, progress_bar("Listing") as bar:
        done = exporting.export_csit(origin, target, pool, bar)
    counts = (done.results, done.files, done.unchanged, done.removed)
    log.info("exported %d results in %d files; %d files were up to date, and %d removed", *counts)
    if done.left_out:
        log.info("left out %d results: CSIT's lake holds only its own trending and release tests", done.left_out)
    if done.pruned:
        log.warning("%d runs were exported without the raw telemetry that `benchlake prune` has dropped", done.pruned)
    if done.waiting:
        log.info("left %d new runs to CSIT's own ETL; they are exported if it misses a night", done.waiting)
    if as_json:
        print(msgspec.json.encode(done).decode())
