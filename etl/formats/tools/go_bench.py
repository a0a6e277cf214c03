"""The output of `go test -bench`, as text or with `-json`."""

import re
from collections import defaultdict
from datetime import datetime
from functools import lru_cache

import msgspec

from benchlake.etl.formats import expansion
from benchlake.etl.formats.building import known_facts, measure, measure_repeats, new_result, unread_runs_note
from benchlake.etl.formats.decoding import log_text
from benchlake.etl.formats.name_parts import parse_go_name
from benchlake.etl.formats.shapes import Shape, read_time, source_of
from benchlake.etl.formats.tools.go_lines import FIGURES, NAME, SETTING, WHOLE_PACKAGE, has_no_iterations
from benchlake.etl.formats.tools.go_output import GoBenchmark, GoOutput
from benchlake.etl.formats.tools.logs import count_log
from benchlake.models.metric_directions import usual_direction
from benchlake.models.metrics import COUNTER_PREFIX
from benchlake.models.records import Better, Origin, Record, Result

_SIGN_OF_GO = re.compile(
    rf"^(?:goarch: \w++$|--- FAIL: (?:{NAME}|{re.escape(WHOLE_PACKAGE)})|{NAME}[ \t]++{FIGURES}"
    r"|FAIL\t\S++(?:\t[0-9.]++s$| \[\w++ failed\]))|\t *+[0-9.]++ ns/op",
    re.MULTILINE,
)
_EVENT = re.compile(r'^\{(?:"(?:Time|ImportPath)": ?"[^"\n]*+", ?)?"Action": ?"', re.MULTILINE)
# Memory, for the limit on what a file expands to. Four characters of figures can be a value and a new unit.
_BYTES_PER_CHARACTER = 12
_SPLITTING_PER_CHARACTER = 48
_BYTES_PER_UNIT = 512
_METRICS: dict[str, tuple[str, str, Better]] = {
    "ns/op": ("time", "ns", "lower"),
    "MB/s": ("bytes_per_second", "MB/s", "higher"),
    "B/op": ("bytes_per_op", "B", "lower"),
    "allocs/op": ("allocs_per_op", "allocs", "lower"),
}


class GoEvent(Shape, rename="pascal", kw_only=True):
    """A line of `go test -json`."""

    time: str | None = None
    action: str
    package: str = ""
    output: str = ""


_decode_event = msgspec.json.Decoder(GoEvent).decode


def recognises(content: bytes) -> bool:
    text = log_text(content)
    return _SIGN_OF_GO.search(text) is not None or _has_events(text)


def read(content: bytes, origin: Origin) -> list[Record]:
    text = log_text(content)
    count_log(text)
    stamp, packages = _printed_by_package(text) if _has_events(text) else (None, [("", text)])
    time = read_time(stamp, origin.time)
    output = GoOutput()
    for package, printed in packages:
        output.read(printed.split("\n"), package or None)
    return [_result(benchmark, output.directions, time, stamp) for benchmark in output.benchmarks()]


def _has_events(text: str) -> bool:
    return '"Action":' in text and _EVENT.search(text) is not None


def _printed_by_package(text: str) -> tuple[str | None, list[tuple[str, str]]]:
    """The first event's time, and each package's text. Events of packages alternate, and may hold half a line."""
    stamp = None
    parts: dict[str, list[str]] = defaultdict(list)
    runs = [parts]
    for line in text.split("\n"):
        try:
            event = _decode_event(line)
        except (msgspec.DecodeError, RecursionError):
            # Configuration between two runs holds only for the later one.
            if SETTING.match(line) and any(parts):
                parts = defaultdict(list)
                runs.append(parts)
            parts[""].append(f"{line}\n")  # before Go 1.24, a failed build is plain text
            continue
        stamp = stamp or event.time
        if event.action == "output":
            parts[event.package].append(event.output)
        elif event.action == "fail" and '"Test"' not in line and not _ends_in_failure(parts[event.package]):
            # The whole package failed. `go test` prints this line then, but `go tool test2json` does not.
            parts[event.package].append(f"\nFAIL\t{event.package or '-'}\t0s\n")
    return stamp, [(package, "".join(own).replace("\r\n", "\n")) for run in runs for package, own in run.items()]


def _ends_in_failure(outputs: list[str]) -> bool:
    return bool(outputs) and "FAIL\t" in outputs[-1]


def _result(benchmark: GoBenchmark, directions: dict[str, Better], time: datetime, stamp: str | None) -> Result:
    settings = benchmark.settings
    package = settings.get("pkg")
    if benchmark.name == WHOLE_PACKAGE:
        test_id = package or "go test"
    else:
        test_id = f"{package}.{benchmark.name}" if package else benchmark.name
    by_unit = _values_by_unit(benchmark.repeats)
    stated = {unit: directions[unit] for unit in by_unit if unit in directions}
    source = _source(benchmark, stated)
    if stamp:  # Only an event can hold the time.
        source = source_of(GoEvent(time=stamp, action="output", output=source))
    else:
        expansion.count_source(source.encode())
    result = new_result(test_id, time, source, benchmark.failure, parse_go_name(benchmark.name, package or None))
    result.commit = settings.get("commit")
    result.branch = settings.get("branch")
    result.environment = known_facts(
        cpu=settings.get("cpu"), os=settings.get("goos"), architecture=settings.get("goarch")
    )
    if not result.passed:
        return result
    for unit, values in by_unit.items():
        metric, base, better = metric_of_unit(unit)
        measure_repeats(result, metric, base, stated.get(unit, better), values)
    if unread := sum(len(figures.split(maxsplit=1)) < 2 for figures in benchmark.repeats):
        result.damage.append(unread_runs_note(unread, len(benchmark.repeats)))
    if not by_unit:  # This notes that the time has no value.
        measure(result, *_METRICS["ns/op"])
    return result


def _values_by_unit(repeats: list[str]) -> dict[str, list[float | None]]:
    """The values of the repeats, by unit. A run without iterations has None, though Go prints `0 B/op` for it."""
    by_unit: dict[str, list[float | None]] = defaultdict(list)
    expansion.count(_BYTES_PER_CHARACTER * sum(map(len, repeats)))
    for figures in repeats:
        expansion.require_room(_BYTES_PER_UNIT * len(by_unit) + _SPLITTING_PER_CHARACTER * len(figures))
        words = figures.split()
        is_measured = not has_no_iterations(figures)
        for place in range(1, len(words) - 1, 2):
            by_unit[words[place + 1]].append(float(words[place]) if is_measured else None)
    expansion.count(_BYTES_PER_UNIT * len(by_unit))
    return by_unit


def _source(benchmark: GoBenchmark, directions: dict[str, Better]) -> str:
    """Text that reads as this benchmark alone, to store as its source."""
    lines = [f"{key}: {value}" for key, value in benchmark.settings.items()]
    lines += [f"Unit {unit} better={better}" for unit, better in directions.items()]
    is_whole = [" " in figures or "\t" in figures for figures in benchmark.repeats]
    for figures, whole in zip(benchmark.repeats, is_whole, strict=True):
        lines.append(f"{benchmark.name} {figures}" if whole else f"{benchmark.name}\t{figures}")
    if benchmark.failure:
        lines.append(f"--- FAIL: {benchmark.name}\n    {benchmark.failure}")
    elif not all(is_whole) or any(map(has_no_iterations, benchmark.repeats)):
        lines.append("PASS")  # or these runs would read as a crash
    return "\n".join(lines)


@lru_cache(maxsize=256)
def metric_of_unit(unit: str) -> tuple[str, str, Better]:
    """The metric, unit and direction for one of Go's units. A custom unit may end in a known one, as `p99-ns` does."""
    last = unit.rpartition("-")[2]
    return _METRICS.get(unit) or (COUNTER_PREFIX + unit, last, usual_direction(unit, last) or "lower")
