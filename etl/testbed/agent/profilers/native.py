"""Compiled programs, with perf or with valgrind's callgrind."""

import tempfile
from pathlib import Path

from benchlake.etl.testbed.agent.processes import CommandError, ProcessScope
from benchlake.etl.testbed.agent.profilers.execution import Execution

# Samples a second. Each takes 8 kB, so only a short command can have the high rate. They are primes, so that they are
# not in step with the program's own timers.
_LOW_RATE = 199
_HIGH_RATE = 2999
_PERF_OPTIONS = (
    "--event=cpu-clock",  # virtual machines have no hardware counters
    "--call-graph=dwarf",  # optimised C and Rust have no frame pointers
    "--no-buildid",  # or perf copies every binary to ~/.debug
    "--no-buildid-cache",
    "--no-bpf-event",  # or perf takes a second to end
    "--quiet",
)
_CHECK_SECONDS = 30  # ample for perf to record a program that does nothing


def perf_works(scope: ProcessScope) -> bool:
    """True if perf is installed, and the system allows it to record."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            scope.run(["perf", "record", *_PERF_OPTIONS, f"--output={folder}/perf.data", "true"], _CHECK_SECONDS)
        except CommandError:
            return False
    return True


def record_with_perf(execution: Execution, rate: int = _LOW_RATE) -> list[Path]:
    """Run the command, and return the text of `perf script` for all of its processes."""
    perf = execution.find_program("perf", "install linux-perf, or use callgrind")
    data = execution.output / "perf.data"
    execution.run(launcher=[perf, "record", *_PERF_OPTIONS, f"--freq={rate}", f"--output={data}", "--"])
    return [execution.convert([perf, "script", "--no-inline", f"--input={data}"], execution.output / "perf.txt")]


def record_faster_with_perf(execution: Execution) -> list[Path]:
    return record_with_perf(execution, _HIGH_RATE)


def record_with_callgrind(execution: Execution) -> list[Path]:
    """Run the command, and return callgrind's file for each of its processes."""
    valgrind = execution.find_program("valgrind", "install it, or install perf and allow it to record")
    target = f"--callgrind-out-file={execution.output}/%p.callgrind"
    # The signals with which Go interrupts its goroutines crash callgrind.
    variables = {"GODEBUG": f"asyncpreemptoff=1,{execution.variable('GODEBUG')}"}
    execution.run([valgrind, "--tool=callgrind", "--quiet", "--trace-children=yes", target, "--"], variables)
    return sorted(execution.output.glob("*.callgrind"))
