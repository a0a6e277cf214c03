"""The output of `cargo bench`: libtest's text and JSON, and Criterion's text."""

import re
from datetime import datetime

from benchlake.etl.formats.building import measure, new_result
from benchlake.etl.formats.criterion_names import criterion_parts
from benchlake.etl.formats.shapes import read_time
from benchlake.etl.formats.tools.cargo_output import (
    BENCH_FAILED,
    CRITERION_FIGURES,
    LIBTEST_FIGURES,
    RustBenchmark,
    benchmarks_in,
)
from benchlake.etl.formats.tools.logs import log_has, log_lines, text_source
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.models.metric_directions import usual_direction
from benchlake.models.metrics import COUNTER_PREFIX, main_metric
from benchlake.models.records import Origin, Record, Result
from benchlake.models.units import conversion

_WORDS = ("bench:", "time:", BENCH_FAILED, '"bench"')
_SIGN = re.compile(
    rf"(?<!\S)(?:{LIBTEST_FIGURES}|time:{CRITERION_FIGURES}) *+$"
    rf'|^(?:{BENCH_FAILED}|\{{ ?"type": ?"bench", ?"name":)',
    re.MULTILINE,
)
_RATES = {"B/s": "bytes_per_second", "items/s": "items_per_second"}


def recognises(content: bytes) -> bool:
    return log_has(content, _WORDS, _SIGN)


def read(content: bytes, origin: Origin) -> list[Record]:
    time = read_time(None, origin.time)
    found = benchmarks_in(log_lines(content))
    # A test binary is a crate, so its name begins the full path of each of its tests.
    paths = [f"{each.program}::{each.name}" if each.program else each.name for each in found]
    ids = distinct_ids([each.name for each in found], paths)
    return [_result(test_id, benchmark, time) for test_id, benchmark in zip(ids, found, strict=True)]


def _result(test_id: str, benchmark: RustBenchmark, time: datetime) -> Result:
    failure = None if benchmark.figures else benchmark.failure
    result = new_result(test_id, time, text_source(_source(test_id, benchmark)), failure, criterion_parts(test_id))
    for place, (value, unit) in enumerate(benchmark.figures):
        metric = _RATES.get(conversion(unit).base, COUNTER_PREFIX + unit) if place else main_metric(unit)
        if all(each.metric != metric for each in result.measurements):
            measure(result, metric, unit, usual_direction(metric, unit) or "lower", value)
    return result


def _source(test_id: str, benchmark: RustBenchmark) -> str:
    """Text that reads as this benchmark alone, under its id."""
    if not benchmark.figures:
        return f"thread 'main' panicked at :\n{benchmark.failure}\ntest {test_id} ... FAILED\n{BENCH_FAILED}\n"
    (value, unit), *rates = benchmark.figures
    lines = [f"test {test_id} ... bench: {value} {unit} (+/- 0)"]
    lines += [f"thrpt: [{' '.join([f'{rate.value} {rate.unit}'] * 3)}]" for rate in rates]
    return "\n".join(lines)
