"""The text of `go test -bench`, among whatever else the tests print."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from etl.formats.building import known, measure_repeats, new_result
from etl.formats.delimited import MAX_ROWS
from etl.formats.shapes import moment
from models.errors import UnreadableFileError
from models.metrics import COUNTER, usual_direction
from models.records import Better, Origin, Record, Result

_NAME = r"Benchmark(?![a-z])\S*+"
_NUMBER = r"(?:[-+]?[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?|NaN|[-+]Inf)"
_FIGURES = rf"[0-9]++(?:[ \t]++{_NUMBER}[ \t]++\S++)++"
_TELLING = re.compile(rf"^(?:goarch: \w++$|--- FAIL: {_NAME}|{_NAME}[ \t]++{_FIGURES})", re.MULTILINE)
# What a benchmark prints comes between its name and its figures.
_LINE = re.compile(rf"({_NAME})?[ \t]*+(?:({_FIGURES})\s*$|--- FAIL: ({_NAME}))?")
_SETTING = re.compile(r"(pkg|cpu|goos|goarch|commit|branch):\s+(.*)")
_PROCESSORS = re.compile(r"-[0-9]+$")
_METRICS: dict[str, tuple[str, str, Better]] = {
    "ns/op": ("time", "ns", "lower"),
    "MB/s": ("bytes_per_second", "MB/s", "higher"),
    "B/op": ("bytes_per_op", "B", "lower"),
    "allocs/op": ("allocs_per_op", "allocs", "lower"),
}


@dataclass(slots=True)
class _Benchmark:
    settings: dict[str, str]
    repeats: list[str] = field(default_factory=list)
    failure: str | None = None


_Found = dict[tuple[str, str], _Benchmark]
"""By package and name."""


def recognises(content: bytes) -> bool:
    return _TELLING.search(_text(content)) is not None


def read(content: bytes, origin: Origin) -> list[Record]:
    time, text = moment(None, origin.time), _text(content)
    if text.count("\n") > MAX_ROWS:
        raise UnreadableFileError(f"more than the limit of {MAX_ROWS:,} lines; split the file")
    found = _name_failures(_scan(text.split("\n")))
    return [_result(package, name, benchmark, time) for (package, name), benchmark in found.items()]


def _text(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), "replace").replace("\r\n", "\n").replace("\r", "\n")


def _scan(lines: list[str]) -> _Found:
    found: _Found = {}
    settings: dict[str, str] = {}
    running = None
    for number, line in enumerate(lines):
        name, figures, failed = match.groups() if (match := _LINE.match(line)) else (None, None, None)
        running = failed or name or running
        if running and (figures or failed):
            key = (settings.get("pkg", ""), running)
            benchmark = found.get(key) or found.setdefault(key, _Benchmark(settings))
            if figures:
                benchmark.repeats.append(figures)
            else:
                benchmark.failure = benchmark.failure or _cause(lines, number)
            running = None
        elif not name and (setting := _SETTING.match(line)):
            settings = settings | {setting[1]: setting[2].strip()}
    return found


def _cause(lines: list[str], number: int) -> str:
    """The indented line that follows a failure, or with `-v` precedes it."""
    beside = lines[number + 1 : number + 2] + lines[max(number - 1, 0) : number]
    return next((line.strip() for line in beside if line.startswith("    ") and line.strip()), "Failed")


def _name_failures(found: _Found) -> _Found:
    """Go also fails a failure's parents, and names an early failure without the `-8` of its passing runs."""
    failed = [key for key, benchmark in found.items() if benchmark.failure and not benchmark.repeats]
    if not failed:
        return found
    parents = {(package, name.rpartition("/")[0]) for package, name in failed}
    suffixes = {"".join(_PROCESSORS.findall(name)) for (_, name), benchmark in found.items() if benchmark.repeats}
    suffix = suffixes.pop() if len(suffixes) == 1 else ""
    for package, name in failed:
        benchmark = found.pop((package, name))
        if (package, name) not in parents:
            found[package, name.removesuffix(suffix) + suffix] = benchmark
    return found


def _result(package: str, name: str, benchmark: _Benchmark, time: datetime) -> Result:
    settings = benchmark.settings
    lines = [f"{key}: {value}" for key, value in settings.items()]
    lines += [f"{name} {figures}" for figures in benchmark.repeats]
    if benchmark.failure:
        lines.append(f"--- FAIL: {name}\n    {benchmark.failure}")
    result = new_result(f"{package}.{name}" if package else name, time, "\n".join(lines), benchmark.failure)
    result.commit, result.branch = settings.get("commit"), settings.get("branch")
    result.environment = known(cpu=settings.get("cpu"), os=settings.get("goos"), architecture=settings.get("goarch"))
    if result.passed:
        by_unit = defaultdict(list)
        for figures in benchmark.repeats:
            words = figures.split()
            for place in range(1, len(words) - 1, 2):
                by_unit[words[place + 1]].append(float(words[place]))
        for unit, values in by_unit.items():
            measure_repeats(result, *_metric(unit), values)
    return result


@lru_cache(maxsize=256)
def _metric(unit: str) -> tuple[str, str, Better]:
    """A custom unit may end in a known one, as `p99-ns` does."""
    last = unit.rpartition("-")[2]
    return _METRICS.get(unit) or (COUNTER + unit, last, usual_direction(unit, last) or "lower")
