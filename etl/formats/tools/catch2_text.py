"""The tables of benchmarks that Catch2's console reporter prints."""

import re
from collections.abc import Iterator
from itertools import pairwise

from benchlake.etl.formats import expansion
from benchlake.etl.formats.tools.catch2_cases import CatchBenchmark, CatchCase, broken_off, results_of
from benchlake.etl.formats.tools.logs import BROKE_OFF, NUMBER, log_has, log_lines, one_line, read_number
from benchlake.models.records import Origin, Record

_NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9, "m": 60e9}
_DURATION = rf"({NUMBER}) (ns|us|ms|s|m)"
_HEADING = re.compile(r"^(benchmark name ++)samples ++iterations ++(estimated|est run time|mean)", re.MULTILINE)
_COUNTS = re.compile(rf"(?<!\S)[0-9]++ ++[0-9]++ ++{_DURATION} *+$")
_ESTIMATE = re.compile(rf"(?<!\S){_DURATION} ++{_DURATION} ++{_DURATION} *+$")
_BENCHMARK_FAILED = re.compile(r"(?<!\S)Benchmark failed \(")
_ASSERTION_FAILED = re.compile(r"[0-9)]: FAILED:\s*+$")
_BANNER = re.compile(r"(\S++) is a Catch2? v\S++ host application")
# Rules are as wide as the console, which is 80 columns unless the program was built with another width.
_RULE = re.compile(r"([-.=])\1{39,}+\s*+$")
_COLUMN_GAP = "  "
# In a table with one row for each benchmark, the heading `samples` begins this far into its column.
_ONE_ROW_INDENT = 5
# The most lines that a test case and its sections, or a failure's cause, are taken to have.
_LONGEST_HEADER = 40
_LONGEST_CAUSE = 4
# A long name is also broken after these, and before `::`, where it had no space.
_BREAKS_WITHOUT_SPACE = ("::", ".", "/", "\\", "-", "<", "(")


def recognises(content: bytes) -> bool:
    return log_has(content, ("benchmark name",), _HEADING)


def read(content: bytes, origin: Origin) -> list[Record]:
    lines = log_lines(content)
    cases: list[CatchCase] = []
    for header, body in _blocks(lines):
        name = " ".join(line.strip() for line in header if not _is_section(line))
        sections = "".join(f"{line.strip()}/" for line in header if _is_section(line))
        # Each section, and each value of a generator, has the case's header again.
        if not cases or cases[-1].name != name:
            cases.append(CatchCase(name))
        _BenchmarkTable(cases[-1], sections).read(body)
    last_heading = max(place for place, line in enumerate(lines) if _HEADING.match(line))
    if not any(_rule_of(line) == "=" for line in lines[last_heading:]):
        banners = [found[1] for line in lines if (found := _BANNER.match(line))]
        cases.append(broken_off(banners[-1] if banners else None))
    return results_of(cases, origin)


def _rule_of(line: str) -> str | None:
    """The character of a line that is drawn across the console, or None for any other line."""
    return line[0] if _RULE.match(line) else None


def _is_section(line: str) -> bool:
    return len(line) - len(line.lstrip(" ")) == len(_COLUMN_GAP)


def _blocks(lines: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Each header's names, with the lines up to the next header. The lines before the first have no names.

    A header has the names between two rules of dashes, then the place in the source, then a rule of dots.
    """
    rules = [(place, rule) for place, line in enumerate(lines) if (rule := _rule_of(line))]
    header: list[str] = []
    start = 0
    for ((top, first), (middle, second)), (bottom, third) in zip(pairwise(rules), rules[2:], strict=False):
        if first + second + third == "--." and middle - top <= _LONGEST_HEADER:
            yield header, lines[start:top]
            header = lines[top + 1 : middle]
            start = bottom + 1
    yield header, lines[start:]


class _BenchmarkTable:
    """Adds the benchmarks and the failure under one header to their test case.

    A benchmark has a row with its name and counts, one with its mean, and one with its deviation. What it prints
    itself can come between them.
    """

    def __init__(self, case: CatchCase, sections: str) -> None:
        self._case = case
        self._sections = sections
        self._name_width = 0
        """0 outside a table."""
        self._has_one_row = False
        self._cells: list[str] = []
        """The first column of the lines since the last benchmark, which may be the start of a wrapped name."""
        self._open: CatchBenchmark | None = None

    def read(self, lines: list[str]) -> None:
        for place, line in enumerate(lines):
            if heading := _HEADING.match(line):
                self._has_one_row = heading[2] == "mean"  # with `--benchmark-no-analysis`
                self._name_width = len(heading[1]) - (_ONE_ROW_INDENT if self._has_one_row else 0)
            elif _rule_of(line):
                self._cells = []
            elif _ASSERTION_FAILED.search(line):
                cause = "\n".join(lines[place + 1 : place + 1 + _LONGEST_CAUSE]).partition("\n\n")[0]
                self._fail(one_line(cause) or "failed")
            elif self._name_width:
                self._read_row(line)
        if self._open and self._open.mean is None:
            self._open.failure = BROKE_OFF

    def _read_row(self, line: str) -> None:
        benchmark = self._open
        if failed := _BENCHMARK_FAILED.search(line):
            benchmark = benchmark or self._add(line[: failed.start()], is_padded=line.endswith(" "))
            benchmark.failure = one_line(line[failed.end() :]).removesuffix(")") or "failed"
            self._open = None
        elif benchmark and (estimate := _ESTIMATE.search(line)):
            benchmark.name = f"{benchmark.name} {line[: estimate.start()].strip()}".strip()
            if benchmark.mean is None:
                benchmark.mean = _nanoseconds(estimate)
            else:
                benchmark.stdev = _nanoseconds(estimate)
                self._open = None
        elif counts := _COUNTS.search(line):
            self._open = self._add(line[: counts.start()], is_padded=line.endswith(" "))
            if self._has_one_row:
                self._open.mean = _nanoseconds(counts)
                self._open = None
        elif line[: self._name_width].strip() and not benchmark:
            self._cells.append(line[: self._name_width])

    def _fail(self, cause: str) -> None:
        """Fail the case, and the benchmark that was running. The table ends here."""
        self._case.failure = self._case.failure or cause
        if not self._open and any(map(self._is_cell, self._cells)):
            self._open = self._add("", is_padded=True)
        if self._open:
            self._open.failure = cause
        self._open = None
        self._name_width = 0

    def _add(self, last_cell: str, is_padded: bool) -> CatchBenchmark:
        """Begin the benchmark whose name ends in this cell.

        Padding tells the cells above it from the program's own output, unless an editor has trimmed the lines.
        """
        cells = [cell for cell in self._cells if self._is_cell(cell) or not is_padded]
        self._cells = []
        expansion.count(expansion.BYTES_PER_RESULT)
        name = _unwrapped([*cells, last_cell], self._name_width - len(_COLUMN_GAP))
        self._case.benchmarks.append(CatchBenchmark(name, self._sections))
        return self._case.benchmarks[-1]

    def _is_cell(self, text: str) -> bool:
        return len(text) == self._name_width and text.endswith(_COLUMN_GAP)


def _nanoseconds(figure: re.Match[str]) -> float:
    return read_number(figure[1]) * _NANOSECONDS[figure[2]]


def _unwrapped(cells: list[str], width: int) -> str:
    """The name that was wrapped into these cells."""
    pieces = [cell.strip() for cell in cells if cell.strip()]
    joined = []
    for piece, following in pairwise(pieces):
        if len(piece) == width and piece.endswith("-"):  # a word that was too long for the column
            joined.append(piece[:-1])
        elif piece.endswith(_BREAKS_WITHOUT_SPACE) or following.startswith("::"):
            joined.append(piece)
        else:
            joined.append(f"{piece} ")
    return "".join(joined + pieces[-1:])
