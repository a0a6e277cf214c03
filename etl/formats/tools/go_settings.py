"""Telling Go's configuration lines, such as `branch: main`, from the same text printed by a benchmark."""

import re

from benchlake.etl.formats.tools import go_lines

_HEADER_ORDER = ("goos", "goarch", "pkg", "cpu")
_SMALL_NUMBER = re.compile(r"\b[0-9]{1,6}\b")


def printed_settings(lines: list[str]) -> set[int]:
    """The numbers of the lines that look like configuration, but that the tests printed.

    Such a line stands between a run's first benchmark and its `PASS`, or has its like between a name and its figures.
    The latter finds what the first benchmark printed before Go's header. A file without `PASS` lines may be put
    together by a script, and have configuration between any two results.
    """
    candidates = _outside_headers(lines)
    if not candidates:
        return set()
    printed: set[int] = set()
    printed_texts: set[str] = set()
    in_run: list[int] = []  # candidates since the first benchmark, which count as printed if the run has an end
    in_test: list[str] = []  # candidates since the latest name
    has_begun = False  # whether this run has reached its first benchmark
    is_waiting = False  # whether a name has been printed, and its outcome not yet
    for number, line in enumerate(lines):
        started = go_lines.STARTED.search(line)
        if number in candidates:
            if has_begun:
                in_run.append(number)
            if is_waiting:
                in_test.append(_without_counts(line))
        elif "goos: " in line:
            in_run.clear()
            in_test.clear()
            has_begun = False
            is_waiting = False
        elif (is_end := line.rstrip() in ("PASS", "FAIL") or go_lines.SUMMARY.match(line)) or _is_outcome(line):
            printed_texts.update(in_test)
            in_test.clear()
            is_waiting = False
            has_begun = not is_end and (has_begun or not line.startswith("--- "))
            if is_end:
                printed.update(in_run)
                in_run.clear()
        elif started or line.startswith("=== RUN") or go_lines.ANNOUNCED.fullmatch(line):
            has_begun = True
            is_waiting = True
            if started and go_lines.SETTING.match(rest := line[started.end() :]):
                in_test.append(_without_counts(rest))
    printed_texts.update(in_test)
    return printed | {number for number in candidates if _without_counts(lines[number]) in printed_texts}


def _outside_headers(lines: list[str]) -> set[int]:
    """The numbers of the lines that have the form of a setting, but for those of the header that Go prints."""
    found = set()
    expected: tuple[str, ...] = ()
    for number, line in enumerate(lines):
        if "goos: " in line:
            expected = _HEADER_ORDER[1:]
        elif not (setting := go_lines.SETTING.match(line)):
            expected = ()
        elif setting[1] in expected:
            expected = expected[expected.index(setting[1]) + 1 :]
        else:
            found.add(number)
    return found


def _is_outcome(line: str) -> bool:
    """Whether the line ends a benchmark's run, with figures or with a line such as `--- FAIL`."""
    return line.startswith("--- ") or go_lines.LAST_FIGURES.search(line) is not None


def _without_counts(line: str) -> str:
    """The line without its counts, which differ between trials."""
    return _SMALL_NUMBER.sub("0", line.strip())
