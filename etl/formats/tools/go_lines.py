"""The kinds of line that `go test -bench` prints."""

import re

NAME = r"Benchmark(?![a-z])\S*+"
_SHORT_NAME = r"Benchmark(?![a-z])\S{1,1100}+"
"""A name that is little longer than an id may be. Without a limit, a search within a line takes quadratic time."""
_NUMBER = r"(?:[-+]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?|NaN|[-+]?Inf)"
_PAIR = rf"[ \t]++{_NUMBER}[ \t]++(?![0-9]++\s)\S++"
FIGURES = rf"[0-9]++(?>{_PAIR})++"
"""The number of iterations, then values with their units."""
WHOLE_PACKAGE = "(package)"
"""The name of a failure for which no benchmark can be blamed."""
KNOWN_UNITS = ("ns/op", "MB/s", "B/op", "allocs/op")
MAX_TEXT_LENGTH = 1000
"""Of a setting or a cause, which many results may share."""

# `BenchmarkA-8  100  12 ns/op`
RESULT = re.compile(rf"({NAME})[ \t]++({FIGURES})\s*+")
# A name and its tab, which Go prints before it runs the benchmark.
STARTED = re.compile(rf"({_SHORT_NAME}) *+\t")
# Logs that were copied from a terminal have spaces for tabs.
STARTED_WITH_SPACES = re.compile(rf"({NAME})(?:(?<=[0-9]) | {{2}})")
# A result, with spaces for tabs, that follows other text on its line.
LATE_RESULT = re.compile(rf"({_SHORT_NAME}) ++[0-9]++ ++{_NUMBER} ns/op")
# A name alone on its line, as `-v` prints it.
ANNOUNCED = re.compile(r"(Benchmark(?![a-z])\w++(?:/\S*+|-[0-9]++)?)\s*+")
# Figures that end a line, after whatever the benchmark printed.
LAST_FIGURES = re.compile(rf"(?<![0-9])([0-9]++(?=\t| ++\S++ ++ns/op)(?>{_PAIR}){{1,200}}+)\s*+$")
ONLY_FIGURES = re.compile(rf"\s*+([0-9]++(?>{_PAIR})*+)\s*+")
FAILED = re.compile(rf"--- FAIL: ({NAME}|{re.escape(WHOLE_PACKAGE)})")
# A configuration line, which holds for the results after it. HEADER has those that Go itself prints.
SETTING = re.compile(r"(pkg|commit|branch|cpu|goos|goarch):\s+(.*)")
HEADER = re.compile(r"(goos|goarch|pkg|cpu): (.*)")
# `Unit score better=higher`
UNIT = re.compile(r"(?:^|\t)Unit[ \t]++(\S++)[ \t](?:.*[ \t])?better=(higher|lower)(?!\S)")
# The last line of a package, such as `ok  example.org/m  1.2s`.
SUMMARY = re.compile(r"(ok|FAIL)[ \t]++(\S++)[ \t]++(?:[0-9.]+s|\(cached\)|\[(\w+ failed)\])")
EXIT = re.compile(r"(?:exit status (?:0x)?[0-9a-f]+|signal: [a-zA-Z /()]{1,60}|\*\*\* Test killed.{0,80})$")
CRASH = re.compile(r"((?:panic|fatal error|SIG[A-Z]{2,6}): .*)|^(--- FAIL: (?:Test|Example|Fuzz).*)")
# A line of a stack trace that is in a benchmark's function.
FRAME = re.compile(r"[^\s(]+\.(Benchmark(?![a-z])\w*+)(?:\.[\w.]+)?\(")
# The `-8` that Go adds to a name.
PROCESSORS = re.compile(r"-[0-9]+$")


def has_no_iterations(figures: str) -> bool:
    """Whether the figures count 0 iterations, as for a benchmark that panicked or was skipped after its first trial."""
    return figures.startswith(("0\t", "0 "))


def is_printed_by_go(figures: str) -> bool:
    """Whether Go printed these numbers. A benchmark's own `12 34 things` has the same form, but for the tab."""
    return "\t" in figures or "ns/op" in figures


def is_cut_short(last_line: str) -> bool:
    """Whether the file ends within the unit of a line that Go printed."""
    word = last_line.rpartition(" ")[2]
    is_part = any(unit.startswith(word) and unit != word for unit in KNOWN_UNITS)
    return bool(word) and is_part and STARTED.match(last_line) is not None


def failure_cause(lines: list[str], number: int, *, is_verbose: bool) -> str:
    """The message for the `--- FAIL` on line `number`: the indented line after it, or with `-v` the one before it."""
    after = lines[number + 1 : number + 2]
    before = lines[max(number - 1, 0) : number]
    beside = before + after if is_verbose else after + before
    return next(
        (line.strip()[:MAX_TEXT_LENGTH] for line in beside if line.startswith("    ") and line.strip()), "Failed"
    )
