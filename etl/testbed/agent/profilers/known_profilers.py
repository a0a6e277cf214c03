"""The table of profilers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.testbed.agent.profilers.execution import Execution
from benchlake.etl.testbed.agent.profilers.go import record_with_pprof
from benchlake.etl.testbed.agent.profilers.java import record_with_jfr
from benchlake.etl.testbed.agent.profilers.native import record_with_callgrind, record_with_perf
from benchlake.etl.testbed.agent.profilers.node import record_with_v8
from benchlake.etl.testbed.agent.profilers.own_command import FILE_PLACEHOLDER, record_with_own_command
from benchlake.etl.testbed.agent.profilers.python import record_under_py_spy, record_with_py_spy
from benchlake.models.errors import UsageError

AUTO = "auto"


class Profiler(NamedTuple):
    name: str
    record: Callable[[Execution], list[Path]]
    """Runs the command once, and returns the files that `read_profile` can read. Raises TestError."""
    sees: str
    """What it can profile, for the error of a command that gave no samples."""
    second_way: Callable[[Execution], list[Path]] | None = None
    """Takes the place of `record` if that returns no file."""


PROFILERS = (
    Profiler("py-spy", record_with_py_spy, "Python that uses the processor", record_under_py_spy),
    Profiler("pprof", record_with_pprof, "`go test -bench` without -exec or -cpuprofile"),
    Profiler("v8", record_with_v8, "Node.js that ends by itself"),
    Profiler("jfr", record_with_jfr, "a JVM that ends by itself"),
    Profiler("perf", record_with_perf, "programs that use the processor"),
    Profiler("callgrind", record_with_callgrind, "programs that end by themselves"),
)
PROFILER_NAMES = (AUTO, *(profiler.name for profiler in PROFILERS))


def check_profiler(text: str) -> None:
    """Raise UsageError unless the text names a profiler, or is a command that writes a profile."""
    if text not in PROFILER_NAMES and FILE_PLACEHOLDER not in text:
        raise UsageError(
            f"the profiler {text[:40]!r} is not known; "
            f"use one of {', '.join(PROFILER_NAMES)}, or a command that writes {FILE_PLACEHOLDER}"
        )


def profiler_for(text: str) -> Profiler:
    """The row with this name, or else a row for the user's own command."""
    own = Profiler("the profiler's command", partial(record_with_own_command, text), "what it is told to")
    return next((profiler for profiler in PROFILERS if profiler.name == text), own)
