"""Counting a benchmark's instructions with valgrind's cachegrind. A busy machine does not change that count."""

import re
import shutil
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from benchlake.etl.testbed.agent.plan import PlannedTest, Timed, stored_id
from benchlake.etl.testbed.agent.processes import Command, ProcessScope, TestError
from benchlake.etl.workflows.measuring.benchmarks import Benchmark, CommandBenchmark, ProfileRequest, Profiles
from benchlake.etl.workflows.measuring.plans import PlanBenchmark, with_keys
from benchlake.models.errors import UsageError
from benchlake.models.records import Measurement, Result

INSTRUCTIONS = "instructions"
LEAST_PERCENT = 0.1
"""The default least change. Counts repeat far more closely than this, even an interpreter's."""
FIXED_VARIABLES = ("PYTHONHASHSEED=0", "PERL_HASH_SEED=0")
"""Random hashes would change the work that a dictionary takes from run to run."""
_CACHEGRIND = ("valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes", "--vgdb=no", "--quiet")
_TOTAL = re.compile(rb"^summary: (\d+)", re.MULTILINE)


def counting(benchmark: Benchmark) -> Benchmark:
    """The same benchmark, with instructions as its only metric. Raises UsageError if they cannot be counted."""
    if not shutil.which("valgrind"):
        raise UsageError("--instructions needs valgrind; install it")
    if isinstance(benchmark, CommandBenchmark):
        return replace(benchmark, is_timed=True, stopwatch=count_instructions)
    assert isinstance(benchmark, PlanBenchmark)
    if traffic := [test.id for test in benchmark.plan.tests if not isinstance(test.spec, Timed)]:
        raise UsageError(f"{traffic[0]} sends traffic, so it has no instructions to count; choose others with --test")
    return _CountedPlan(benchmark)


def count_instructions(command: Command, folder: Path, timeout: float) -> list[Measurement]:
    """Run the command once, and count the instructions of all its processes. Raises TestError."""
    with tempfile.TemporaryDirectory() as output, ProcessScope(folder) as scope:
        scope.start(command, launcher=_launcher(Path(output))).wait(timeout)
        return _count_in(Path(output))


@dataclass(frozen=True)
class _CountedPlan:
    """A plan whose tests each run their command once under cachegrind. Their set-up is not counted."""

    plain: PlanBenchmark

    def run(self, folder: Path, tests: Collection[str] | None = None) -> list[Result]:
        plan = self.plain.only(tests).plan
        with tempfile.TemporaryDirectory() as output:
            # These names are equally long whichever tests run, like everything else in a command's environment.
            folders = {stored_id(test): Path(tempfile.mkdtemp(dir=output)) for test in plan.tests}
            counted = [_under_cachegrind(test, folders[stored_id(test)]) for test in plan.tests]
            results = PlanBenchmark(plan._replace(tests=counted)).run(folder)
            return [
                structs.replace(each, measurements=_count_in(folders[each.test_id])) if each.passed else each
                for each in results
            ]

    def profile(self, folder: Path, request: ProfileRequest) -> Profiles:
        return self.plain.profile(folder, request)

    def texts(self) -> list[str]:
        return self.plain.texts()


def _under_cachegrind(test: PlannedTest, output: Path) -> PlannedTest:
    assert isinstance(test.spec, Timed)
    command = test.spec.command
    words = ["sh", "-c", command] if isinstance(command, str) else command
    return with_keys(test, command=[*_launcher(output), *words], runs=1, warmup_runs=0, telemetry=[])


def _launcher(output: Path) -> list[str]:
    """The words in front of a command that make each of its processes write its count into `output`."""
    return ["env", *FIXED_VARIABLES, *_CACHEGRIND, f"--cachegrind-out-file={output}/%p", "--"]


def _count_in(output: Path) -> list[Measurement]:
    totals = [int(total) for file in output.iterdir() for total in _TOTAL.findall(file.read_bytes())]
    if not totals:
        raise TestError("valgrind wrote no count; the command must end by itself")
    return [Measurement(INSTRUCTIONS, sum(totals), "count", "lower")]
