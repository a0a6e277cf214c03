"""The command that finds the commit which changed a benchmark."""

import logging
import os
import re
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from benchlake.commands.options import INTERRUPTED, LakeUrl
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.terminal import CONTROL_CHARACTERS

if TYPE_CHECKING:
    from benchlake.etl.workflows.bisect.alert_range import AlertRange

app = typer.Typer()
EXIT_STATUS = {"found": 0, "range": 0, "unclear": 1, "same": 4, "unused": 4}


class Direction(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


@app.command()
def bisect(
    span: Annotated[str, Argument(metavar="RANGE", help="GOOD..BAD, or the id of an alert.")],
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND]", help="The benchmark: a program, or one line for sh.")
    ] = None,
    *,
    plan: Annotated[Path | None, Option(metavar="FILE", help="Run a test of this plan, not a command.")] = None,
    build: Annotated[str | None, Option(metavar="LINE", help="Builds a commit. If it fails, that is skipped.")] = None,
    test: Annotated[str | None, Option(metavar="NAME", help="The test to follow, if there are several.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="Default: the test's main metric.")] = None,
    results: Annotated[Path | None, Option(metavar="FILE", help="The command writes its results here.")] = None,
    number: Annotated[
        Direction | None, Option(help="The command prints a plain number, and this way is better.")
    ] = None,
    timed: Annotated[bool, Option("--timed", help="Time the command, even if it prints results.")] = False,
    least_percent: Annotated[float, Option(min=0, metavar="PERCENT", help="The least change that matters.")] = 1.0,
    max_pairs: Annotated[int, Option(min=8, help="The most measurements of each side in one comparison.")] = 200,
    timeout: Annotated[float, Option(min=0.001, metavar="SECONDS", help="For each build and command.")] = 3600,
    repo: Annotated[Path, Option(metavar="FOLDER", help="The checkout. It is left as it is.")] = Path(),
    work_dir: Annotated[
        Path | None, Option(metavar="FOLDER", help="For work trees and progress. Default: in the user's cache.")
    ] = None,
    restart: Annotated[bool, Option("--restart", help="Forget an interrupted attempt.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the outcome as one JSON object.")] = False,
    lake: LakeUrl = None,
) -> None:
    """Find the commit that changed a benchmark. The same command line resumes after an interruption.

    Exits with 4 if the ends do not differ or the benchmark does not use them, and with 1 if no step was confirmed.
    """
    import msgspec

    from benchlake.etl.workflows.bisect import bisection
    from benchlake.etl.workflows.bisect.benchmarks import Benchmark, CommandBenchmark, choose_target
    from benchlake.etl.workflows.bisect.progress import open_progress
    from benchlake.etl.workflows.bisect.repository import Repository
    from benchlake.etl.workflows.bisect.scripts import named_files
    from benchlake.etl.workflows.bisect.search import Limits
    from benchlake.etl.workflows.bisect.worktree_pool import WorktreePool

    if bool(plan) == bool(command):
        raise UsageError("give one benchmark: either --plan FILE, or a command after --")
    if sum(map(bool, (plan, results, number, timed))) > 1:
        raise UsageError("--plan, --results, --number and --timed exclude each other; keep one")
    if results and (results.is_absolute() or ".." in results.parts):
        raise UsageError(f"--results {results} lies outside the work tree; give a path such as out/results.json")
    repository = Repository(repo)
    good, bad, preferred = _range_of(span, lake)
    line = repository.line(repository.resolve(good), repository.resolve(bad))
    benchmark: Benchmark
    if plan:
        from benchlake.etl.workflows.bisect.plans import PlanBenchmark

        benchmark = PlanBenchmark.load(plan, repository, test, [name for name, _ in preferred])
        texts = benchmark.texts()
        logging.getLogger("benchlake.etl.testbed.agent.runner").setLevel(logging.WARNING)
    elif command:
        texts = command
        words = command[0] if len(command) == 1 else command
        benchmark = CommandBenchmark(words, timeout, timed or None, results, number.value if number else None)
    asked = (repository.root, repository.subfolder, line[0], line[-1], build, test, metric, preferred[:1], benchmark)
    folder = _folder_for(asked, work_dir)
    choose = partial(choose_target, test=test, metric=metric, preferred=preferred)
    scripts = named_files([*texts, build or ""])
    with (
        _interruptible(),
        open_progress(folder, restart=restart) as progress,
        closing(WorktreePool(repository, folder, benchmark, build, timeout, scripts)) as workshop,
    ):
        outcome = bisection.bisect(repository, line, workshop, progress, choose, Limits(least_percent, max_pairs))
    for text in [msgspec.json.encode(outcome).decode()] if as_json else outcome.lines(repository.describe):
        print(re.sub(CONTROL_CHARACTERS, " ", text))
    raise typer.Exit(EXIT_STATUS[outcome.verdict])


@contextmanager
def _interruptible() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that a cancelled CI job cleans up too, and say how to resume."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        logging.getLogger(__name__).error("interrupted; give the same command again to resume")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _range_of(span: str, lake: str | None) -> "AlertRange":
    """The ends of RANGE, which is GOOD..BAD or the id of an alert."""
    from benchlake.commands.reading import open_context
    from benchlake.etl.workflows.bisect.alert_range import AlertRange, alert_range

    if ".." in span:
        good, bad = re.split(r"\.{2,3}", span, maxsplit=1)
        return AlertRange(good or "HEAD", bad or "HEAD", [])
    try:
        context = open_context(lake)
    except BenchlakeError as error:
        raise UsageError(f"{span!r} is not a range such as v1.2..HEAD, nor can it be an alert: {error}") from error
    return alert_range(context.snapshot, context.triaged, span)


def _folder_for(asked: object, work_dir: Path | None) -> Path:
    """The folder for work trees and progress. Its name is a hash of `asked`, so the same command resumes there."""
    from hashlib import blake2b

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchlake"
    return (work_dir or cache).resolve() / f"bisect-{blake2b(repr(asked).encode(), digest_size=8).hexdigest()}"
