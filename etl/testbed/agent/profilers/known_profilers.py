"""The table of profilers."""

from functools import partial
from typing import NamedTuple

from benchlake.etl.testbed.agent.profilers.execution import Recorder
from benchlake.etl.testbed.agent.profilers.go import record_with_pprof
from benchlake.etl.testbed.agent.profilers.java import record_with_jfr
from benchlake.etl.testbed.agent.profilers.native import (
    record_faster_with_perf,
    record_with_callgrind,
    record_with_perf,
)
from benchlake.etl.testbed.agent.profilers.node import record_with_v8
from benchlake.etl.testbed.agent.profilers.own_command import FILE_PLACEHOLDER, record_with_own_command
from benchlake.etl.testbed.agent.profilers.python import record_under_py_spy, record_with_py_spy
from benchlake.models.errors import UsageError

AUTO = "auto"


class KnownProfiler(NamedTuple):
    name: str
    record: Recorder
    sees: str
    """What it can profile, for the error of a command that gave no samples."""
    second_way: Recorder | None = None
    """Takes the place of `record` if that returns no file."""
    faster: Recorder | None = None
    """Takes the place of `record`, at a higher rate, if one execution gives few samples."""


PROFILERS = (
    KnownProfiler("py-spy", record_with_py_spy, "Python that uses the processor", second_way=record_under_py_spy),
    KnownProfiler("pprof", record_with_pprof, "`go test -bench` without -exec or -cpuprofile"),
    KnownProfiler("v8", record_with_v8, "Node.js that ends by itself"),
    KnownProfiler("jfr", record_with_jfr, "a JVM that ends by itself"),
    KnownProfiler("perf", record_with_perf, "programs that use the processor", faster=record_faster_with_perf),
    KnownProfiler("callgrind", record_with_callgrind, "programs that end by themselves"),
)
PROFILER_NAMES = (AUTO, *(profiler.name for profiler in PROFILERS))


def check_profiler(text: str) -> None:
    """Raise UsageError unless the text names a profiler, or is a command that writes a profile."""
    if text not in PROFILER_NAMES and FILE_PLACEHOLDER not in text:
        raise UsageError(
            f"the profiler {text[:40]!r} is not known; "
            f"use one of {', '.join(PROFILER_NAMES)}, or a command that writes {FILE_PLACEHOLDER}"
        )


def profiler_for(text: str) -> KnownProfiler:
    """The row with this name, or else a row for the user's own command."""
    own = KnownProfiler("the profiler's command", partial(record_with_own_command, text), "what it is told to")
    return next((profiler for profiler in PROFILERS if profiler.name == text), own)
