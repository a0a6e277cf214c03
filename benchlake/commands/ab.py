"""The command that passes or fails a commit by measuring it against another."""

import math
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from benchlake.commands import measuring
from benchlake.commands.check import EXIT_STATUS, _append_summary
from benchlake.commands.ingest import AsJson
from benchlake.models.errors import UsageError

if TYPE_CHECKING:
    from benchlake.etl.workflows.measuring.benchmarks import Benchmark
    from benchlake.etl.workflows.measuring.repository import Repository
    from benchlake.models.settings import Settings

app = typer.Typer()
BLIND_TO_WAITING = "Instructions were counted, so time spent waiting or on cache misses is not judged."


@app.command()
def ab(
    span: Annotated[str, Argument(metavar="RANGE", help="BASE..HEAD, or BASE...HEAD from where the two parted.")],
    command: measuring.BenchmarkCommand = None,
    *,
    plan: measuring.Plan = None,
    build: measuring.Build = None,
    test: Annotated[str | None, Option(metavar="NAME", help="Judge only the tests whose ids contain this.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="Default: every watched metric.")] = None,
    results: measuring.Results = None,
    number: measuring.PrintsNumber = None,
    timed: measuring.IsTimed = False,
    instructions: Annotated[bool, Option("--instructions", help="Count instructions under valgrind.")] = False,
    least_percent: Annotated[
        float | None,
        Option(min=0, metavar="PERCENT", help="The least change that counts. Default: 1, or 0.1 of instructions."),
    ] = None,
    max_seconds: Annotated[float, Option(min=0, metavar="SECONDS", help="The most time spent on measuring.")] = 600,
    max_pairs: Annotated[int | None, Option(min=1, help="The most runs of each commit.")] = None,
    subset: Annotated[bool, Option("--subset", help="HEAD leaves tests out on purpose.")] = False,
    profiler: measuring.Profiler = measuring.DEFAULT_PROFILER,
    timeout: measuring.Timeout = measuring.DEFAULT_TIMEOUT,
    repo: measuring.Repo = Path(),
    work_dir: measuring.WorkDir = None,
    summary: Annotated[Path | None, Option(metavar="FILE", help="Also append the Markdown to this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Build two commits, and run their benchmark in turns until it is clear whether HEAD is worse.

    Exits with 3 on a regression, a new failure or a lost test or value, and with 4 if it cannot tell.
    """
    from benchlake.etl.workflows.ab import summary as texts
    from benchlake.etl.workflows.ab.experiment import Budget
    from benchlake.etl.workflows.ab.instructions import counting
    from benchlake.etl.workflows.ab.judging import AbRequest, judge_commits
    from benchlake.etl.workflows.ab.watching import Choice
    from benchlake.etl.workflows.measuring.work_folder import locked_folder

    if not math.isfinite(least_percent or 0) or math.isnan(max_seconds):
        raise UsageError("--least-percent and --max-seconds must be numbers, such as 2.5")
    if instructions and (results or number or timed):
        raise UsageError("--instructions counts the whole command; leave out --results, --number and --timed")
    setup = measuring.set_up(
        command, plan=plan, build=build, results=results, number=number, timed=timed, timeout=timeout, repo=repo
    )
    benchmark = _for_comparing(setup.benchmark, test)
    setup = setup._replace(benchmark=counting(benchmark) if instructions else benchmark)
    base, head = _commits_of(span, setup.repository)
    choice = Choice(_settings_with(least_percent, instructions=instructions), test, metric)
    request = AbRequest(base, head, choice, Budget(max_seconds, max_pairs), subset, measuring.profiler_of(profiler))
    folder = setup.folder_for("ab", (request, instructions), work_dir)
    with (
        measuring.interruptible("interrupted"),
        locked_folder(folder, restart=True),
        closing(setup.pool(folder)) as trees,
    ):
        report = judge_commits(setup.repository, trees, request)
    if instructions:
        report.notes.append(BLIND_TO_WAITING)
    markdown = texts.as_markdown(report)
    typer.echo(texts.as_json(report) if as_json else markdown, nl=False)
    if summary:
        _append_summary(summary, markdown)
    raise typer.Exit(EXIT_STATUS[report.status])


def _commits_of(span: str, repository: "Repository") -> tuple[str, str]:
    """The hashes of the base and the head. Three dots stand for the merge base, as in `git diff`."""
    if span.startswith(".."):  # as a variable that is not set leaves it, which would pass any commit
        raise UsageError(f"{span!r} names no base; write it in front, as in main...HEAD")
    base, head = map(repository.resolve, measuring.ends_of(span))
    if "..." not in span:
        return base, head
    if not (parted := repository.merge_base(base, head)):
        raise UsageError(f"the commits of {span} have no ancestor in common; fetch more history, or write two dots")
    return parted, head


def _for_comparing(benchmark: "Benchmark", test: str | None) -> "Benchmark":
    """A command with the stopwatch for busy machines, or a plan with only the tests that `test` matches."""
    from dataclasses import replace

    from benchlake.etl.workflows.ab.stopwatch import times_of
    from benchlake.etl.workflows.measuring.benchmarks import CommandBenchmark, require_tests
    from benchlake.etl.workflows.measuring.plans import PlanBenchmark

    if isinstance(benchmark, PlanBenchmark):
        return benchmark.only(require_tests(benchmark.test_ids(), test))
    assert isinstance(benchmark, CommandBenchmark)
    return replace(benchmark, stopwatch=times_of)


def _settings_with(least_percent: float | None, *, instructions: bool) -> "Settings":
    """The user's settings, with the least change of the series that no rule sets one for."""
    from msgspec.structs import replace

    from benchlake.etl.workflows.ab.instructions import LEAST_PERCENT as LEAST_OF_INSTRUCTIONS
    from benchlake.models.comparison import LEAST_PERCENT
    from benchlake.settings import load_settings

    settings = load_settings()
    usual = LEAST_OF_INSTRUCTIONS if instructions else max(LEAST_PERCENT, settings.least_alert_percent)
    return replace(settings, least_alert_percent=usual if least_percent is None else least_percent)
