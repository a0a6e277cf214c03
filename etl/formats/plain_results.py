"""Entries of the plain format as results. Only true repeats of a measurement become its samples."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from benchlake.etl.formats import expansion
from benchlake.etl.formats.building import MAX_TEST_ID_LENGTH, measure, new_result, with_parameters
from benchlake.etl.formats.columns import Number, quoted
from benchlake.etl.formats.name_parts import NameParts, guess_parts
from benchlake.etl.formats.plain_entries import PlainDocument, PlainEntry, SharedFields
from benchlake.etl.formats.shapes import as_json, read_time, source_of
from benchlake.models.csit.test_names import parse_test_id
from benchlake.models.errors import UnreadableFileError
from benchlake.models.metric_directions import usual_direction
from benchlake.models.metrics import main_metric
from benchlake.models.parameters import SUITE_NAMES
from benchlake.models.records import Better, Origin, Record, Result
from benchlake.models.times import LONGEST_SECONDS
from benchlake.models.units import conversion, to_base

# An estimate of memory, for the limit in `expansion`.
_BYTES_PER_MEASUREMENT = 160
_OWN_BUILD = "give each its own `build`"
# A result has one of each of these. The values are the cures for rows that disagree.
_ONE_PER_RESULT = {
    **dict.fromkeys(("commit", "version", "release", "repository", "commit_time", "pull_request"), _OWN_BUILD),
    "hosts": "give each its own `testbed` or `build`",
}
_NUMBER_THEM = "number them in a column `trial` if they are repeats"


def results_of(file: PlainDocument, origin: Origin) -> list[Record]:
    """A result for each test and run, in the order of their first entries.

    Without a build, the time and the code tell runs apart.
    """
    times = {
        stamp: read_time(stamp, origin.time) for stamp in {_field_of(entry, file, "time") for entry in file.results}
    }
    groups: dict[tuple[Any, ...], list[PlainEntry]] = defaultdict(list)
    for entry in file.results:
        run: object = _own_or_shared(entry.build, file.build)
        if run is None:
            code = (
                entry.commit or file.commit,
                _own_or_shared(entry.version, file.version),
                _own_or_shared(entry.release, file.release),
            )
            run = (times[_field_of(entry, file, "time")], code)
        place = (entry.testbed or file.testbed, entry.branch or file.branch, entry.tree_side, entry.tree_repeat)
        groups[_test_id(entry), entry.job or file.job, run, place].append(entry)
        expansion.require_room(len(groups) * expansion.BYTES_PER_RESULT)
    results: list[Record] = []
    # A history has each test many times, and its results share one copy of these.
    parts: dict[str, NameParts] = {}
    for (test_id, *_), entries in groups.items():
        if len(entries) > 1:
            _require_one_result(test_id, entries, file, times)
            start = min(times[_field_of(entry, file, "time")] for entry in entries)
        else:
            start = times[_field_of(entries[0], file, "time")]
        if test_id not in parts:
            parts[test_id] = parts_of(entries[0])
        results.append(result_of(test_id, parts[test_id], start, entries, file, origin))
    return results


def _test_id(entry: PlainEntry) -> str:
    if not entry.params:
        return entry.test
    test_id = with_parameters(entry.test, entry.params)
    # `new_result` refuses a longer one. Until then, many of them must not fill the memory.
    return test_id[: MAX_TEST_ID_LENGTH + 1]


def _field_of(entry: PlainEntry, file: PlainDocument, key: str) -> Any:
    """The entry's value for a shared key, or else the file's."""
    own = getattr(entry, key)
    return getattr(file, key) if own is None else own


def _own_or_shared(own: str | int | None, shared: str | int | None) -> str | None:
    """The entry's value as text, or else the file's; None if that is empty."""
    value = shared if own is None else own
    return None if value is None else str(value) or None


def _require_one_result(
    test_id: str, entries: list[PlainEntry], file: PlainDocument, times: dict[Any, datetime]
) -> None:
    """Refuse the entries of one test and run if joining them would hide a difference."""

    def require_same(key: str, values: Iterable[Any], cure: str) -> None:
        first, *others = values
        for other in others:
            if other is not first and _comparable(key, other) != _comparable(key, first):
                shown = " and ".join(f"{str(each)[:40]!r}" if each else "none" for each in (first, other))
                raise UnreadableFileError(
                    f"rows of {test_id[:80]!r} in one run differ in {quoted(key)} ({shown}); {cure}"
                )

    # Rows of different metrics may each leave out what another says.
    for key, cure in _ONE_PER_RESULT.items():
        if stated := [value for entry in entries if (value := _field_of(entry, file, key))]:
            require_same(key, stated, cure)
    facts = defaultdict(list)
    for entry in entries:
        for name, fact in (entry.environment or {}).items():
            facts[name].append(fact)
    for name, values in facts.items():
        require_same(f"environment.{name}", values, _ONE_PER_RESULT["hosts"])

    for repeats in _by_metric(entries).values():
        if len(repeats) == 1:
            continue
        for key, cure in (_ONE_PER_RESULT | {"tags": "make it a parameter"}).items():
            require_same(key, [_field_of(entry, file, key) for entry in repeats], cure)
        first = _own_facts(repeats[0], file)
        for other in (_own_facts(entry, file) for entry in repeats[1:]):
            for name in sorted(first.keys() ^ other.keys()):
                stated = [each.get(name, (file.environment or {}).get(name)) for each in (first, other)]
                require_same(f"environment.{name}", stated, _ONE_PER_RESULT["hosts"])
        # Numbered repeats have their own times and notes.
        by_trial = defaultdict(list)
        for entry in repeats:
            by_trial[entry.trial].append(entry)
        for same in (each for each in by_trial.values() if len(each) > 1):
            require_same(
                "time", [times[_field_of(each, file, "time")] for each in same], f"{_NUMBER_THEM}, or {_OWN_BUILD}"
            )
            require_same("profile", [each.profile for each in same], f"{_NUMBER_THEM}, or rename it to `param.profile`")
            if all(each.passed for each in same):
                require_same("message", [each.message or None for each in same], _NUMBER_THEM)
            for name in {name: None for each in same for name in each.details or ()}:
                cure = f"{_NUMBER_THEM}, or rename it to `build` or {quoted(f'param.{name}')}"
                require_same(name, [(each.details or {}).get(name) for each in same], cure)


def _own_facts(entry: PlainEntry, file: PlainDocument) -> dict[str, Any]:
    """What the entry's environment adds to the file's."""
    shared = file.environment or {}
    return {name: fact for name, fact in (entry.environment or {}).items() if shared.get(name) != fact}


def _comparable(key: str, value: Any) -> object:
    """The value in a form that is equal for equal meanings: lists of names in any order, and 1 or `1`."""
    if not value and value != 0:
        return None
    if key in ("hosts", "tags") and isinstance(value, list):
        return set(map(str, value))
    return str(value)


def result_of(
    test_id: str, parts: NameParts, time: datetime, entries: list[PlainEntry], file: PlainDocument, origin: Origin
) -> Result:
    """The one result that these entries make."""
    telemetry: list[str] = []
    for entry in entries:
        if entry.telemetry:
            telemetry += entry.telemetry
            expansion.count(
                sum(expansion.COPIES_OF_TEXT * len(line) + expansion.BYTES_PER_VALUE for line in entry.telemetry)
            )
            entry.telemetry = None
    result = new_result(test_id, time, _source(entries, file))
    result.telemetry = telemetry
    first = entries[0]
    result.job = first.job or file.job
    result.build = _own_or_shared(first.build, file.build)
    result.testbed = first.testbed or file.testbed
    result.branch = first.branch or file.branch
    result.is_exported = first.is_exported
    result.side = first.tree_side
    result.repeat = first.tree_repeat
    result.dimensions = parse_test_id(test_id, result.testbed or origin.testbed)
    result.parameters = parts.parameters
    if parts.suite and result.dimensions.suite is None:
        result.dimensions = result.dimensions._replace(suite=parts.suite)
    _apply_shared_fields(result, file)
    for entry in entries:
        _apply_shared_fields(result, entry)
        if entry.message and (not result.message or not entry.passed):
            result.message = entry.message
        result.passed &= entry.passed
        if entry.duration is not None and 0 <= entry.duration < LONGEST_SECONDS:
            result.duration = entry.duration
    if len(entries) > 1 and any(entry.tags for entry in entries):
        result.tags = list(dict.fromkeys(tag for entry in entries for tag in entry.tags or ()))
    if file.profile or any(entry.profile for entry in entries):
        result.profiles = _profiles_of(entries) or _profiles_of([file])
    if result.passed:
        _measure(result, entries)
    return result


def _profiles_of(entries: Sequence[SharedFields]) -> tuple[str, ...]:
    """The paths of the profiles that these name, each once."""
    named = ([each.profile] if isinstance(each.profile, str) else each.profile or [] for each in entries)
    return tuple(dict.fromkeys(path for paths in named for path in paths if path))


def parts_of(entry: PlainEntry) -> NameParts:
    """The parameters and the suite of the entry's test: what its name spells out, and what it states."""
    parameters, suite = guess_parts(entry.test)
    if entry.name_params:
        stated = {name: str(value) for name, value in entry.name_params.items()}
        # An export has all the parameters that its lake knew, so none are guessed.
        parameters = stated if entry.is_exported else parameters | stated
    if entry.params:
        parameters = parameters | {name: str(value) for name, value in entry.params.items()}
    named_suites = filter(None, map(parameters.get, SUITE_NAMES))
    return NameParts(parameters, entry.exported_suite or suite or next(named_suites, None))


def _source(entries: list[PlainEntry], file: PlainDocument) -> str:
    """The document of these entries alone, to store as their result's source.

    Entries can share long texts, so several are checked against the memory limit before they are joined.
    """
    if len(entries) == 1:
        return source_of(replace(file, results=entries))
    parts = []
    size = 0
    for entry in entries:
        parts.append(Raw(part := as_json(entry)))
        size += expansion.COPIES_OF_TEXT * len(part)
        expansion.require_room(size)
    return source_of(replace(file, results=parts))


def _apply_shared_fields(result: Result, facts: SharedFields) -> None:
    """Copy to the result what the file or an entry states, over what it had."""
    result.commit = facts.commit or result.commit
    result.repository = facts.repository or result.repository
    result.hosts = facts.hosts or result.hosts
    result.tags = facts.tags or result.tags
    if facts.version is not None:
        result.dut_version = str(facts.version) or None
    if facts.release is not None:
        result.release = str(facts.release) or None
    if facts.pull_request is not None:
        result.pull_request = str(facts.pull_request) or None
    result.commit_subject = facts.commit_subject or result.commit_subject
    if facts.commit_time is not None:
        result.commit_time = _commit_time(facts.commit_time)
    if facts.environment:
        result.environment |= {name: str(value) for name, value in facts.environment.items()}


@lru_cache(maxsize=1024)
def _commit_time(stamp: str | float) -> datetime:
    return read_time(stamp, None)


def _by_metric(entries: list[PlainEntry]) -> dict[str, list[PlainEntry]]:
    """The entries that have a number, finite or not, by their metric."""
    by_metric = defaultdict(list)
    for entry in entries:
        if entry.value is not None or entry.samples:
            by_metric[entry.metric or main_metric(entry.unit or "")].append(entry)
    return by_metric


def _measure(result: Result, entries: list[PlainEntry]) -> None:
    """Add a measurement for each metric. Entries that repeat a metric become its samples."""
    for entry in entries:
        only_describes_machine = result.environment and entry.metric is None
        if entry.value is None and entry.samples is None and not only_describes_machine:
            result.damage.append(f"{entry.metric or 'an entry'} has no value")
    by_metric = _by_metric(entries)
    expansion.count(_BYTES_PER_MEASUREMENT * len(by_metric))
    for metric, (first, *others) in by_metric.items():
        unit = first.unit or ""
        if (better := _direction(first.better, metric, unit)) is None:
            cause = _why_no_direction(first.better, unit)
            raise UnreadableFileError(f"{_name(result, metric)}: {cause} set `better` to lower or higher")
        if not others:
            measure(result, metric, unit, better, _float(first.value), _floats(first.samples), _float(first.stdev))
            continue
        base = conversion(unit)[0]
        for other in others:
            if conversion(other.unit or "")[0] != base or _direction(other.better or better, metric, unit) != better:
                raise UnreadableFileError(f"{_name(result, metric)} has two units or directions; name two metrics")
        samples = [
            None if value is None else to_base(value, entry.unit or "")[0]
            for entry in (first, *others)
            for value in _floats(entry.samples or [entry.value])
        ]
        measure(result, metric, base, better, None, samples)


def _why_no_direction(stated: str | None, unit: str) -> str:
    if stated:
        return f"better is {stated[:20]!r};"
    return f"the unit {unit[:20]!r} has no direction;" if unit else "it has no `unit`; give it one, or"


def _float(number: Number | None) -> float | None:
    return math.nan if isinstance(number, str) else number


def _floats(numbers: Sequence[Number | None] | None) -> list[float | None]:
    return [math.nan if isinstance(number, str) else number for number in numbers] if numbers else []


@lru_cache(maxsize=1024)
def _direction(stated: str | None, metric: str, unit: str) -> Better | None:
    """Which way is better: as stated, or else as is usual for the metric and unit. None if that is not known."""
    directions: dict[str, Better] = {"lower": "lower", "higher": "higher"}
    return directions.get(stated.strip().lower()) if stated else usual_direction(metric, unit)


def _name(result: Result, metric: str) -> str:
    return f"{metric[:40]!r} of {result.test_id[:80]!r}"
