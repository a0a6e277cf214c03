"""The benchmarks in what `cargo bench` prints, from Rust's own harness (libtest) and from Criterion."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from benchlake.etl.formats import expansion
from benchlake.etl.formats.shapes import Shape
from benchlake.etl.formats.tools.logs import BROKE_OFF, NUMBER, one_line, read_number

_UNIT = r"[^\s\]%]++"
LIBTEST_FIGURES = rf"bench: *+({NUMBER}) (\S++) \(\+/- {NUMBER}\)(?: = ({NUMBER}) MB/s)?"
"""Such as `bench: 18,149 ns/iter (+/- 755)`. Criterion prints the same with `--output-format bencher`."""
CRITERION_FIGURES = rf" *+\[ *+{NUMBER} ++{_UNIT} ++({NUMBER}) ++({_UNIT}) ++{NUMBER} ++{_UNIT} *+\]"
"""An estimate between its bounds. A change since the last run has percentages, and does not match."""
BENCH_FAILED = "error: bench failed"

_RUNNING = re.compile(r" *+Running .*[/\\]([\w-]+)-[0-9a-f]{16}(?:\.exe)?[)`\s]")
_PLANNED = re.compile(r"running ([0-9]{1,9}) tests?$")
# With `--quiet`, each test that is no benchmark leaves one letter before the next line.
_LIBTEST_START = re.compile(r"[ .iF]*+test (.+?) \.\.\.(?: |$)")
_LIBTEST_RESULT = re.compile(LIBTEST_FIGURES)
_CRITERION_START = re.compile(r"Benchmarking (.+): Warming up for ")
_CRITERION_TIME = re.compile(rf"(?<!\S)time:{CRITERION_FIGURES}")
_CRITERION_RATE = re.compile(rf" *+thrpt:{CRITERION_FIGURES}")
_CRITERION_CUT = re.compile(r"(?<!\S)time: ++\[[^\]%]{0,80}+$")
_CAPTURED_OUTPUT = re.compile(r"---- (.+) stdout ----$")
# Before Rust 1.73 the message is in quotes on the same line.
_PANIC = re.compile(r"thread '[^']*+'(?: \([0-9]++\))? panicked at (?:'(.*)', )?")
_PANIC_WITHOUT_TEXT = "It panicked"


class PrintedValue(NamedTuple):
    value: float
    unit: str


@dataclass(slots=True)
class RustBenchmark:
    name: str
    program: str | None
    """The test binary, which cargo names on stderr."""
    figures: list[PrintedValue] = field(default_factory=list)
    """The main figure and then any rates. There are none if it failed."""
    failure: str = "failed"


class LibtestEvent(Shape):
    """A line of `--format json`."""

    type: str
    event: str = ""
    name: str = ""
    test_count: int = 0
    median: float | None = None
    mib_per_second: float | None = None
    """Despite its name, it is the text's MB/s: millions of bytes."""
    stdout: str = ""


_decode_event = msgspec.json.Decoder(LibtestEvent).decode


def benchmarks_in(lines: list[str]) -> list[RustBenchmark]:
    """The benchmarks that finished or failed, in order. Ignored ones and unit tests that passed are left out."""
    output = _CargoOutput()
    previous = ""
    for line in lines:
        output.read_line(line, previous)
        previous = line if line.strip() else previous
    output.end_program(has_died=False)
    return output.benchmarks


class _CargoOutput:
    """Follows the log line by line."""

    def __init__(self) -> None:
        self.benchmarks: list[RustBenchmark] = []
        self._measured_without_program: set[str] = set()
        self._start_program(None)

    def _start_program(self, program: str | None) -> None:
        self._program = program
        self._running: str | None = None
        self._tests_to_come = 0
        self._failed: dict[str, RustBenchmark] = {}
        self._panic: str | None = None
        self._is_panic_next = False
        self._captured: RustBenchmark | None = None
        """The failed test whose output libtest is printing."""

    def end_program(self, has_died: bool) -> None:
        """Fail the benchmark that was running. If the log does not say which, fail the program under its own name."""
        cause = self._panic or ("Its process died" if has_died else BROKE_OFF)
        if self._running:
            self._fail(self._running, cause)
        elif self._tests_to_come > 0 or (has_died and not self._failed):
            self._fail(self._program or "cargo bench", cause)
        self._start_program(None)

    def read_line(self, line: str, previous: str) -> None:
        """Take in one line. `previous` is the last one before it that was not blank."""
        if self._read_panic(line) or self._read_libtest(line) or self._read_criterion(line, previous):
            return
        if line.startswith(BENCH_FAILED):
            self.end_program(has_died=True)
        elif "Running " in line and (running := _RUNNING.match(f"{line} ")):
            self.end_program(has_died=False)
            self._program = running[1]
        elif line.startswith("{"):
            self._read_event(line)

    def _read_panic(self, line: str) -> bool:
        if self._is_panic_next:
            self._is_panic_next = False
            self._note_panic(line)
        elif panic := _PANIC.match(line):
            self._is_panic_next = panic[1] is None and line.rstrip().endswith(":")
            self._note_panic(panic[1] or "")
        else:
            return False
        return True

    def _note_panic(self, message: str) -> None:
        self._panic = one_line(message) or _PANIC_WITHOUT_TEXT
        if self._captured:
            self._captured.failure = self._panic

    def _read_libtest(self, line: str) -> bool:
        if planned := _PLANNED.match(line.rstrip()):
            self._plan(int(planned[1]))
        elif line.startswith("test result:"):
            self._end_tests()
        elif captured := _CAPTURED_OUTPUT.match(line):
            self._captured = self._failed.get(captured[1])
        elif start := _LIBTEST_START.match(line):
            self._running = start[1].strip()
            self._read_outcome(line[start.end() :].strip())
        else:
            # Whatever a benchmark prints can come between its name and its outcome.
            return self._read_outcome(line.strip())
        return True

    def _plan(self, tests: int) -> None:
        """Begin libtest's part of a program. Without cargo's own lines, nothing else shows that the last one ended."""
        program = self._program
        self.end_program(has_died=False)
        self._program = program
        self._tests_to_come = tests

    def _end_tests(self) -> None:
        self._running = None
        self._captured = None
        self._tests_to_come = 0

    def _read_outcome(self, text: str) -> bool:
        if not self._running:
            return False
        if found := _LIBTEST_RESULT.search(text):
            rates = [PrintedValue(read_number(found[3]), "MB/s")] if found[3] else []
            self._finish(self._running, [PrintedValue(read_number(found[1]), found[2]), *rates])
        elif text == "FAILED":
            self._fail(self._running, self._panic or "failed")
        elif text in ("ok", "ignored") or text.startswith("ignored, "):
            self._end_test()
        else:
            return False
        return True

    def _read_event(self, line: str) -> None:
        try:
            event = _decode_event(line)
        except (msgspec.DecodeError, RecursionError):
            return
        if event.type == "suite" and event.event == "started":
            self._plan(event.test_count)
        elif event.type == "suite":
            self._end_tests()
        elif event.type == "bench" and event.median is not None and event.median >= 0:
            rate = event.mib_per_second or 0
            rates = [PrintedValue(rate, "MB/s")] if rate > 0 else []
            self._finish(one_line(event.name), [PrintedValue(event.median, "ns/iter"), *rates])
        elif event.event == "started":
            self._running = one_line(event.name)
        elif event.event == "failed":
            for printed in event.stdout.splitlines():
                self._read_panic(printed)
            self._fail(one_line(event.name), self._panic or "failed")
        elif event.event in ("ok", "ignored"):
            self._end_test()

    def _read_criterion(self, line: str, previous: str) -> bool:
        if start := _CRITERION_START.match(line):
            name = start[1].strip()
            # These lines are on stderr, which some logs have after all of stdout.
            self._running = None if name in self._measured_without_program else name
        elif time := _CRITERION_TIME.search(line):
            # A name that is too long for its column has the line above to itself.
            name = line[: time.start()].strip() or previous.strip()
            self._finish(name, [PrintedValue(read_number(time[1]), time[2])])
        elif (rate := _CRITERION_RATE.match(line)) and self.benchmarks and self.benchmarks[-1].figures:
            expansion.count(expansion.BYTES_PER_RESULT)
            self.benchmarks[-1].figures.append(PrintedValue(read_number(rate[1]), rate[2]))
        elif (cut := _CRITERION_CUT.search(line)) and previous.strip() != "change:":
            self._running = line[: cut.start()].strip() or previous.strip()
        else:
            return False
        return True

    def _finish(self, name: str, figures: list[PrintedValue]) -> None:
        self._add(RustBenchmark(name, self._program, figures))
        if self._program is None:
            self._measured_without_program.add(name)

    def _fail(self, name: str, cause: str) -> None:
        self._failed[name] = RustBenchmark(name, self._program, failure=cause)
        self._add(self._failed[name])

    def _add(self, benchmark: RustBenchmark) -> None:
        expansion.count(expansion.BYTES_PER_RESULT + len(benchmark.name))
        self.benchmarks.append(benchmark)
        self._end_test()

    def _end_test(self) -> None:
        self._running = None
        self._panic = None
        self._tests_to_come -= 1
