"""Google Benchmark's `--benchmark_format=json`."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from etl.formats.building import known, measure, measure_repeats, new_result
from etl.formats.fields import as_float
from etl.formats.shapes import Shape, moment, shaped, source_of
from models.metrics import COUNTER, usual_direction
from models.records import Better, Origin, Record, Result

Fields = dict[str, Any]

_TIMES = {"real_time": "time", "cpu_time": "cpu_time"}
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
# Every other number in a row is a counter.
_BOOKKEEPING = frozenset(
    ("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads", "iterations")
)


class Context(Shape):
    date: str | None = None
    num_cpus: int | None = None
    library_build_type: str | None = None
    commit: str | None = None
    branch: str | None = None


class Row(Shape):
    name: str
    run_name: str | None = None
    aggregate_name: str | None = None
    time_unit: str = "ns"
    error_occurred: bool = False
    error_message: str = "failed"
    skipped: bool = False


class File(Shape):
    context: Context
    benchmarks: list[Row]


def recognises(document: object) -> bool:
    return isinstance(document, dict) and "benchmarks" in document and "context" in document


def read(document: Fields, origin: Origin) -> list[Record]:
    file = shaped(document, File)
    context, time = file.context, moment(file.context.date, origin.time)
    environment = known(cores=context.num_cpus, library_build=context.library_build_type)
    tests: dict[str, list[tuple[Row, Fields]]] = defaultdict(list)
    for row, fields in zip(file.benchmarks, document["benchmarks"], strict=True):
        if not row.skipped and row.aggregate_name in (None, "mean", "stddev"):
            tests[row.run_name or row.name].append((row, fields))
    results: list[Record] = []
    for name, rows in tests.items():
        result = _result(name, time, context, rows)
        result.commit, result.branch, result.environment = context.commit, context.branch, environment.copy()
        results.append(result)
    return results


def _result(name: str, time: datetime, context: Context, rows: list[tuple[Row, Fields]]) -> Result:
    failure, repeats, aggregates = None, [], {}
    for row, fields in rows:
        if row.error_occurred:
            failure = row.error_message
        elif row.aggregate_name:
            aggregates[row.aggregate_name] = fields
        else:
            repeats.append(fields)
    source = source_of({"context": context, "benchmarks": [fields for _, fields in rows]})
    result = new_result(name, time, source, failure)
    if failure is not None:
        return result
    # The aggregates count only in a file that has nothing else.
    for key, value in (repeats[0] if repeats else aggregates.get("mean", {})).items():
        if key in _BOOKKEEPING or not (key in _TIMES or type(value) in (float, int, type(None))):
            continue
        metric, unit, better = _metric(key, rows[0][0].time_unit)
        if repeats:
            measure_repeats(result, metric, unit, better, [as_float(fields.get(key)) for fields in repeats])
        else:
            measure(result, metric, unit, better, as_float(value), (), as_float(aggregates.get("stddev", {}).get(key)))
    return result


def _metric(key: str, time_unit: str) -> tuple[str, str, Better]:
    if key in _TIMES:
        return _TIMES[key], time_unit, "lower"
    if key in _RATES:
        return key, _RATES[key], "higher"
    return COUNTER + key, "", usual_direction(key, "") or "lower"
