"""What github-action-benchmark keeps of each tool's output, read back under the tool's own names and metrics.

The action reduces every result to a *bench*: a name, a value, a unit and two texts. Where benchlake reads the tool's
own file too, both give the same test and metric, so that a team's series go on after it has moved.
"""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import msgspec

from benchlake.etl.formats.building import measure, measure_repeats, with_parameters
from benchlake.etl.formats.criterion_names import criterion_parts
from benchlake.etl.formats.name_parts import (
    NameParts,
    guess_parts,
    jmh_parts,
    parse_go_name,
    parse_google_name,
    parse_pytest_id,
)
from benchlake.etl.formats.shapes import Shape
from benchlake.etl.formats.tools.go_bench import metric_of_unit
from benchlake.models.metric_directions import unit_direction, usual_direction
from benchlake.models.metrics import main_metric
from benchlake.models.parameters import NAMESAKE_NUMBER
from benchlake.models.records import Better, Result
from benchlake.models.units import conversion, is_rate

_NUMBER = r"[-+]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,3})?"
_DEVIATION = re.compile(rf"(?:stddev:|\N{{PLUS-MINUS SIGN}}|\+/-) ?({_NUMBER})")
_BETWEEN_DOTNET_ARGUMENTS = re.compile(r", (?=\w++: )")
_GO_PROCESSORS = re.compile(r"([0-9]{1,6}) procs")
# From version 1.21, in a file of several packages.
_GO_PACKAGE = re.compile(r"(\S+) \((\S+)\)")
_GO_FIGURE = re.compile(rf"\s({_NUMBER})\s+(\S+)")
_GOOGLE_CPU_TIME = re.compile(rf"cpu: ({_NUMBER}) (\w+)")
_GOOGLE_AGGREGATE = re.compile(r"(.+)_(?:mean|median|stddev|cv)", re.DOTALL)
_GOOGLE_FITS = ("_BigO", "_RMS")
_JMH_THREADS = re.compile(r"threads: ([0-9]{1,6})")
_JULIA_FIGURES = {
    "bytes_per_op": (re.compile(r"memory=([0-9]+)"), "B"),
    "allocs_per_op": (re.compile(r"allocs=([0-9]+)"), "allocs"),
}


class Bench(Shape):
    name: str
    value: float | str | None = None
    """JavaScript writes null for what is not a number. Older versions copied a custom tool's text as it was."""
    unit: str = ""
    range: object = None
    extra: object = None

    @property
    def number(self) -> float:
        """The value, or NaN if it is none."""
        with suppress(TypeError, ValueError):
            return float(self.value)  # type: ignore[arg-type]
        return math.nan

    @property
    def deviation(self) -> float | None:
        """The number in `range`. Only some tools mean a standard deviation by it."""
        found = _DEVIATION.fullmatch(str(self.range))
        return float(found[1]) if found else None

    def in_extra(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.search(self.extra) if isinstance(self.extra, str) else None


class ActionTest(NamedTuple):
    """One test, with the benches that the action made of it."""

    test_id: str
    parts: NameParts
    benches: list[Bench]


class ActionTool(NamedTuple):
    """How to read the benches of one value of the action's input `tool`."""

    tests: Callable[[Sequence[Bench]], list[ActionTest]]
    measure: Callable[[Result, Sequence[Bench]], None]


def _one_each(parts_of: Callable[[str], NameParts]) -> Callable[[Sequence[Bench]], list[ActionTest]]:
    """For a tool whose every bench is a test, under the bench's name."""
    known_parts = lru_cache(maxsize=4096)(parts_of)  # entry after entry has the same names
    return lambda benches: [ActionTest(each.name, known_parts(each.name), [each]) for each in benches]


def _measure_value(result: Result, benches: Sequence[Bench], better: Better | None = None) -> None:
    """Add the value as the main metric. The action itself takes whatever it does not know for a cost."""
    for bench in benches:
        direction = better or usual_direction(bench.name, bench.unit) or "lower"
        measure(result, main_metric(bench.unit), bench.unit, direction, bench.number)


def _measure_mean(result: Result, benches: Sequence[Bench]) -> None:
    """Add a mean time whose `range` is its standard deviation."""
    (bench,) = benches
    measure(result, main_metric(bench.unit), bench.unit, "lower", bench.number, (), bench.deviation)


def _measure_pytest(result: Result, benches: Sequence[Bench]) -> None:
    """Add the mean time. The action has stored its inverse since late 2019, with the deviation still in seconds."""
    (bench,) = benches
    base, times, over = conversion(bench.unit)
    value = bench.number * times / over
    if base == "ops/s":
        value = 1 / value if value else math.nan
    elif base != "s":
        return _measure_value(result, benches)
    # The tool writes a deviation of 0 for a single round.
    return measure(result, "time", "s", "lower", value, (), bench.deviation or None)


def _measure_julia(result: Result, benches: Sequence[Bench]) -> None:
    _measure_value(result, benches)
    for metric, (pattern, unit) in _JULIA_FIGURES.items():
        if found := benches[0].in_extra(pattern):
            measure(result, metric, unit, "lower", float(found[1]))


def _measure_luau(result: Result, benches: Sequence[Bench]) -> None:
    """The action leaves the first digit of a value such as `9.513ms` in its unit."""
    _measure_value(result, [Bench(each.name, each.value, each.unit.lstrip("0123456789")) for each in benches])


def _dotnet_parts(name: str) -> NameParts:
    """`App.Sorts.Quick(N: 100, Kind: "a")` has the suite `App.Sorts`, and the parameters N=100 and Kind=a."""
    method, _, arguments = name.partition("(")
    pairs = (pair.partition(": ") for pair in _BETWEEN_DOTNET_ARGUMENTS.split(arguments.removesuffix(")")))
    return NameParts({key: value.strip('"') for key, colon, value in pairs if colon}, method.rpartition(".")[0] or None)


def _custom_tests(benches: Sequence[Bench]) -> list[ActionTest]:
    """Benches of one name are one test if their units differ, as those of its time and its memory do."""
    tests = []
    latest: dict[str, tuple[ActionTest, set[str]]] = {}
    for bench in benches:
        name = bench.name
        unit = conversion(bench.unit).base
        if name not in latest or unit in latest[name][1]:
            tests.append(ActionTest(name, guess_parts(name), []))
            latest[name] = (tests[-1], set())
        latest[name][0].benches.append(bench)
        latest[name][1].add(unit)
    return tests


def _go_tests(benches: Sequence[Bench]) -> list[ActionTest]:
    """The benches of one line of Go's output follow each other, and so do the lines of `-count`."""
    tests: list[ActionTest] = []
    for bench in benches:
        name = bench.name.removesuffix(f" - {bench.unit}")
        package = None
        if qualified := _GO_PACKAGE.fullmatch(name):
            name, package = qualified.groups()
        if processors := bench.in_extra(_GO_PROCESSORS):
            name = f"{name}-{processors[1]}"
        test_id = f"{package}.{name}" if package else name
        if not tests or tests[-1].test_id != test_id:
            tests.append(ActionTest(test_id, parse_go_name(name, package), []))
        tests[-1].benches.append(bench)
    return tests


def _measure_go(result: Result, benches: Sequence[Bench]) -> None:
    """Add each of Go's units.

    A line's first bench has the first value, and all the rest of the line as its unit. Since version 1.18, a bench
    named `<name> - <unit>` follows for each unit; for a while, the first unit had no such second bench.
    """
    in_lines: dict[str, list[float | None]] = {}
    apart: dict[str, list[float | None]] = {}
    for bench in benches:
        if bench.name.endswith(f" - {bench.unit}"):
            apart.setdefault(bench.unit, []).append(bench.number)
            continue
        in_lines.setdefault((bench.unit.split() or [""])[0], []).append(bench.number)
        for value, unit in _GO_FIGURE.findall(bench.unit):
            in_lines.setdefault(unit, []).append(float(value))
    for unit, values in (in_lines | apart).items():
        measure_repeats(result, *metric_of_unit(unit), values)


def _google_tests(benches: Sequence[Bench]) -> list[ActionTest]:
    """Repetitions have one name and come with aggregates, which count only where there is nothing else."""
    names = {each.name for each in benches}
    with_mean = {name.removesuffix("_mean") for name in names if name.endswith("_mean")}
    repeated = {name for name in with_mean if f"{name}_stddev" in names}
    tests: list[ActionTest] = []
    with_repeats: dict[str, ActionTest] = {}
    for bench in benches:
        aggregate = _GOOGLE_AGGREGATE.fullmatch(bench.name)
        name = aggregate[1] if aggregate and aggregate[1] in repeated else bench.name
        if name in with_repeats:
            with_repeats[name].benches.append(bench)
        elif not name.endswith(_GOOGLE_FITS):
            tests.append(ActionTest(name, parse_google_name(name), [bench]))
            if name in repeated:
                with_repeats[name] = tests[-1]
    return tests


def _measure_google(result: Result, benches: Sequence[Bench]) -> None:
    name = NAMESAKE_NUMBER.sub("", result.test_id)
    repeats = [each for each in benches if each.name == name]
    counted = repeats or [each for each in benches if each.name == f"{name}_mean"] or benches
    measure_repeats(result, "time", counted[0].unit, "lower", [each.number for each in counted])
    if cpu_times := [found for each in counted if (found := each.in_extra(_GOOGLE_CPU_TIME))]:
        measure_repeats(result, "cpu_time", cpu_times[0][2], "lower", [float(found[1]) for found in cpu_times])


def _jmh_test(bench: Bench) -> ActionTest:
    """The action writes `app.Map.get ( {"size":"8"} )`. It drops the mode, so a time is taken for the average."""
    method, _, rest = bench.name.partition(" ( ")
    try:
        params = msgspec.json.decode(rest.removesuffix(" )") or "{}", type=dict[str, str])
    except (msgspec.DecodeError, UnicodeError):
        method = bench.name
        params = {}
    mode = "thrpt" if is_rate(bench.unit) else "avgt"
    threads = found[1] if (found := bench.in_extra(_JMH_THREADS)) else "1"
    ending = f"/threads:{threads}" if threads != "1" else ""
    return ActionTest(
        f"{with_parameters(method, params)}/{mode}{ending}", jmh_parts(method, params, mode, threads), [bench]
    )


def _measure_jmh(result: Result, benches: Sequence[Bench]) -> None:
    """The unit says which way is better. The action takes even JMH's throughput for a cost."""
    _measure_value(result, benches, unit_direction(benches[0].unit))


_CUSTOM = ActionTool(_custom_tests, _measure_value)
_TOOLS = {
    "benchmarkdotnet": ActionTool(_one_each(_dotnet_parts), _measure_mean),
    "benchmarkjs": ActionTool(_custom_tests, lambda result, benches: _measure_value(result, benches, "higher")),
    "benchmarkluau": ActionTool(_one_each(guess_parts), _measure_luau),
    "cargo": ActionTool(_one_each(criterion_parts), _measure_value),
    "catch2": ActionTool(_one_each(guess_parts), _measure_mean),
    "customBiggerIsBetter": ActionTool(
        _custom_tests, lambda result, benches: _measure_value(result, benches, "higher")
    ),
    "customSmallerIsBetter": ActionTool(
        _custom_tests, lambda result, benches: _measure_value(result, benches, "lower")
    ),
    "go": ActionTool(_go_tests, _measure_go),
    "googlecpp": ActionTool(_google_tests, _measure_google),
    "jmh": ActionTool(lambda benches: [*map(_jmh_test, benches)], _measure_jmh),
    "julia": ActionTool(_one_each(criterion_parts), _measure_julia),
    "pytest": ActionTool(_one_each(parse_pytest_id), _measure_pytest),
}


def tool_named(name: str | None, benches: Sequence[Bench]) -> ActionTool:
    """The tool of an entry. Forks of the action add tools, and the one for pytest alone names none."""
    if name is None and all(each.unit == "iter/sec" and "::" in each.name for each in benches):
        name = "pytest"
    return _TOOLS.get(name or "", _CUSTOM)
