"""The command that finds the commit which changed a benchmark."""

import logging
import re
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from benchlake.commands import measuring
from benchlake.commands.options import LakeUrl
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.terminal import CONTROL_CHARACTERS

if TYPE_CHECKING:
    from benchlake.etl.queries.table.context import ReadContext
    from benchlake.etl.workflows.bisect.outcome import BisectOutcome

app = typer.Typer()
log = logging.getLogger(__name__)
EXIT_STATUS = {"found": 0, "range": 0, "unclear": 1, "same": 4, "unused": 4}


@app.command()
def bisect(
    span: Annotated[str, Argument(metavar="RANGE", help="GOOD..BAD, or the id of an alert.")],
    command: measuring.BenchmarkCommand = None,
    *,
    plan: measuring.Plan = None,
    build: measuring.Build = None,
    test: Annotated[str | None, Option(metavar="NAME", help="The test to follow, if there are several.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="Default: the test's main metric.")] = None,
    results: measuring.Results = None,
    number: measuring.PrintsNumber = None,
    timed: measuring.IsTimed = False,
    suspect: Annotated[
        str | None, Option(metavar="NAME", help="Try first the commits that changed this function.")
    ] = None,
    least_percent: Annotated[float, Option(min=0, metavar="PERCENT", help="The least change that matters.")] = 1.0,
    max_pairs: Annotated[int, Option(min=8, help="The most measurements of each side in one comparison.")] = 200,
    timeout: measuring.Timeout = measuring.DEFAULT_TIMEOUT,
    repo: measuring.Repo = Path(),
    work_dir: measuring.WorkDir = None,
    restart: measuring.Restart = False,
    as_json: Annotated[bool, Option("--json", help="Print the outcome as one JSON object.")] = False,
    lake: LakeUrl = None,
) -> None:
    """Find the commit that changed a benchmark. The same command line resumes after an interruption.

    Exits with 4 if the ends do not differ or the benchmark does not use them, and with 1 if no step was confirmed.
    """
    import msgspec

    from benchlake.etl.workflows.bisect import bisection
    from benchlake.etl.workflows.bisect.alert_range import AlertRange, alert_range
    from benchlake.etl.workflows.bisect.progress import open_progress
    from benchlake.etl.workflows.bisect.search import Limits
    from benchlake.etl.workflows.measuring.benchmarks import choose_target, choose_test
    from benchlake.etl.workflows.measuring.plans import PlanBenchmark

    setup = measuring.set_up(
        command, plan=plan, build=build, results=results, number=number, timed=timed, timeout=timeout, repo=repo
    )
    repository = setup.repository
    context = None if ".." in span else _lake_of_alert(span, lake)
    start = (
        alert_range(context.snapshot, context.triaged, span) if context else AlertRange(*measuring.ends_of(span), [])
    )
    line = repository.line(repository.resolve(start.good), repository.resolve(start.bad))
    likeliest = _ranked_by(suspect, repository.root, line) if suspect else start.likeliest
    if isinstance(setup.benchmark, PlanBenchmark):
        chosen = choose_test(setup.benchmark.test_ids(), test, [name for name, _ in start.series])
        setup = setup._replace(benchmark=setup.benchmark.only([chosen]))
    folder = setup.folder_for("bisect", (line[0], line[-1], test, metric, start.series[:1]), work_dir)
    choose = partial(choose_target, test=test, metric=metric, preferred=start.series)
    with (
        measuring.interruptible(measuring.HOW_TO_RESUME),
        open_progress(folder, restart=restart) as progress,
        closing(setup.pool(folder)) as trees,
    ):
        outcome = bisection.bisect(
            repository, line, trees, progress, choose, Limits(least_percent, max_pairs), likeliest
        )
    for text in [msgspec.json.encode(outcome).decode()] if as_json else outcome.lines(repository.describe):
        print(re.sub(CONTROL_CHARACTERS, " ", text))
    if context and outcome.direction == start.direction:
        _narrow_alert(context, span, repository.root, outcome)
    raise typer.Exit(EXIT_STATUS[outcome.verdict])


def _lake_of_alert(span: str, lake: str | None) -> "ReadContext":
    """The lake in which to look for RANGE, as it has no dots."""
    from benchlake.commands.reading import open_context

    try:
        return open_context(lake, [span])
    except BenchlakeError as error:
        raise UsageError(f"{span!r} is not a range such as v1.2..HEAD, nor can it be an alert: {error}") from error


def _ranked_by(suspect: str, root: Path, line: list[str]) -> dict[str, float]:
    """The score of each commit of the range, as `culprits` gives it."""
    from benchlake.etl.git.ranges import rank_range
    from benchlake.models.code.ranking import Leads

    ranked = rank_range(root, line[0], line[-1], Leads(suspect))
    if all(each.weak for each in ranked):
        log.warning("no commit of the range changes %s, or a call of it", suspect)
    return {each.commit.hash: each.score for each in ranked}


def _narrow_alert(context: "ReadContext", alert_id: str, root: Path, outcome: "BisectOutcome") -> None:
    """Record a confirmed step in the lake. The outcome is printed already, so a failure is only a warning."""
    from benchlake.etl.workflows.bisect.alert_range import record_bisection

    if outcome.step is None:
        return
    found = (outcome.last_good, outcome.first_bad, outcome.test_id, outcome.step.change_percent)
    try:
        is_narrowed = record_bisection(context.lake, context.snapshot, context.triaged, alert_id, root, *found)
    except (BenchlakeError, OSError) as error:
        log.warning("alert %s is not narrowed, as the lake cannot be written: %s", alert_id, error)
        return
    if is_narrowed:
        log.info("narrowed alert %s", alert_id)
    else:
        log.info("alert %s stays as it is: this step is too small to be its change", alert_id)
