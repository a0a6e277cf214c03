"""Timing a command on a busy machine, where much of its wall time is spent queueing for a core."""

import os
import re
import resource
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.testbed.agent.processes import Command, ProcessScope
from benchlake.models.records import Measurement

TIME = "time"
CPU_TIME = "cpu_time"
UNQUEUED_TIME = "time without queueing"
"""The wall time less the waits for a core. Unlike CPU time, it includes sleeping and waiting for a disk or a lock."""
TIME_AT_EQUAL_CPU = "time_at_equal_cpu"
"""What UNQUEUED_TIME would be if both runs of a pair had taken the same CPU time. It changes only with the waiting,
and so is free of the noise in the processor's speed."""
SERIAL_SHARE = 0.9
"""Linux tells the queueing of one thread. That stands for the command if the thread did this share of its work."""
_NANOSECOND = 1e-9
# A line for sh that runs one program, perhaps in another folder.
_ONE_PROGRAM = re.compile(r"(?P<cd>\s*cd [^;&|\n]+&&)?\s*(?P<call>(?P<program>[\w./~+-]+)(?: (?:[^;&|\n]|>&\d)*)?)")


class _Schedule(NamedTuple):
    """The seconds for which a thread has run, and for which it was ready to run but had no core."""

    running: float
    queueing: float


def times_of(command: Command, folder: Path, timeout: float) -> list[Measurement]:
    """Run the command once. Returns its TIME and CPU_TIME, and its UNQUEUED_TIME if that is known."""
    cpu_before = _cpu_of_children()
    with ProcessScope(folder) as scope:
        # The clock starts first, since the command may be far along when `start` returns.
        started = time.perf_counter()
        own_cpu = time.thread_time()
        running = scope.start(_without_fork(command))
        preparing = time.thread_time() - own_cpu
        own_queueing = _schedule_of("thread-self").queueing
        running.await_end(running.process.pid, timeout)
        wall = time.perf_counter() - started - preparing
        # This process too may have queued for a core before it could stop the clock.
        lateness = _schedule_of("thread-self").queueing - own_queueing
        main_thread = _schedule_of(str(running.process.pid))
    times = {TIME: wall, CPU_TIME: _cpu_of_children() - cpu_before}
    if main_thread.running >= SERIAL_SHARE * times[CPU_TIME]:
        times[UNQUEUED_TIME] = max(wall - main_thread.queueing - lateness, main_thread.running)
    return _in_seconds(times)


def comparable(base: list[Measurement], head: list[Measurement]) -> tuple[list[Measurement], list[Measurement]]:
    """A pair's measurements. If both have UNQUEUED_TIME, that becomes their TIME, and they get TIME_AT_EQUAL_CPU.

    If only one had its queueing taken off, the other would look slower on a busy machine.
    """
    before = {each.metric: each.value for each in base}
    after = {each.metric: each.value for each in head}
    if UNQUEUED_TIME not in before or UNQUEUED_TIME not in after:
        return _without_unqueued(base), _without_unqueued(head)
    mean_cpu = (before[CPU_TIME] + after[CPU_TIME]) / 2

    def unqueued(times: dict[str, float]) -> list[Measurement]:
        at_equal_cpu = times[UNQUEUED_TIME] - times[CPU_TIME] + mean_cpu
        return _in_seconds({TIME: times[UNQUEUED_TIME], CPU_TIME: times[CPU_TIME], TIME_AT_EQUAL_CPU: at_equal_cpu})

    return unqueued(before), unqueued(after)


def _without_unqueued(measurements: list[Measurement]) -> list[Measurement]:
    return [each for each in measurements if each.metric != UNQUEUED_TIME]


def _in_seconds(times: dict[str, float]) -> list[Measurement]:
    return [Measurement(metric, seconds, "s", "lower") for metric, seconds in times.items()]


def _without_fork(command: Command) -> Command:
    """A line that runs one program, with `exec` before that. Otherwise sh forks, and the queueing is its child's."""
    found = _ONE_PROGRAM.fullmatch(command) if isinstance(command, str) else None
    if found and ("/" in found["program"] or shutil.which(found["program"])):
        return f"{found['cd'] or ''} exec {found['call']}".strip()
    return command


def _schedule_of(thread: str) -> _Schedule:
    """What /proc says of a thread, even one that has ended. Zeros on a kernel that does not count them."""
    path = Path("/proc", thread, "schedstat")
    if not os.access(path, os.R_OK):
        return _Schedule(0, 0)
    running, queueing, _ = path.read_text().split()
    return _Schedule(int(running) * _NANOSECOND, int(queueing) * _NANOSECOND)


def _cpu_of_children() -> float:
    """The CPU seconds of all the children that have been reaped, which a scope does when it is left."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
