"""What is run at each commit, and which of its numbers is followed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.formats import MAX_FILE_BYTES, read_records
from benchlake.etl.testbed.agent.processes import Command, Scope, TestError
from benchlake.etl.testbed.agent.timing import time_command
from benchlake.models.errors import UnknownFormatError, UnreadableFileError, UsageError
from benchlake.models.records import Better, Measurement, Origin, Result

COMMAND = "command"
_NUMBER = re.compile(r"(?<![\w.,+-])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?(?![\d,]|\.\d)")

Readings = dict[str, list[Measurement]]
"""By test id. A test's main metric comes first."""
Benchmark = Callable[[Path], Readings]
"""Runs once in this folder. Raises TestError."""


def readings_of(data: bytes, name: str) -> Readings:
    records = read_records(data, Origin(name, "bisect", datetime.now(UTC)))
    return {each.test_id: each.measurements for each in records if isinstance(each, Result)}


@dataclass
class CommandBenchmark:
    """The first output decides whether the command's results are read or it is timed, unless that is given."""

    command: Command
    timeout: float
    is_timed: bool | None = None
    results: Path | None = None
    number: Better | None = None

    def __call__(self, folder: Path) -> Readings:
        if self.is_timed:
            seconds = time_command(self.command, folder, self.timeout).seconds
            return {COMMAND: [Measurement("time", seconds, "s", "lower")]}
        try:
            return self._read(folder)
        except (UnreadableFileError, OSError) as error:
            if self.is_timed is None and not self.results and isinstance(error, UnknownFormatError):
                return self._timed_from_now(folder)
            cure = "" if self.results else "; to time the command instead, add --timed"
            raise TestError(f"{self.results or 'the output'} cannot be read: {error}{cure}") from error

    def _read(self, folder: Path) -> Readings:
        if self.results:
            (folder / self.results).unlink(missing_ok=True)
        with Scope(folder) as scope:
            output = scope.run(self.command, self.timeout, capture=not self.results)
        if self.results:
            with (folder / self.results).open("rb") as file:
                return readings_of(file.read(MAX_FILE_BYTES + 1), self.results.name)
        if self.number:
            return {COMMAND: [Measurement("value", _only_number(output), "", self.number)]}
        if not (found := readings_of(output.encode(), "output")) and self.is_timed is None:
            return self._timed_from_now(folder)
        self.is_timed = False
        return found

    def _timed_from_now(self, folder: Path) -> Readings:
        self.is_timed = True
        return self(folder)


def _only_number(output: str) -> float:
    line = output.rpartition("\n")[2][:1000]
    if len(numbers := _NUMBER.findall(line)) != 1:
        raise TestError(f"the last line of the output must have one number, such as 12.5, but is {line[:80]!r}")
    return float(numbers[0])


class Target(NamedTuple):
    test_id: str
    metric: str
    unit: str
    better: Better

    def value_in(self, readings: Readings) -> float:
        for each in readings.get(self.test_id, ()):
            if (each.metric, each.unit) == (self.metric, self.unit):
                return each.value
        raise TestError(f"{self.test_id} gave no {self.metric}")


def choose_target(
    readings: Readings, test: str | None, metric: str | None, preferred: Sequence[tuple[str, str]] = ()
) -> Target:
    """`preferred` has the tests and metrics of an alert, the clearest first."""
    name = choose_test(list(readings), test, [each for each, _ in preferred])
    usual = next((own for each, own in preferred if each.casefold() == name.casefold()), None)
    if not (measured := {each.metric.casefold(): each for each in readings[name]}):
        raise TestError(f"{name} failed")
    if metric and metric.casefold() not in measured:
        raise UsageError(f"{name} has no metric {metric!r}; use one of: {', '.join(measured)}")
    chosen = measured.get((metric or usual or "").casefold(), readings[name][0])
    return Target(name, chosen.metric, chosen.unit, chosen.better)


def choose_test(known: list[str], test: str | None, preferred: Sequence[str]) -> str:
    """`test` is an id or a part of one."""
    part = (test or "").casefold()
    names = [name for name in known if name.casefold() == part] or [name for name in known if part in name.casefold()]
    if len(names) == 1:
        return names[0]
    spellings = {name.casefold(): name for name in names}
    for name in preferred:
        if name.casefold() in spellings:
            return spellings[name.casefold()]
    listed = ", ".join((names or known)[:10]) or "none"
    raise UsageError(f"{len(names)} of the benchmark's tests match; name one with --test: {listed}")
