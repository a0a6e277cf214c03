"""What is run at each commit, and which of its numbers is followed."""

import re
import shutil
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Protocol

from benchlake.etl.formats import MAX_FILE_BYTES, read_records
from benchlake.etl.testbed.agent.processes import Command, ProcessScope, TestError
from benchlake.etl.testbed.agent.profilers import choose_profiler, record_profile
from benchlake.etl.testbed.agent.profilers.known_profilers import AUTO
from benchlake.etl.testbed.agent.timing import time_command
from benchlake.models.errors import UnknownFormatError, UnreadableFileError, UsageError
from benchlake.models.records import Better, Dimensions, Measurement, Origin, Result

COMMAND_TEST_ID = "command"
"""The test's name where a command is timed or prints a bare number."""
_LONGEST_NUMBER_LINE = 1000  # a line with one number is short, so no more of it is searched
_MOST_LISTED_TESTS = 10  # keeps the error to one readable line
# A number that stands alone: not part of a word, of a version such as 1.2.3, or of 1,000.
_NUMBER = re.compile(r"(?<![\w.,+-])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?(?![\d,]|\.\d)")

Readings = dict[str, list[Measurement]]
"""The measurements of one run of the benchmark, by test id. A test's main metric comes first; a failed one has none."""
Profiles = dict[str, bytes]
"""Profile files by test id, or under ALL_TESTS."""
Stopwatch = Callable[[Command, Path, float], list[Measurement]]
"""Runs a command once in a folder, within a timeout, and measures it. Raises TestError."""
ALL_TESTS = ""
"""The key of a profile of the whole command, which belongs to every test that the command reports."""


class ProfileRequest(NamedTuple):
    profiler: str
    tests: Collection[str] | None
    """The tests that are needed, if not all are."""
    seconds: float
    """For how long a command is repeated, at most, to get enough samples."""
    wants_counts: bool
    """Whether `auto` should profile a compiled command with callgrind, which is slow but has no noise."""


class Benchmark(Protocol):
    """A command or a plan."""

    def run(self, folder: Path, tests: Collection[str] | None = None) -> list[Result]:
        """Run it once in `folder`: all of it, or at least `tests`. Raises TestError if it fails as a whole."""

    def profile(self, folder: Path, request: ProfileRequest) -> Profiles:
        """Run it under a profiler. Raises TestError if that gives no profile."""

    def texts(self) -> list[str]:
        """Every text in it that may name a script or a program."""


def results_in(data: bytes, name: str) -> list[Result]:
    """The results in a file of any format that `ingest` reads."""
    records = read_records(data, Origin(name, "local", datetime.now(UTC)))
    return [each for each in records if isinstance(each, Result)]


def readings_of(results: Iterable[Result]) -> Readings:
    return {each.test_id: each.measurements for each in results}


def wall_time(command: Command, folder: Path, timeout: float) -> list[Measurement]:
    return [Measurement("time", time_command(command, folder, timeout).seconds, "s", "lower")]


@dataclass
class CommandBenchmark:
    """A command as the benchmark: it is timed, or its output or results file is read."""

    command: Command
    timeout: float
    is_timed: bool | None = None
    """If None, the first output decides: the command is timed unless it prints results."""
    results: Path | None = None
    """The file that the command writes its results to, relative to the folder in which it runs."""
    number: Better | None = None
    """Which way is better, if the command prints a bare number."""
    stopwatch: Stopwatch = field(default=wall_time, repr=False)
    _profilers: dict[str, str] = field(default_factory=dict, repr=False)
    """The profiler that each request stood for. `auto` is settled once, so that all commits get the same one."""

    def run(self, folder: Path, tests: Collection[str] | None = None) -> list[Result]:
        if self.is_timed:
            return [_command_result(*self.stopwatch(self.command, folder, self.timeout))]
        try:
            return self._run_and_read(folder)
        except (UnreadableFileError, OSError) as error:
            if self.is_timed is None and not self.results and isinstance(error, UnknownFormatError):
                return self._switch_to_timing(folder)
            cure = "" if self.results else "; to time the command instead, add --timed"
            raise TestError(f"{self.results or 'the output'} cannot be read: {error}{cure}") from error

    def profile(self, folder: Path, request: ProfileRequest) -> Profiles:
        if request.profiler not in self._profilers:
            self._profilers[request.profiler] = choose_profiler(self.command, folder, self.timeout, request.profiler)
        profiler = self._profilers[request.profiler]
        if request.wants_counts and (request.profiler, profiler) == (AUTO, "perf") and shutil.which("valgrind"):
            profiler = "callgrind"
        return {ALL_TESTS: record_profile(self.command, folder, self.timeout, profiler, repeat_seconds=request.seconds)}

    def texts(self) -> list[str]:
        return [self.command] if isinstance(self.command, str) else list(self.command)

    def _run_and_read(self, folder: Path) -> list[Result]:
        if self.results:
            (folder / self.results).unlink(missing_ok=True)  # or an earlier run's file could be read
        with ProcessScope(folder) as scope:
            output = scope.run(self.command, self.timeout, capture=not self.results)
        if self.results:
            with (folder / self.results).open("rb") as file:
                return results_in(file.read(MAX_FILE_BYTES + 1), self.results.name)
        if self.number:
            return [_command_result(Measurement("value", _only_number(output), "", self.number))]
        if not (found := results_in(output.encode(), "output")) and self.is_timed is None:
            return self._switch_to_timing(folder)
        self.is_timed = False
        return found

    def _switch_to_timing(self, folder: Path) -> list[Result]:
        self.is_timed = True
        return self.run(folder)


def _command_result(*measurements: Measurement) -> Result:
    """The result of a command that names no tests of its own."""
    dimensions = Dimensions(COMMAND_TEST_ID)
    return Result(COMMAND_TEST_ID, datetime.now(UTC), True, dimensions, measurements=list(measurements))


def _only_number(output: str) -> float:
    """The one number on the last line. Raises TestError if there are none or several."""
    line = output.rpartition("\n")[2][:_LONGEST_NUMBER_LINE]
    if len(numbers := _NUMBER.findall(line)) != 1:
        raise TestError(f"the last line of the output must have one number, such as 12.5, but is {line[:80]!r}")
    return float(numbers[0])


class FollowedMetric(NamedTuple):
    """The one metric of one test that a bisection follows."""

    test_id: str
    metric: str
    unit: str
    better: Better

    def value_in(self, readings: Readings) -> float:
        """This metric's value in one run of the benchmark. Raises TestError if the run lacks it."""
        for each in readings.get(self.test_id, ()):
            if (each.metric, each.unit) == (self.metric, self.unit):
                return each.value
        raise TestError(f"{self.test_id} gave no {self.metric}")


def choose_target(
    readings: Readings, test: str | None, metric: str | None, preferred: Sequence[tuple[str, str]] = ()
) -> FollowedMetric:
    """The metric to follow: the one that is named, or else the alert's, or else the test's main one.

    `preferred` has the tests and metrics of an alert, the clearest first.
    """
    name = choose_test(list(readings), test, [test_id for test_id, _ in preferred])
    alert_metric = next((own for test_id, own in preferred if test_id.casefold() == name.casefold()), None)
    measured = {each.metric.casefold(): each for each in readings[name]}
    if not measured:
        raise TestError(f"{name} failed")
    if metric and metric.casefold() not in measured:
        raise UsageError(f"{name} has no metric {metric!r}; use one of: {', '.join(measured)}")
    wanted = metric or alert_metric or ""
    chosen = measured.get(wanted.casefold(), readings[name][0])
    return FollowedMetric(name, chosen.metric, chosen.unit, chosen.better)


def matching_tests(known: list[str], test: str | None) -> list[str]:
    """The known test whose id is `test`, or else those whose ids contain it, in any case. Without `test`, all."""
    part = (test or "").casefold()
    exact = [name for name in known if name.casefold() == part]
    return exact or [name for name in known if part in name.casefold()]


def require_tests(known: list[str], test: str | None) -> list[str]:
    """As `matching_tests`, but raises UsageError if there are tests and none matches."""
    if not (names := matching_tests(known, test)) and known:
        listed = ", ".join(known[:_MOST_LISTED_TESTS])
        raise UsageError(f"none of the benchmark's tests matches {test!r}; name one with --test: {listed}")
    return names


def choose_test(known: list[str], test: str | None, preferred: Sequence[str]) -> str:
    """The one known test whose id is `test` or contains it, in any case. Of several, the first that is `preferred`.

    Raises UsageError if that does not settle it.
    """
    names = matching_tests(known, test)
    if len(names) == 1:
        return names[0]
    spellings = {name.casefold(): name for name in names}
    for name in preferred:
        if name.casefold() in spellings:
            return spellings[name.casefold()]
    listed = ", ".join((names or known)[:_MOST_LISTED_TESTS]) or "none"
    raise UsageError(f"{len(names)} of the benchmark's tests match; name one with --test: {listed}")
