"""Google Benchmark's `--benchmark_format=json`."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

from benchlake.etl.formats.building import known_facts, measure, measure_repeats, new_result
from benchlake.etl.formats.decoding import decode_json
from benchlake.etl.formats.fields import Document, as_float
from benchlake.etl.formats.name_parts import parse_google_name
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.models.errors import UnreadableFileError
from benchlake.models.metric_directions import usual_direction
from benchlake.models.metrics import COUNTER_PREFIX
from benchlake.models.records import Better, Origin, Record, Result

SharedText = Annotated[str, Meta(max_length=1000)]
"""A text of the context. Its length is limited because every result stores a copy."""

_TIMES = {"real_time": "time", "cpu_time": "cpu_time"}
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
# Every other number in a row is a counter.
_BOOKKEEPING = frozenset(
    ("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads", "iterations")
)
_NUMBERS = (float, int, type(None))
_STATISTICS = ("mean", "median", "stddev", "cv")
_RATE_NAME = re.compile(r"(?:/|per_?)s(?:ec(?:ond)?)?$|^[kmg]?(?:[fpqrt]ps|iops|flops)$", re.IGNORECASE)
_OPEN_LIST = re.compile(r'"benchmarks":\s*\[')


class GoogleContext(Shape):
    date: SharedText | None = None
    num_cpus: int | None = None
    library_build_type: SharedText | None = None
    commit: SharedText | None = None
    branch: SharedText | None = None


class GoogleRow(Shape):
    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    family_index: int = 0
    per_family_instance_index: int = 0
    repetition_index: int | None = None
    time_unit: str = "ns"
    error_occurred: bool = False
    error_message: str = "failed"
    skipped: bool = False


class GoogleDocument(Shape):
    context: GoogleContext
    benchmarks: list[GoogleRow]


@dataclass(slots=True)
class _GoogleTest:
    """One registered benchmark with its arguments. Its name need not be unique."""

    name: str
    first: GoogleRow
    repeats: list[Document] = field(default_factory=list)
    repetitions: set[int] = field(default_factory=set)
    aggregates: dict[str, Document] = field(default_factory=dict)
    failure: str | None = None


def recognises(document: object) -> bool:
    return isinstance(document, dict) and "benchmarks" in document and "context" in document


def close_truncated(text: str) -> Document | None:
    """The document of a program that died between two rows, or None if the text is damaged in another way.

    It gains a failed test that is named after the program.
    """
    if not _OPEN_LIST.search(text):
        return None
    try:
        document: Document = decode_json(f"{text[: _end_of_rows(text)]}]}}".encode())
    except UnreadableFileError:
        return None
    if not (recognises(document) and isinstance(document["context"], dict) and type(document["benchmarks"]) is list):
        return None
    program = re.split(r"[/\\]", str(document["context"].get("executable") or "benchmark"))[-1]
    rows = convert_to(document, GoogleDocument).benchmarks
    place = f"after {rows[-1].run_name or rows[-1].name}" if rows else "in its first benchmark"
    document["benchmarks"].append({"name": program, "error_occurred": True, "error_message": f"It died {place}"})
    return document


def _end_of_rows(text: str) -> int:
    """Where the last whole row ends in the text.

    The program writes each benchmark's rows whole, and what it prints as it dies follows them on their last line.
    """
    opening = _OPEN_LIST.search(text)
    ends = [opening.end() if opening else 0]
    if (row := text.rfind("\n    }")) > ends[0]:
        ends.append(row + len("\n    }"))
    # With rows after that place, the file has another layout or is damaged in another way.
    return len(text) if '"name":' in text[ends[-1] :] else ends[-1]


def read(document: Document, origin: Origin) -> list[Record]:
    file = convert_to(document, GoogleDocument)
    context = file.context
    time = read_time(context.date, origin.time)
    environment = known_facts(cores=context.num_cpus, library_build=context.library_build_type)
    tests = _group_rows(file.benchmarks, document["benchmarks"])
    _number_namesakes(tests)
    results: list[Record] = []
    for test in tests:
        if test.repeats or test.aggregates:
            result = _result(test, time, context)
            result.commit = context.commit
            result.branch = context.branch
            result.environment = environment.copy()
            results.append(result)
    return results


def _group_rows(rows: list[GoogleRow], documents: list[Document]) -> list[_GoogleTest]:
    """The rows as tests, each with its repetitions and aggregates. `documents` are the same rows, untyped."""
    names = Counter(row.name for row in rows)
    tests: list[_GoogleTest] = []
    latest: dict[tuple[str, int, int], _GoogleTest] = {}
    named = [_name_and_aggregate(row, names) for row in rows]
    repeated = {name for name, aggregate in named if aggregate}
    for row, fields, (name, aggregate) in zip(rows, documents, named, strict=True):
        if len(rows) > 1 and "real_time" not in fields and ("big_o" in fields or "rms" in fields):
            continue  # a fit over a family's tests
        key = (name, row.family_index, row.per_family_instance_index)
        test = latest.get(key)
        # Before 1.5.4 there are no indices of families, and a namesake shows by starting again.
        if not test or (aggregate in test.aggregates if aggregate else _starts_again(test, row, tests[-1], repeated)):
            test = _GoogleTest(name, row)
            tests.append(test)
            latest[key] = test
        if aggregate:
            test.aggregates[aggregate] = fields
        elif not row.skipped:
            test.repeats.append(fields)
        if row.repetition_index is not None and not aggregate:
            test.repetitions.add(row.repetition_index)
        if row.error_occurred:
            test.failure = row.error_message
    return tests


def _name_and_aggregate(row: GoogleRow, names: Counter[str]) -> tuple[str, str | None]:
    """The name of the row's test, and which aggregate the row is, such as `mean`, or None for a repetition.

    Before 1.5, only its name marks an aggregate. A benchmark of its own may be called `running_mean` too.
    """
    if row.run_name or row.run_type == "iteration":
        return row.run_name or row.name, row.aggregate_name
    name, _, ending = row.name.rpartition("_")
    if ending in _STATISTICS and names[f"{name}_mean"] and (names[f"{name}_stddev"] or names[name] > 1):
        return name, ending
    return row.name, None


def _starts_again(test: _GoogleTest, row: GoogleRow, previous: _GoogleTest, repeated: set[str]) -> bool:
    """Whether the row begins another test of the same name. `repeated` are the names that have aggregates."""
    if row.repetition_index is not None:
        return row.repetition_index in test.repetitions
    # Repetitions always come with aggregates, unless errors left fewer than two of them.
    may_repeat = test.name in repeated or row.error_occurred or test.failure is not None
    return bool(test.aggregates) or not may_repeat or (test is not previous and not row.run_name)


def _number_namesakes(tests: list[_GoogleTest]) -> None:
    """Add ` #2` and so on to repeated names, in the order of registration, which random interleaving leaves alone."""
    if len({test.name for test in tests}) == len(tests):
        return
    seen = Counter[str]()
    for test in sorted(tests, key=lambda each: (each.first.family_index, each.first.per_family_instance_index)):
        seen[test.name] += 1
        if seen[test.name] > 1:
            test.name += f" #{seen[test.name]}"


def _result(test: _GoogleTest, time: datetime, context: GoogleContext) -> Result:
    result = new_result(test.name, time, _source(test, context), test.failure, parse_google_name(test.name))
    if not result.passed:
        return result
    # The aggregates count only in a file that has nothing else.
    counted = test.repeats or [test.aggregates.get("mean") or test.aggregates.get("median", {})]
    # A dict keeps the order of the keys, with the main metric first.
    figures = {"real_time": None}
    for fields in counted:
        figures |= {key: None for key, value in fields.items() if type(value) in _NUMBERS and key not in _BOOKKEEPING}
    for key in figures:
        metric, unit, better = _metric(key, test.first.time_unit)
        values = [None if fields.get("iterations") == 0 else as_float(fields.get(key)) for fields in counted]
        if test.repeats:
            measure_repeats(result, metric, unit, better, values)
        else:
            measure(result, metric, unit, better, values[0], (), as_float(test.aggregates.get("stddev", {}).get(key)))
    return result


def _source(test: _GoogleTest, context: GoogleContext) -> str:
    """A document that reads as this test alone, under its own name."""
    rows = test.repeats + [fields | {"aggregate_name": name} for name, fields in test.aggregates.items()]
    if test.aggregates or test.name != (test.first.run_name or test.first.name):
        rows = [fields | {"run_name": test.name} for fields in rows]
    return source_of({"context": context, "benchmarks": rows})


@lru_cache(maxsize=256)
def _metric(key: str, time_unit: str) -> tuple[str, str, Better]:
    """The metric, unit and direction for a key of a row."""
    if key in _TIMES:
        return _TIMES[key], time_unit, "lower"
    if key in _RATES:
        return key, _RATES[key], "higher"
    return COUNTER_PREFIX + key, "", usual_direction(key, "/s" if _RATE_NAME.search(key) else "") or "lower"
