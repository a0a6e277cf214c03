"""The options and the set-up of the commands that build and measure commits: `bisect`, `ab` and `backfill`."""

import logging
import os
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer
from typer import Argument, Option

from benchlake.commands.options import INTERRUPTED
from benchlake.models.errors import UsageError

if TYPE_CHECKING:
    from benchlake.etl.workflows.measuring.benchmarks import Benchmark
    from benchlake.etl.workflows.measuring.repository import Repository
    from benchlake.etl.workflows.measuring.worktree_pool import WorktreePool

DEFAULT_TIMEOUT = 3600  # seconds, which is enough for a large build
DEFAULT_PROFILER = "auto"
HOW_TO_RESUME = "interrupted; give the same command again to resume"


class Direction(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


BenchmarkCommand = Annotated[
    list[str] | None, Argument(metavar="[-- COMMAND]", help="The benchmark: a program, or one line for sh.")
]
Plan = Annotated[Path | None, Option(metavar="FILE", help="The benchmark is this plan, not a command.")]
Build = Annotated[str | None, Option(metavar="LINE", help="Builds a commit, in its own work tree.")]
Results = Annotated[Path | None, Option(metavar="FILE", help="The command writes its results here.")]
PrintsNumber = Annotated[Direction | None, Option(help="The command prints a plain number, and this way is better.")]
IsTimed = Annotated[bool, Option("--timed", help="Time the command, even if it prints results.")]
Timeout = Annotated[float, Option(min=0.001, metavar="SECONDS", help="For each build and command.")]
Repo = Annotated[Path, Option(metavar="FOLDER", help="The checkout. It is left as it is.")]
WorkDir = Annotated[
    Path | None, Option(metavar="FOLDER", help="For work trees and progress. Default: in the user's cache.")
]
Restart = Annotated[bool, Option("--restart", help="Forget an interrupted attempt.")]
Profiler = Annotated[str, Option(metavar="auto|none|NAME|COMMAND", help="What records a profile of the benchmark.")]


class Setup(NamedTuple):
    """What the shared options say: the repository, and how to build and measure one of its commits."""

    repository: "Repository"
    benchmark: "Benchmark"
    build: str | None
    timeout: float

    def folder_for(self, command: str, asked: object, work_dir: Path | None) -> Path:
        """The folder for work trees and progress. Its name is a hash of `asked` and of this set-up.

        So the same command line finds it again. Call it before the benchmark has run, which may change that.
        """
        from hashlib import blake2b

        whole = (self.repository.root, self.repository.subfolder, self.build, self.benchmark, asked)
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchlake"
        return (work_dir or cache).resolve() / f"{command}-{blake2b(repr(whole).encode(), digest_size=8).hexdigest()}"

    def pool(self, folder: Path) -> "WorktreePool":
        """Work trees in `folder`. Close the pool to remove them."""
        from benchlake.etl.workflows.measuring.scripts import named_files
        from benchlake.etl.workflows.measuring.worktree_pool import WorktreePool

        scripts = named_files([*self.benchmark.texts(), self.build or ""])
        return WorktreePool(self.repository, folder, self.benchmark, self.build, self.timeout, scripts)


def set_up(
    command: list[str] | None,
    *,
    plan: Path | None,
    build: str | None,
    results: Path | None,
    number: Direction | None,
    timed: bool,
    timeout: float,
    repo: Path,
) -> Setup:
    """Check the shared options, and open the repository and the plan. Raises UsageError."""
    from benchlake.etl.workflows.measuring.benchmarks import CommandBenchmark
    from benchlake.etl.workflows.measuring.plans import PlanBenchmark
    from benchlake.etl.workflows.measuring.repository import Repository

    if bool(plan) == bool(command):
        raise UsageError("give one benchmark: either --plan FILE, or a command after --")
    if sum(map(bool, (plan, results, number, timed))) > 1:
        raise UsageError("--plan, --results, --number and --timed exclude each other; keep one")
    if results and (results.is_absolute() or ".." in results.parts):
        raise UsageError(f"--results {results} lies outside the work tree; give a path such as out/results.json")
    repository = Repository(repo)
    benchmark: Benchmark
    if plan:
        benchmark = PlanBenchmark.load(plan, repository)
        # The runner would log a line for each of hundreds of runs.
        logging.getLogger("benchlake.etl.testbed.agent.runner").setLevel(logging.WARNING)
    elif command:
        words = command[0] if len(command) == 1 else command
        benchmark = CommandBenchmark(words, timeout, timed or None, results, number.value if number else None)
    return Setup(repository, benchmark, build, timeout)


def ends_of(span: str) -> tuple[str, str]:
    """The two names in a range such as `v1.2..main`. One that is left out is HEAD. Raises UsageError."""
    if ".." not in span:
        raise UsageError(f"{span!r} is not a range; write two commits with dots between them, as in {span}..HEAD")
    older, newer = re.split(r"\.{2,3}", span, maxsplit=1)
    return older or "HEAD", newer or "HEAD"


def profiler_of(option: str) -> str | None:
    """The value of `--profiler` as `WorktreePool.profile` takes it, or None if nothing is to be profiled.

    Raises UsageError for an unknown name.
    """
    from benchlake.etl.testbed.agent.profilers import check_profiler

    if option == "none":
        return None
    check_profiler(option)
    return option


@contextmanager
def interruptible(message: str) -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that a cancelled CI job cleans up too. Either logs `message` and ends the command."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        logging.getLogger(__name__).error(message)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, earlier)
