"""Repeated timing of a command."""

import statistics
import time

from benchlake.etl.testbed.agent import telemetry
from benchlake.etl.testbed.agent.command_runner import CommandRunner
from benchlake.etl.testbed.agent.methods import MethodResult
from benchlake.etl.testbed.agent.plan import Timed
from benchlake.etl.testbed.agent.profile_trial import profile_command
from benchlake.etl.testbed.agent.timing import Timing, time_command


def measure_time(spec: Timed, commands: CommandRunner) -> MethodResult:
    """Time the command `spec.runs` times after its warm-up runs. The result has the keys of a plain format entry."""

    def time_once() -> Timing:
        return time_command(spec.command, commands.scope.cwd, commands.time_limit(), commands.scope.variables)

    timings = []
    for _ in range(spec.warmup_runs + spec.runs):
        commands.reset()
        timings.append(time_once())
    seconds, user, system, memory = zip(*timings[spec.warmup_runs :], strict=True)
    usage = {
        "process_user_seconds": statistics.fmean(user),
        "process_system_seconds": statistics.fmean(system),
        "process_peak_memory_bytes": statistics.median(memory),
    }
    lines = [f"{name} {value} {time.time_ns() // 10**6}" for name, value in usage.items()]
    lines += telemetry.capture(commands, "time", statistics.median(seconds), time_once)
    result = {"metric": "time", "samples": list(seconds), "unit": "s", "better": "lower"}
    return MethodResult(result, lines, profile_command(spec, commands))
