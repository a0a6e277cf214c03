"""The commands that look after a lake."""

import logging
from datetime import UTC, datetime
from typing import Annotated

import typer
from typer import Argument, Option

from benchlake.commands.ingest import AsJson, DryRun, Scheduler, Workers
from benchlake.commands.options import Author, LakeUrl, OutputFile, OutputFormat, author_name
from benchlake.models.errors import UsageError
from benchlake.terminal import progress_bar

app = typer.Typer()
log = logging.getLogger(__name__)
# More ingests than any lake has.
_ALL_INGESTS = 10**9
JobArgument = Annotated[str, Argument(metavar="JOB", help="The job's name.")]
BuildArgument = Annotated[str, Argument(metavar="BUILD", help="The build's name.")]


@app.command()
def verify(
    lake: LakeUrl = None,
    reparse: Annotated[bool, Option("--reparse", help="Also parse each result's stored source again.")] = False,
    accept_loss: Annotated[
        str | None, Option(metavar="REASON", help="Record that what is lost now is gone for good, and why.")
    ] = None,
    author: Author = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Check the lake, rebuild what is derived, and remove stored secrets.

    Exits with 1 while something is lost, until that loss is accepted.
    """
    import msgspec

    from benchlake.commands.workers import open_executor
    from benchlake.etl.lake.lake import LakeStore
    from benchlake.etl.triage.records import checked_text
    from benchlake.etl.workflows.maintenance.losses import Acceptance
    from benchlake.etl.workflows.maintenance.repair import VerifyOptions
    from benchlake.etl.workflows.maintenance.verify import verify as verify_lake
    from benchlake.settings import load_settings

    settings = load_settings(lake=lake, workers=workers)
    acceptance = None if accept_loss is None else Acceptance(author_name(author), checked_text("reason", accept_loss))
    if acceptance and not acceptance.reason:
        raise UsageError("--accept-loss needs a reason, which goes on record; say why the files cannot come back")
    target = LakeStore(settings.lake)
    options = VerifyOptions(datetime.now(UTC), reparse, dry_run, acceptance)
    with open_executor(scheduler, settings.workers, target.storage) as executor, progress_bar("Listing") as progress:
        verdict = verify_lake(target, settings, executor, options, progress)
    kinds = [finding.kind for finding in verdict.findings]
    counts = (kinds.count("repaired"), "to repair" if dry_run else "repaired", kinds.count("lost"))
    log.info("checked %d runs: %d files %s, %d with losses", verdict.runs, *counts)
    if acceptance and "accepted" not in kinds:
        log.info("nothing is lost, so nothing was accepted")
    if as_json:
        print(msgspec.json.encode(verdict).decode())
    raise typer.Exit(0 if verdict.status in ("sound", "repaired") else 1)


@app.command()
def withdraw(
    job: JobArgument,
    build: BuildArgument,
    reason: Annotated[str, Option(metavar="TEXT", help="Why the run cannot be trusted.")],
    lake: LakeUrl = None,
) -> None:
    """Leave a bad run out of every query. Its data stays in the lake."""
    has_changed = _set_withdrawn(lake, job, build, reason)
    log.info("withdrew %s/%s" if has_changed else "%s/%s was withdrawn already", job, build)


@app.command()
def restore(job: JobArgument, build: BuildArgument, lake: LakeUrl = None) -> None:
    """Bring a withdrawn run back."""
    has_changed = _set_withdrawn(lake, job, build, None)
    log.info("restored %s/%s" if has_changed else "%s/%s was not withdrawn", job, build)


def _set_withdrawn(lake: str | None, job: str, build: str, reason: str | None) -> bool:
    """Withdraw a run, or restore it if `reason` is None. Returns whether that changed anything."""
    from benchlake.etl.lake.lake import LakeStore
    from benchlake.etl.lake.layout import RunId
    from benchlake.etl.workflows.maintenance.withdrawal import set_withdrawn
    from benchlake.settings import load_settings

    settings = load_settings(lake=lake)
    return set_withdrawn(LakeStore(settings.lake), settings, RunId(job, build), reason)


@app.command()
def prune(
    older_than: Annotated[str, Option(metavar="AGE", help="An age such as 180d, or a date.")],
    lake: LakeUrl = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    workers: Workers = None,
) -> None:
    """Delete old raw telemetry and profiles.

    Measurements, node costs, releases and the evidence of alerts are kept.
    """
    import msgspec

    from benchlake.commands.workers import open_executor
    from benchlake.etl.lake.lake import LakeStore
    from benchlake.etl.workflows.maintenance.prune import prune_lake
    from benchlake.models.selection import parse_bound
    from benchlake.settings import load_settings

    before = parse_bound(older_than, "--older-than")
    if before is None or before > datetime.now(UTC):
        raise UsageError("--older-than must be an age such as 180d, or a date that has passed")
    settings = load_settings(lake=lake, workers=workers)
    target = LakeStore(settings.lake)
    with open_executor(None, settings.workers, target.storage) as executor, progress_bar("Pruning"):
        done = prune_lake(target, settings, executor, before, dry_run=dry_run)
    figures = (done.runs, done.profiles, f"{before:%Y-%m-%d}", done.bytes / 1e6)
    verb = "would drop" if dry_run else "dropped"
    log.info("%s raw telemetry of %d runs and %d profiles from before %s: %.1f MB", verb, *figures)
    if as_json:
        print(msgspec.json.encode(done).decode())


@app.command()
def history(
    lake: LakeUrl = None,
    last: Annotated[int | None, Option(min=1, max=_ALL_INGESTS, metavar="N", help="Only the newest N.")] = None,
    form: OutputFormat = None,
    output: OutputFile = None,
) -> None:
    """List the ingests, newest first."""
    from benchlake.commands.writing import write_rows
    from benchlake.etl.lake.lake import LakeStore
    from benchlake.etl.workflows.maintenance.monitoring import ingests
    from benchlake.settings import load_settings

    target = LakeStore(load_settings(lake=lake).lake)
    target.require()
    write_rows(ingests(target, last or _ALL_INGESTS), form, output)


@app.command()
def rejected(lake: LakeUrl = None, form: OutputFormat = None, output: OutputFile = None) -> None:
    """List the files that are rejected now, with their causes."""
    from benchlake.commands.writing import write_rows
    from benchlake.etl.analysis.loading import SnapshotLoader
    from benchlake.etl.lake.lake import LakeStore
    from benchlake.etl.workflows.maintenance.monitoring import rejected_files
    from benchlake.settings import load_settings

    settings = load_settings(lake=lake)
    target = LakeStore(settings.lake)
    target.require()
    write_rows(rejected_files(SnapshotLoader(target, settings).runs()), form, output)


@app.command()
def catalog(
    lake: LakeUrl = None,
    database: Annotated[str, Option(metavar="NAME", help="The Glue database. It is created if need be.")] = "benchlake",
) -> None:
    """Register the lake's tables in AWS Glue, for Athena."""
    from benchlake.etl.lake.lake import LakeStore
    from benchlake.etl.workflows.maintenance.catalog import register
    from benchlake.settings import load_settings

    jobs = register(LakeStore(load_settings(lake=lake).lake), database)
    log.info("registered the tables of %d jobs in the Glue database %s", jobs, database)
