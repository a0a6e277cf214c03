"""The `ingest` command, which a lab runs from cron."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument, Option

from benchlake.commands.options import LakeUrl, Since, Until

if TYPE_CHECKING:
    from benchlake.etl.ingest.history import IngestReport

app = typer.Typer()
log = logging.getLogger(__name__)
EXIT_STATUS = {"ok": 0, "failed": 1, "rejected": 3}
DryRun = Annotated[bool, Option("--dry-run", help="Say what would happen, and write nothing.")]
AsJson = Annotated[bool, Option("--json", help="Print the outcome as one JSON object.")]
Workers = Annotated[int | None, Option(min=1, help="Processes to use. Default: one for each core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, not on this machine.")]


@app.command()
def ingest(
    sources: Annotated[
        list[str] | None, Argument(metavar="SOURCE", help="Files, folders or s3:// prefixes. Optional with --git.")
    ] = None,
    lake: LakeUrl = None,
    job: Annotated[str | None, Option(help="The job's name. Default: from the path, the file or CI.")] = None,
    build: Annotated[str | None, Option(help="The build's name. Default: from the path, the file or CI.")] = None,
    testbed: Annotated[str | None, Option(help="The testbed. Default: from the file or the job's name.")] = None,
    version: Annotated[str | None, Option(help="The version under test, if a file lacks it.")] = None,
    commit: Annotated[str | None, Option(help="The commit, if a file lacks it. Default: from CI.")] = None,
    branch: Annotated[str | None, Option(help="The branch, if a file lacks it. Default: from CI.")] = None,
    repository: Annotated[str | None, Option(metavar="URL", help="Where commits link to. Default: from CI.")] = None,
    release: Annotated[str | None, Option(help="The release, if a file lacks it.")] = None,
    time: Annotated[str | None, Option(help="The run's place in the history, such as its commit's time.")] = None,
    replace: Annotated[bool, Option("--replace", help="The files correct results that are stored.")] = False,
    profile: Annotated[
        list[str] | None, Option(metavar="FILE", help="A profile of the file's results. Several are merged.")
    ] = None,
    git: Annotated[str | None, Option(metavar="DIR", help="Store the results' commits from this repository.")] = None,
    since: Since = None,
    until: Until = None,
    rescan: Annotated[bool, Option("--rescan", help="List every build, however old.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    source_profile: Annotated[str | None, Option(help="The AWS profile for the sources.")] = None,
    source_endpoint: Annotated[str | None, Option(metavar="URL", help="The S3 endpoint of the sources.")] = None,
    source_region: Annotated[str | None, Option(help="The AWS region of the sources.")] = None,
    source_anonymous: Annotated[bool, Option("--source-anonymous", help="The sources are public.")] = False,
) -> None:
    """Load new results into the lake, then analyse it.

    Exits with 3 if files were newly rejected, and with 1 if anything else failed.
    """
    from benchlake.commands.workers import open_executor, run_ingest
    from benchlake.etl.ingest.commits import checked_out_commit
    from benchlake.etl.ingest.context.ci import read_ci
    from benchlake.etl.ingest.context.labels import Labels
    from benchlake.etl.ingest.context.options import FUTURE_TIME, IngestOptions, Window
    from benchlake.etl.ingest.discovery.sources import Source
    from benchlake.etl.ingest.pipeline import FileIngest
    from benchlake.etl.ingest.profiles.files import ProfileFile
    from benchlake.etl.lake.lake import LakeStore
    from benchlake.etl.storage import Access
    from benchlake.models.errors import UsageError
    from benchlake.models.selection import parse_bound
    from benchlake.models.times import CLOCK_SKEW, has_zone, is_in_future
    from benchlake.settings import load_settings

    sources = sources or []
    if not sources and (not git or profile):
        raise UsageError("give a SOURCE: a file, a folder or an s3:// prefix")
    settings = load_settings(lake=lake, workers=workers, git=git)
    window = Window(parse_bound(since, "since"), parse_bound(until, "until"))
    labels = Labels(version, commit, branch, repository, release, parse_bound(time, "time"))
    if labels.time and has_zone(time or "") and is_in_future(labels.time, CLOCK_SKEW):
        raise UsageError(FUTURE_TIME)
    access = Access(source_profile, source_endpoint, source_region, source_anonymous)
    profiles = tuple(ProfileFile.at(url, access) for url in profile or ())
    if profiles and len(sources) > 1:
        raise UsageError("--profile belongs to one file of results; ingest each SOURCE by itself, with its own profile")
    ci = read_ci(os.environ)
    # Only the option says that the file is of this checkout. The setting holds for every ingest.
    is_guessed = bool(git) and len(sources) == 1 and not (commit or ci.commit)
    if is_guessed:
        ci = ci._replace(commit=checked_out_commit(settings.git_folder, Path(sources[0]).expanduser()))
    options = IngestOptions(
        job,
        build,
        testbed,
        window,
        rescan,
        dry_run,
        labels,
        ci,
        replace,
        profiles=profiles,
        is_commit_guessed=is_guessed,
    )
    target = LakeStore(settings.lake)
    if not sources and not target.exists():
        raise UsageError(f"{target.url} has no results whose commits could be stored; give a SOURCE, or check --lake")
    opened = [Source(url, access) for url in sources]
    pool = open_executor(scheduler, settings.workers, target.storage, [source.storage for source in opened])
    report = run_ingest(FileIngest(target, opened, settings, options), pool)
    conclude(report, "would load" if dry_run else "loaded", as_json=as_json)


def conclude(report: "IngestReport", verb: str, *, as_json: bool) -> NoReturn:
    """Log the summary of an ingest, print its report if asked, and exit with its status."""
    import msgspec

    if report.status != "failed" or report.files:
        counts = (report.results, report.runs, report.rejected, report.seconds)
        log.info("%s %d results of %d runs, %d files rejected, in %.1f s", verb, *counts)
    if report.profiles:
        log.info("%s %d %s", verb, report.profiles, "profile" if report.profiles == 1 else "profiles")
    if as_json:
        print(msgspec.json.encode(report).decode())
    raise typer.Exit(EXIT_STATUS[report.status])
