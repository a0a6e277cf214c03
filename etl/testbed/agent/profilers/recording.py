"""Recording one profile of a command, from as many executions as it takes."""

import math
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from benchlake.etl.testbed.agent.processes import Command, ProcessScope, TestError
from benchlake.etl.testbed.agent.profilers.detection import detect_profiler
from benchlake.etl.testbed.agent.profilers.execution import Execution, Recorder
from benchlake.etl.testbed.agent.profilers.known_profilers import AUTO, KnownProfiler, check_profiler, profiler_for
from benchlake.etl.testbed.agent.profilers.merging import as_one_file, read_recorded
from benchlake.models.profiles.profile import Profile

ENOUGH_SAMPLES = 3000
"""With these, a function's share of 10% is known to half a point."""
REPEAT_SECONDS = 10.0
"""No further execution starts after this long. Go and Java take 1,000 samples of one thread in that time."""
_FEW_SAMPLES = 1000  # with more, repeating the command is about as quick as starting again at a higher rate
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
    deadline = time.monotonic() + repeat_seconds

    def execute(recorder: Recorder) -> list[Profile] | None:
        """The profiles of one execution that have samples, or None if the profiler reached no process."""
        reset()
        with tempfile.TemporaryDirectory(prefix="benchlake-profile-") as output, ProcessScope(folder, variables) as own:
            try:
                files = recorder(Execution(command, own, timeout, Path(output)))
                return read_recorded(files) if files else None
            except TestError as error:
                raise TestError(f"{chosen.name}: {error}") from error

    if recorded := _gather(chosen, execute, deadline):
        return as_one_file(recorded)
    raise TestError(
        f"{chosen.name} took no samples, as it sees only {chosen.sees}; "
        "give the benchmark more work, or name another profiler"
    )


def _gather(
    profiler: KnownProfiler, execute: Callable[[Recorder], list[Profile] | None], deadline: float
) -> list[Profile]:
    """The profiles of a first execution, and of as many more as are needed and can start before the deadline."""
    recorder = profiler.record
    recorded = execute(recorder)
    if other := _better_recorder(profiler, recorded):
        recorder = other
        recorded = execute(recorder)  # the first is dropped, as samples at two rates have no common noise
    if recorded is None:
        return []
    executions = 1
    while _needs_more(recorded, executions) and time.monotonic() < deadline:
        recorded += execute(recorder) or []
        executions += 1
    return recorded


def _better_recorder(profiler: KnownProfiler, first: list[Profile] | None) -> Recorder | None:
    """The recorder to change to after a first execution that gave these profiles, if there is one."""
    if first is None:
        return profiler.second_way
    return profiler.faster if _samples_in(first) < _FEW_SAMPLES else None


def _needs_more(recorded: list[Profile], executions: int) -> bool:
    """True if another execution would help. Exact counts have no noise, so one is enough."""
    return _samples_in(recorded) < ENOUGH_SAMPLES if recorded else executions < _MOST_EMPTY_EXECUTIONS


def _samples_in(profiles: list[Profile]) -> float:
    return sum(math.inf if profile.samples is None else profile.samples for profile in profiles)
