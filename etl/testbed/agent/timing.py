"""The time and memory that one execution of a command takes."""

import ctypes
import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.testbed.agent.processes import Command, ProcessScope, ends_within

# Linux counts a parent's memory towards its child's peak. So a small shell forks a second one, which tells its id, ends
# the first to become our child, and waits for a line before it turns into the command. None of that is timed.
_GATE = 'echo $$; kill -KILL $PPID; read -r _ && exec "$@" </dev/null >/dev/null'
_LAUNCHER = ("sh", "-c", '"$@"; exit', "sh", "sh", "-c", _GATE, "sh")
_PR_SET_CHILD_SUBREAPER = 36  # from <linux/prctl.h>


class Timing(NamedTuple):
    """What one execution took. Times are in seconds, and include those of the children that the command waited for."""

    seconds: float
    user: float
    system: float
    peak_memory: int
    """The resident bytes of its largest process."""


def time_command(
    command: Command, cwd: Path | None, timeout: float, variables: Mapping[str, str] | None = None
) -> Timing:
    """Run the command once, and measure it. Raises CommandError if it fails or hangs. It leaves no process behind."""
    gate, opener = os.pipe()
    pid = None
    try:
        with ProcessScope(cwd, variables) as scope:
            with _adopting_orphans():
                running = scope.start(command, capture=True, launcher=_LAUNCHER, stdin=gate)
                ends_within(running.process.pid, math.inf)
            pid = int(running.take_output())
            started = time.perf_counter()
            os.write(opener, b"\n")
            running.await_end(pid, timeout)
            seconds = time.perf_counter() - started
    finally:
        os.close(gate)
        os.close(opener)
        if pid:
            usage = os.wait4(pid, os.WNOHANG)[2]
    return Timing(seconds, usage.ru_utime, usage.ru_stime, usage.ru_maxrss * 1024)  # Linux counts in KiB


@contextmanager
def _adopting_orphans() -> Iterator[None]:
    """Meanwhile, a descendant whose parent ends becomes our child, so that we can wait for it and read its usage."""
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
