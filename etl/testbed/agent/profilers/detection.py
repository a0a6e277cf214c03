"""Which profiler suits a command.

The words of `make bench` or `./run.sh` do not say what does the work. So the command is run once, and its processes are
watched.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from benchlake.etl.testbed.agent.processes import Command, ProcessScope, ends_within
from benchlake.etl.testbed.agent.profilers.go import runs_test_binary
from benchlake.etl.testbed.agent.profilers.native import perf_works

_SHORTEST_PAUSE_SECONDS = 0.005  # no interpreter starts and ends in less
_PAUSE_SHARE = 0.02  # of the time so far, so that a long command is not disturbed more than is needed
_NATIVE = "native"
# The profiler for a process, by the name of its executable file.
_INTERPRETERS = {
    "py-spy": re.compile(r"python[\d.]*[a-z]?"),
    "v8": re.compile(r"node(js)?(-?\d+)?"),
    "jfr": re.compile(r"java"),
}
# Programs that start or build a benchmark, by the name of the process or of its script. They may be busier than a
# short benchmark is.
_HELPERS = re.compile(
    r"(ba|da|z)?sh|env|g?make|ninja|cargo|rustc|cc1(plus)?|as|ld|go|compile|asm|link|vet|javac"
    r"|uvx?|poetry|pdm|hatch|tox|nox|(npm|npx|pnpm|yarn)([ .-].*)?"
)


def detect_profiler(command: Command, scope: ProcessScope, timeout: float) -> str:
    """Run the command, and name the profiler for the kind of process that was busiest. Raises CommandError."""
    if runs_test_binary(command):
        return "pprof"
    running = scope.start(command, capture=True)
    root = psutil.Process(running.process.pid)
    start = time.monotonic()
    busy: dict[str, float] = defaultdict(float)
    pause = _SHORTEST_PAUSE_SECONDS
    while not ends_within(root.pid, pause) and (elapsed := time.monotonic() - start) < timeout:
        for kind in _busy_kinds(root):
            busy[kind] += pause
        pause = max(_SHORTEST_PAUSE_SECONDS, elapsed * _PAUSE_SHARE)
    running.await_end(root.pid, 0)
    kind = max(busy, key=busy.__getitem__, default=_NATIVE)
    if kind != _NATIVE:
        return kind
    return "perf" if perf_works(scope) else "callgrind"


def _busy_kinds(root: psutil.Process) -> Iterator[str]:
    """The kind of each process, from `root` down, that has a thread at work just now."""
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error, OSError):  # it may end at any moment
            if _is_at_work(process) and not _is_helper(process):
                yield _kind_of(process)


def _is_helper(process: psutil.Process) -> bool:
    name = process.name()
    scripts = process.cmdline()[1:2] if name == "node" else []  # npm takes its own name only once it has loaded
    return any(_HELPERS.fullmatch(Path(each).name) for each in (name, *scripts))


def _is_at_work(process: psutil.Process) -> bool:
    # psutil tells only the state of the first thread, which in Java and Go mostly waits.
    states = (path.read_bytes().rpartition(b") ")[2] for path in Path(f"/proc/{process.pid}/task").glob("*/stat"))
    return any(state.startswith(b"R") for state in states)


def _kind_of(process: psutil.Process) -> str:
    """The name of the profiler for this process, or `native`."""
    program = Path(process.exe()).name
    if program.endswith(".test") and (parent := process.parent()) and parent.name() == "go":
        return "pprof"
    return next((name for name, pattern in _INTERPRETERS.items() if pattern.fullmatch(program)), _NATIVE)
