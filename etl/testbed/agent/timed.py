"""Repeated timing of a command."""

import statistics
import time

from benchlake.etl.testbed.agent import telemetry
from benchlake.etl.testbed.agent.bench import Bench
from benchlake.etl.testbed.agent.methods import Measured
from benchlake.etl.testbed.agent.plan import Timed
from benchlake.etl.testbed.agent.timing import Timing, time_command


def measure_time(spec: Timed, bench: Bench) -> Measured:
    """The result has the keys of an entry of the plain format."""

    def once() -> Timing:
        return time_command(spec.command, bench.scope.cwd, bench.patience(), bench.scope.variables)

    timings = []
    for _ in range(spec.warmup_runs + spec.runs):
        bench.reset()
        timings.append(once())
    seconds, user, system, memory = zip(*timings[spec.warmup_runs :], strict=True)
    usage = {
        "process_user_seconds": statistics.fmean(user),
        "process_system_seconds": statistics.fmean(system),
        "process_peak_memory_bytes": statistics.median(memory),
    }
    lines = [f"{name} {value} {time.time_ns() // 10**6}" for name, value in usage.items()]
    lines += telemetry.capture(bench, "time", statistics.median(seconds) / 3, once)
    return Measured({"metric": "time", "samples": list(seconds), "unit": "s", "better": "lower"}, lines)
