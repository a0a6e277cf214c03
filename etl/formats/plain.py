"""benchlake's own JSON: any benchmark's results, from one run to a whole history."""

from collections import defaultdict
from datetime import datetime
from functools import lru_cache

from msgspec.structs import replace

from etl.formats.building import measure, new_result, with_parameters
from etl.formats.shapes import Shape, moment, shaped, source_of
from models.errors import UnreadableFileError
from models.metrics import main_metric, usual_direction
from models.records import Better, Origin, Record, Result
from models.times import LONGEST_SECONDS
from models.units import conversion, to_base

VERSION = 1


class Shared(Shape, kw_only=True):
    """What the top of a file says of all its results, and a result may say otherwise."""

    job: str | None = None
    build: str | int | None = None
    testbed: str | None = None
    time: str | float | None = None
    version: str | int | None = None
    commit: str | None = None
    branch: str | None = None
    repository: str | None = None
    release: str | int | None = None
    hosts: list[str] | None = None
    tags: list[str] | None = None
    environment: dict[str, str | int | float] | None = None


class Entry(Shared):
    test: str
    params: dict[str, str | int | float | bool | None] | None = None
    metric: str | None = None
    value: float | None = None
    samples: list[float | None] | None = None
    unit: str | None = None
    better: str | None = None
    passed: bool = True
    message: str | None = None
    duration: float | None = None
    telemetry: list[str] | None = None


class File(Shared):
    benchlake: int
    results: list[Entry]


def recognises(document: object) -> bool:
    return isinstance(document, dict) and "benchlake" in document


def read(document: dict[str, object], origin: Origin) -> list[Record]:
    if (version := document["benchlake"]) != VERSION:
        raise UnreadableFileError(f"version {version!r:.20} of the plain format is not known; this one reads {VERSION}")
    return results_of(shaped(document, File), origin)


def results_of(file: File, origin: Origin) -> list[Record]:
    """A test's entries in one build are one result. Without a build, the time and the code tell runs apart."""
    stamps = {file.time if entry.time is None else entry.time for entry in file.results}
    times = {stamp: moment(stamp, origin.time) for stamp in stamps}
    groups: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
    starts: dict[tuple[object, ...], datetime] = {}
    for entry in file.results:
        test_id = with_parameters(entry.test, entry.params) if entry.params else entry.test
        time, build = times[file.time if entry.time is None else entry.time], _text(entry.build, file.build)
        run = build or (time, entry.commit or file.commit, _text(entry.version, file.version))
        key = (test_id, run, entry.job or file.job, entry.testbed or file.testbed, entry.branch or file.branch)
        groups[key].append(entry)
        if time < starts.setdefault(key, time):
            starts[key] = time
    return [_result(str(key[0]), starts[key], entries, file) for key, entries in groups.items()]


def _text(own: str | int | None, shared: str | int | None) -> str | None:
    value = shared if own is None else own
    return None if value is None else str(value) or None


def _result(test_id: str, time: datetime, entries: list[Entry], file: File) -> Result:
    telemetry: list[str] = []
    for entry in entries:
        if entry.telemetry:
            telemetry += entry.telemetry
            entry.telemetry = None
    result = new_result(test_id, time, source_of(replace(file, results=entries)))
    result.telemetry = telemetry
    first = entries[0]
    result.job, result.testbed = first.job or file.job, first.testbed or file.testbed
    result.build, result.branch = _text(first.build, file.build), first.branch or file.branch
    _describe(result, file)
    for entry in entries:
        _describe(result, entry)
        result.passed &= entry.passed
        if entry.message and (not result.message or not entry.passed):
            result.message = entry.message
        if entry.duration is not None and 0 <= entry.duration < LONGEST_SECONDS:
            result.duration = entry.duration
    if result.passed:
        _measure(result, entries)
    return result


def _describe(result: Result, facts: Shared) -> None:
    result.commit, result.repository = facts.commit or result.commit, facts.repository or result.repository
    result.hosts, result.tags = facts.hosts or result.hosts, facts.tags or result.tags
    if facts.version is not None:
        result.dut_version = str(facts.version) or None
    if facts.release is not None:
        result.release = str(facts.release) or None
    if facts.environment:
        result.environment |= {name: str(value) for name, value in facts.environment.items()}


def _measure(result: Result, entries: list[Entry]) -> None:
    """Entries that repeat a metric are its samples."""
    by_metric: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.value is not None or entry.samples:
            by_metric.setdefault(entry.metric or main_metric(entry.unit or ""), []).append(entry)
        elif not (result.environment and entry.metric is None):
            result.damage.append(f"{entry.metric or 'an entry'} has no finite value")
    for metric, (first, *others) in by_metric.items():
        unit = first.unit or ""
        if (better := _direction(first.better, metric, unit)) is None:
            found = f"better is {first.better[:20]!r}" if first.better else f"the unit {unit[:20]!r} has no direction"
            raise UnreadableFileError(f"{_name(result, metric)}: {found}; set `better` to lower or higher")
        if not others:
            measure(result, metric, unit, better, first.value, first.samples or ())
            continue
        base = conversion(unit)[0]
        for other in others:
            if conversion(other.unit or "")[0] != base or _direction(other.better or better, metric, unit) != better:
                raise UnreadableFileError(f"{_name(result, metric)} has two units or directions; name two metrics")
        samples = [
            None if value is None else to_base(value, entry.unit or "")[0]
            for entry in (first, *others)
            for value in entry.samples or [entry.value]
        ]
        measure(result, metric, base, better, None, samples)


@lru_cache(maxsize=1024)
def _direction(stated: str | None, metric: str, unit: str) -> Better | None:
    directions: dict[str, Better] = {"lower": "lower", "higher": "higher"}
    return directions.get(stated.strip().lower()) if stated else usual_direction(metric, unit)


def _name(result: Result, metric: str) -> str:
    return f"{metric[:40]!r} of {result.test_id[:80]!r}"
