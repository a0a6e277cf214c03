"""The command that measures a range of commits into the lake."""

import re
import shlex
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from benchlake.commands import measuring
from benchlake.commands.ingest import AsJson
from benchlake.commands.options import LakeUrl
from benchlake.terminal import CONTROL_CHARACTERS

if TYPE_CHECKING:
    from benchlake.etl.workflows.backfill.journal import BackfillSite

app = typer.Typer()
DEFAULT_SAMPLES = 24  # two a month for a year, and enough for the detector to know the noise
DEFAULT_REPEATS = 3  # the fewest of which a median ignores an outlier


@app.command()
def backfill(
    span: Annotated[str, Argument(metavar="FIRST..LAST", help="The range of commits, with both ends.")],
    command: measuring.BenchmarkCommand = None,
    *,
    plan: measuring.Plan = None,
    build: measuring.Build = None,
    results: measuring.Results = None,
    number: measuring.PrintsNumber = None,
    timed: measuring.IsTimed = False,
    job: Annotated[str | None, Option(help="The job's name. Default: from the plan, or the checkout's name.")] = None,
    testbed: Annotated[str | None, Option(help="The testbed. Default: from the plan.")] = None,
    branch: Annotated[str | None, Option(help="The runs' branch. Default: the one that holds LAST.")] = None,
    samples: Annotated[int, Option(min=2, help="Evenly spaced commits to measure first.")] = DEFAULT_SAMPLES,
    repeats: Annotated[int, Option(min=1, help="Executions of the benchmark that make a run.")] = DEFAULT_REPEATS,
    max_commits: Annotated[int | None, Option(min=1, help="Try no more new commits than this.")] = None,
    max_minutes: Annotated[float | None, Option(min=0, help="Start nothing new after this long.")] = None,
    profiler: measuring.Profiler = measuring.DEFAULT_PROFILER,
    retry_skipped: Annotated[bool, Option("--retry-skipped", help="Try the commits again that failed.")] = False,
    same_benchmark: Annotated[
        bool, Option("--same-benchmark", help="The commands have changed, but measure what they did before.")
    ] = False,
    timeout: measuring.Timeout = measuring.DEFAULT_TIMEOUT,
    repo: measuring.Repo = Path(),
    work_dir: measuring.WorkDir = None,
    as_json: AsJson = False,
    lake: LakeUrl = None,
) -> None:
    """Measure a range of commits into the lake: sparsely first, and then around each change.

    Prints the range's alerts with their commits and functions. It measures only what the lake lacks, so it resumes.
    """
    from hashlib import blake2b

    import msgspec

    from benchlake.etl.lake.lake import LakeStore
    from benchlake.etl.workflows.backfill import filling
    from benchlake.etl.workflows.backfill.request import BackfillRequest, branch_of
    from benchlake.etl.workflows.bisect.progress import open_progress
    from benchlake.settings import load_settings

    settings = load_settings(lake=lake)
    setup = measuring.set_up(
        command, plan=plan, build=build, results=results, number=number, timed=timed, timeout=timeout, repo=repo
    )
    repository = setup.repository
    first, last = measuring.ends_of(span)
    line = repository.line(repository.resolve(first), repository.resolve(last))
    how = [build, setup.benchmark.texts(), str(results), number, timed, repository.subfolder]
    words = [*(["--build", build] if build else []), *(["--plan", str(plan)] if plan else ["--", *(command or ())])]
    request = BackfillRequest(
        repository=repository,
        line=line,
        site=_site(setup, job, testbed),
        branch=branch or branch_of(repository, last, line[-1]),
        command=shlex.join(words),
        digest=blake2b(repr(msgspec.to_builtins(how)).encode(), digest_size=8).hexdigest(),
        samples=samples,
        repeats=repeats,
        profiler=measuring.profiler_of(profiler),
        max_commits=max_commits,
        max_minutes=max_minutes,
        retry_skipped=retry_skipped,
        same_benchmark=same_benchmark,
    )
    target = LakeStore(settings.lake)
    # The range is no part of the folder's name: two backfills of one job would slow each other down, whatever it is.
    folder = setup.folder_for("backfill", (target.url, request.site), work_dir)
    with (
        measuring.interruptible(measuring.HOW_TO_RESUME),
        open_progress(folder, restart=False) as progress,
        closing(setup.pool(folder)) as trees,
    ):
        outcome = filling.backfill(target, settings, request, trees, progress)
    for text in [msgspec.json.encode(outcome).decode()] if as_json else outcome.lines():
        print(re.sub(CONTROL_CHARACTERS, " ", text))


def _site(setup: measuring.Setup, job: str | None, testbed: str | None) -> "BackfillSite":
    """The job and the testbed as ingest will store them. Raises UsageError for a name that it would refuse."""
    from benchlake.etl.ingest.builds.loading import DEFAULT_TESTBED
    from benchlake.etl.ingest.context.options import IngestOptions
    from benchlake.etl.workflows.backfill.journal import BackfillSite
    from benchlake.etl.workflows.measuring.plans import PlanBenchmark
    from benchlake.models.csit.jobs import parse_job

    if isinstance(setup.benchmark, PlanBenchmark):
        job = job or setup.benchmark.plan.settings.job
        testbed = testbed or setup.benchmark.plan.settings.testbed
    job = job or setup.repository.root.name
    cleaned = IngestOptions(job=job, testbed=testbed or parse_job(job).testbed or DEFAULT_TESTBED)
    return BackfillSite(str(cleaned.job), str(cleaned.testbed))
