"""What `go test -bench` printed: which benchmarks ran, their figures, and which failed or died.

Go prints a benchmark's name and a tab, runs it, and then prints its figures. What the benchmark prints lands before the
name, between the two, or both. With `-v` the name comes first on a line of its own. A process that dies reports no
`--- FAIL`, so a crash shows only as a package's output that ends without its `PASS` or `FAIL` line.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from benchlake.etl.formats.tools import go_lines
from benchlake.etl.formats.tools.go_lines import (
    MAX_TEXT_LENGTH,
    WHOLE_PACKAGE,
    failure_cause,
    has_no_iterations,
    is_cut_short,
    is_printed_by_go,
)
from benchlake.etl.formats.tools.go_settings import printed_settings
from benchlake.models.records import Better

_MAX_SUFFIXES = 16
"""More than any `-cpu` list. It bounds the failures that one line can give."""
_UNFINISHED = "The output ends before its result"
_QUIT = "The process exited with status 0 before its benchmarks were done"

GoSettings = dict[str, str]


@dataclass(slots=True)
class GoBenchmark:
    """One benchmark of one package, with all its runs."""

    name: str
    settings: GoSettings
    repeats: list[str] = field(default_factory=list)
    """The figures of each run. A run whose figures could not be read has an empty text."""
    failure: str | None = None
    lacks_suffix: bool = False
    """Whether the name lacks the `-8` of its results, as Go adds that only after a first trial."""


@dataclass(slots=True)
class _TestBinary:
    """What one package's test binary has printed so far."""

    benchmarks: dict[tuple[str, ...], GoBenchmark] = field(default_factory=dict)
    running: GoBenchmark | None = None
    """Its name was printed, and its figures are still to come."""
    doubtful_figures: str = ""
    """Numbers that may be the running benchmark's figures, or its own output."""
    announced: str | None = None
    """The name that `-v` printed last, until it has an outcome."""
    is_verbose: bool = False
    has_header: bool = False
    has_finished: bool = False
    """Whether it got through all its benchmarks."""
    has_failed: bool = False
    last_failed: str | None = None
    """The name in the latest `--- FAIL`."""
    crash: str | None = None
    """The first line of a panic or a fatal error."""
    exit: str | None = None
    """How it ended, such as `exit status 2`."""
    last_line: str | None = None
    """The latest line that was none of Go's, which may say why it ended."""
    in_stack: str | None = None
    """The benchmark function in the stack of the crash."""

    def has_quit(self) -> bool:
        """Whether the process exited before its benchmarks were done. Go prints `ok` for any exit with status 0."""
        has_passed = self.has_finished or (self.last_line or "").endswith("PASS")
        return not has_passed and (self.is_verbose or bool(self.running and not self.doubtful_figures))

    def clear_signs_of_exit(self) -> None:
        """Forget what looked like the process's end: it lives on, so that was a benchmark's own output."""
        self.crash = None
        self.exit = None
        self.last_line = None
        self.in_stack = None
        self.has_failed = False
        self.has_finished = False


class GoOutput:
    """A parser of Go's output. Give it lines with `read`, then take `benchmarks`."""

    def __init__(self) -> None:
        self.directions: dict[str, Better] = {}
        """For the units that a `Unit` line describes."""
        self._ended: list[GoBenchmark] = []
        self._settings: GoSettings = {}
        self._process = _TestBinary()
        self._is_in_header = False
        self._has_tabs = False
        self._has_failures = False

    def read(self, lines: list[str], package: str | None = None) -> None:
        """Read the lines of one or more packages. `package` names the last, if the output does not."""
        self._has_tabs = any("\t" in line for line in lines)
        printed = printed_settings(lines)
        cause_line = None
        for number, line in enumerate(lines):
            is_cut = number == len(lines) - 1 and is_cut_short(line)
            if (result := go_lines.RESULT.fullmatch(line)) and is_printed_by_go(result[2]) and not is_cut:
                self._add_figures(result[1], result[2])
            elif failed := go_lines.FAILED.search(line):
                self._read_started_name(line[: failed.start()])
                self._add_failure(failed[1], failure_cause(lines, number, is_verbose=self._process.is_verbose))
                cause_line = number + 1
            elif number in printed:
                self._is_in_header = False
                self._note_signs_of_exit(line)
            elif line.strip() and not (number == cause_line and line.startswith("    ")):
                self._read_other(line.rpartition(" ")[0] if is_cut else line)
        self._end_process(package)

    def benchmarks(self) -> list[GoBenchmark]:
        """All the benchmarks, each under its full name and with the runs of every process that ran it."""
        suffixes = _processor_suffixes(self._ended) if any(each.lacks_suffix for each in self._ended) else []
        merged: dict[tuple[str, ...], GoBenchmark] = {}
        for each in self._ended:
            names = [each.name + suffix for suffix in suffixes] if each.lacks_suffix else [each.name]
            for name in names:
                own = replace(each, name=name, repeats=each.repeats.copy()) if each.lacks_suffix else each
                first = merged.setdefault(_identity(name, each.settings), own)
                if first is not own:
                    first.repeats += own.repeats
                    first.failure = first.failure or own.failure
        return list(merged.values())

    def _read_other(self, line: str) -> None:
        """Read a line that is neither a whole result nor a failure."""
        if unit := go_lines.UNIT.search(line):
            self.directions.setdefault(unit[1], "higher" if unit[2] == "higher" else "lower")
        if self._read_setting(line) or self._read_ending(line):
            return
        process = self._process
        if "\t" not in line and not process.running and (announced := go_lines.ANNOUNCED.fullmatch(line)):
            process.announced = announced[1]
            process.is_verbose = True
            return
        rest = self._read_started_name(line)
        if not self._read_figures(rest):
            self._note_signs_of_exit(rest)

    def _read_setting(self, line: str) -> bool:
        """Read a line such as `pkg: m`. Returns False if the line is something else."""
        process = self._process
        # The first benchmark's output, or a CI log's times, can stand before the lines of the header.
        header = go_lines.HEADER.search(line) if self._is_in_header or "goos: " in line else None
        setting = header or (None if process.running else go_lines.SETTING.match(line))
        self._is_in_header = bool(setting and setting[1] in ("goos", "goarch", "pkg"))
        if not setting:
            return False
        if setting[1] == "goos":
            if process.has_header:
                self._end_process(None)
            self._process.has_header = True
        self._settings = self._settings | {setting[1]: setting[2].strip()[:MAX_TEXT_LENGTH]}
        return True

    def _read_ending(self, line: str) -> bool:
        """Read `PASS`, `FAIL` or a package's summary. Returns False if the line is something else."""
        process = self._process
        if summary := go_lines.SUMMARY.match(line):
            if summary[1] == "ok":
                has_quit = process.has_quit()
                process.clear_signs_of_exit()
                process.has_finished = not has_quit
                process.exit = _QUIT if has_quit else None
            process.has_failed = summary[1] == "FAIL"
            process.exit = summary[3] or process.exit
            self._end_process(summary[2])
            self._settings = {name: text for name, text in self._settings.items() if name != "pkg"}
        elif line.rstrip() == "PASS":
            process.clear_signs_of_exit()
            process.has_finished = True
        elif line.rstrip() == "FAIL":
            process.has_finished = process.last_failed is not None
            # After the last package, Go says once more that one of them failed.
            process.has_failed = bool(process.benchmarks) or not self._has_failures
        else:
            return False
        return True

    def _read_started_name(self, line: str) -> str:
        """Take note of a name that waits for its figures, and return the rest of the line."""
        started = (
            go_lines.STARTED.search(line)
            or go_lines.LATE_RESULT.search(line)
            or go_lines.STARTED_WITH_SPACES.match(line)
            or go_lines.RESULT.fullmatch(line)
        )
        if not started:
            return line
        rest = line[started.end(1) :]
        is_from_go = rest.lstrip(" ").startswith("\t") or (
            not self._has_tabs and go_lines.PROCESSORS.search(started[1])
        )
        has_outcome = "/op" in rest or go_lines.ONLY_FIGURES.fullmatch(rest) or go_lines.EXIT.match(rest.strip())
        if not (is_from_go or has_outcome):
            return line
        self._stop_waiting()
        self._process.running = self._benchmark(started[1])
        return rest

    def _read_figures(self, text: str) -> bool:
        """Read figures that come apart from their name. Returns False if the text has none."""
        process = self._process
        name = process.running.name if process.running else process.announced
        is_full_name = name and (process.running or go_lines.PROCESSORS.search(name))
        if name and is_full_name and (figures := go_lines.LAST_FIGURES.search(text)):
            self._add_figures(name, figures[1], is_continued=True)
        elif process.running and (figures := go_lines.ONLY_FIGURES.fullmatch(text)):
            process.doubtful_figures = figures[1]
        elif process.benchmarks and "ns/op" in text and go_lines.ONLY_FIGURES.fullmatch(text):
            # Figures whose name is lost count as an unreadable run of the latest benchmark.
            next(reversed(process.benchmarks.values())).repeats.append("")
        else:
            return False
        return True

    def _note_signs_of_exit(self, text: str) -> None:
        """Remember a crash, an exit status or the line itself, in case the output ends here."""
        process = self._process
        if crash := go_lines.CRASH.search(text):
            process.crash = process.crash or crash[1] or crash[2]
        elif status := go_lines.EXIT.search(text.rstrip()):
            process.exit = status[0]
        elif process.crash:
            if not process.in_stack and (frame := go_lines.FRAME.match(text)):
                process.in_stack = frame[1]
        elif text.strip() and not text.startswith(("=== ", "--- ")):
            process.last_line = text.strip()

    def _benchmark(self, name: str) -> GoBenchmark:
        """This process's benchmark of that name under the present settings, which is added if it is new."""
        key = _identity(name, self._settings)
        benchmarks = self._process.benchmarks
        return benchmarks.get(key) or benchmarks.setdefault(key, GoBenchmark(name, self._settings))

    def _add_figures(self, name: str, figures: str, *, is_continued: bool = False) -> None:
        process = self._process
        if process.running and not is_continued:
            self._stop_waiting()
        self._benchmark(name).repeats.append(figures)
        self._is_in_header = False
        process.running = None
        process.announced = None
        process.doubtful_figures = ""
        process.clear_signs_of_exit()

    def _stop_waiting(self) -> None:
        """End the running benchmark's run with the figures seen so far, if any: Go has moved on."""
        process = self._process
        if process.running:
            process.running.repeats.append(process.doubtful_figures)
        process.running = None
        process.doubtful_figures = ""

    def _add_failure(self, name: str, cause: str) -> None:
        """Mark the benchmark that a `--- FAIL` names as failed."""
        process = self._process
        if process.running and name in (process.running.name, go_lines.PROCESSORS.sub("", process.running.name)):
            benchmark = process.running
            process.running = None
        elif (process.last_failed or "").startswith(f"{name}/"):
            return  # Go also fails a failure's parents.
        else:
            self._stop_waiting()
            is_full = process.is_verbose and name != process.announced and go_lines.PROCESSORS.search(name)
            benchmark = self._benchmark(name) if is_full or name == WHOLE_PACKAGE else self._unsuffixed_benchmark(name)
        benchmark.failure = benchmark.failure or cause
        process.last_failed = name
        process.last_line = None
        if name == process.announced:
            process.announced = None

    def _end_process(self, package: str | None) -> None:
        """Finish a package's output. If it broke off, fail the unfinished benchmarks, or else the whole package."""
        process = self._process
        has_died = not process.has_finished and bool(process.has_failed or process.crash or process.exit)
        if process.has_finished or (process.doubtful_figures and not has_died):
            self._stop_waiting()
        ending = f"{process.last_line} ({process.exit})" if process.last_line and process.exit else process.exit
        cause = process.crash or ending or ("Failed" if has_died or process.has_failed else _UNFINISHED)
        failed = [] if process.has_finished else self._unfinished_benchmarks(has_died=has_died)
        is_explained = failed or (process.last_failed and not has_died)
        if (has_died or process.has_failed or process.exit) and not is_explained:
            failed = [self._benchmark(WHOLE_PACKAGE)]
        for benchmark in failed:
            benchmark.failure = benchmark.failure or cause[:MAX_TEXT_LENGTH].strip()
        self._has_failures |= bool(failed or process.last_failed)
        self._fill_in_package(package)
        self._ended += process.benchmarks.values()
        self._process = _TestBinary()

    def _unfinished_benchmarks(self, *, has_died: bool) -> list[GoBenchmark]:
        """The benchmarks that were at work when the output broke off."""
        process = self._process
        # While a panic unwinds, Go can still print figures of no iterations, and even the next name.
        failed = [each for each in process.benchmarks.values() if any(map(has_no_iterations, each.repeats))]
        measured = [each for each in process.benchmarks.values() if each.repeats]
        if process.running:
            failed.append(process.running)
        elif process.announced and not any(each.name.startswith(process.announced) for each in failed):
            failed.append(self._unsuffixed_benchmark(process.announced))
        elif has_died and process.is_verbose and measured and len(measured[-1].repeats) < len(measured[0].repeats):
            failed.append(measured[-1])  # `-v` does not announce the repeats of `-count`
        if process.in_stack and process.in_stack not in {re.split("[/-]", each.name)[0] for each in failed}:
            failed.append(self._unsuffixed_benchmark(process.in_stack))
        return failed

    def _unsuffixed_benchmark(self, name: str) -> GoBenchmark:
        """The benchmark for a name as Go has it before the first trial. Only a sub-benchmark's can end like `-8`."""
        benchmark = self._benchmark(name)
        if not (benchmark.repeats or benchmark.failure):
            benchmark.lacks_suffix = "/" in name or not go_lines.PROCESSORS.search(name)
        return benchmark

    def _fill_in_package(self, package: str | None) -> None:
        """Give the package to benchmarks that failed before `pkg:`, which Go prints once a first trial passes."""
        benchmarks = self._process.benchmarks.values()
        is_named_by_go = package != "command-line-arguments" and not any(each.repeats for each in benchmarks)
        package = self._settings.get("pkg") or (package if is_named_by_go else None)
        for benchmark in benchmarks:
            if package and not benchmark.repeats and "pkg" not in benchmark.settings:
                benchmark.settings = self._settings | {"pkg": package[:MAX_TEXT_LENGTH]}


def _identity(name: str, settings: GoSettings) -> tuple[str, ...]:
    """What must be equal for two runs to be repeats of one benchmark."""
    get = settings.get
    return name, get("pkg", ""), get("commit", ""), get("branch", ""), get("goos", ""), get("goarch", "")


def _processor_suffixes(benchmarks: Iterable[GoBenchmark]) -> list[str]:
    """What Go added to the names of results: `-8`, several for `-cpu 2,4`, or nothing on one processor."""
    names = {each.name for each in benchmarks if not each.lacks_suffix and each.name != WHOLE_PACKAGE}
    # A sub-benchmark such as `size-16` has an ending of its own.
    suffixes = {"".join(go_lines.PROCESSORS.findall(name)) for name in names if "/" not in name}
    if not suffixes and len(shared := {"".join(go_lines.PROCESSORS.findall(name)) for name in names}) == 1:
        suffixes = shared
    return sorted(suffixes)[:_MAX_SUFFIXES] or [""]
