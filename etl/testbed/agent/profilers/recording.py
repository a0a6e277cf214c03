"""Recording one profile of a command, from as many executions as it takes."""

import itertools
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from benchlake.etl.testbed.agent.processes import Command, ProcessScope, TestError
from benchlake.etl.testbed.agent.profilers.detection import detect_profiler
from benchlake.etl.testbed.agent.profilers.execution import Execution
from benchlake.etl.testbed.agent.profilers.known_profilers import AUTO, check_profiler, profiler_for
from benchlake.etl.testbed.agent.profilers.merging import as_one_file, read_recorded
from benchlake.models.profiles.profile import Profile

ENOUGH_SAMPLES = 3000
"""With these, a function's share of 10% is known to half a point."""
REPEAT_SECONDS = 10.0
"""No further execution starts after this long. Go and Java take 1,000 samples of one thread in that time."""
_MOST_EMPTY_EXECUTIONS = 20  # a very short command may give no sample now and then, but not so often in a row


def choose_profiler(
    command: Command, folder: Path, timeout: float, profiler: str = AUTO, variables: Mapping[str, str] | None = None
) -> str:
    """`profiler`, or the one that `auto` stands for, which costs one run of the command. Raises TestError.

    Call it once where several commits are profiled, so that all get the same profiler.
    """
    check_profiler(profiler)
    if profiler != AUTO:
        return profiler
    with ProcessScope(folder, variables) as scope:
        return detect_profiler(command, scope, timeout)


def record_profile(
    command: Command,
    folder: Path,
    timeout: float,
    profiler: str = AUTO,
    *,
    variables: Mapping[str, str] | None = None,
    reset: Callable[[], object] = lambda: None,
    repeat_seconds: float = REPEAT_SECONDS,
) -> bytes:
    """Run the command in `folder` under a profiler, and return a file that `read_profile` reads.

    `profiler` is one of PROFILER_NAMES or the user's own command. The command is repeated until there are enough
    samples or `repeat_seconds` have passed; `timeout` is for each execution, and `reset` is called before each.
    Raises TestError.
    """
    if profiler == AUTO:
        reset()
    chosen = profiler_for(choose_profiler(command, folder, timeout, profiler, variables))

    def execute(way: Callable[[Execution], list[Path]]) -> list[Profile] | None:
        """The profiles of one execution that have samples, or None if the profiler did not reach any process."""
        reset()
        with tempfile.TemporaryDirectory(prefix="benchlake-profile-") as output, ProcessScope(folder, variables) as own:
            try:
                files = way(Execution(command, own, timeout, Path(output)))
                return read_recorded(files) if files else None
            except TestError as error:
                raise TestError(f"{chosen.name}: {error}") from error

    for way in filter(None, (chosen.record, chosen.second_way)):
        if recorded := _repeated(partial(execute, way), repeat_seconds):
            return as_one_file(recorded)
    raise TestError(
        f"{chosen.name} took no samples, as it sees only {chosen.sees}; "
        "give the benchmark more work, or name another profiler"
    )


def _repeated(execute: Callable[[], list[Profile] | None], seconds: float) -> list[Profile]:
    """The profiles of as many executions as are needed and can start within `seconds`, and at least of one."""
    deadline = time.monotonic() + seconds
    recorded: list[Profile] = []
    for executions in itertools.count(1):
        profiles = execute()
        recorded += profiles or []
        if profiles is None or not _needs_more(recorded, executions) or time.monotonic() > deadline:
            break
    return recorded


def _needs_more(recorded: list[Profile], executions: int) -> bool:
    """True if another execution would help. Exact counts have no noise, so one is enough."""
    if not recorded:
        return executions < _MOST_EMPTY_EXECUTIONS
    counts = [profile.samples for profile in recorded]
    return None not in counts and sum(filter(None, counts)) < ENOUGH_SAMPLES
