"""Catch2's test cases and their benchmarks, as its XML and its console text both describe them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from html import escape

from benchlake.etl.formats import expansion
from benchlake.etl.formats.building import measure, new_result
from benchlake.etl.formats.name_parts import NameParts
from benchlake.etl.formats.shapes import read_time
from benchlake.etl.formats.tools.logs import BROKE_OFF, text_source
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.models.records import Origin, Record, Result

_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


@dataclass(slots=True)
class CatchBenchmark:
    """One `BENCHMARK`, with its figures in nanoseconds."""

    name: str
    sections: str = ""
    """The names of the sections around it, each followed by a slash."""
    mean: float | None = None
    stdev: float | None = None
    failure: str | None = None


@dataclass(slots=True)
class CatchCase:
    """One `TEST_CASE`."""

    name: str
    benchmarks: list[CatchBenchmark] = field(default_factory=list)
    failure: str | None = None


def broken_off(program: str | None) -> CatchCase:
    """A failure under the program's own name, for output that ends before the program did."""
    return CatchCase(program or "Catch2", failure=BROKE_OFF)


def results_of(cases: list[CatchCase], origin: Origin) -> list[Record]:
    """A result for each benchmark, and for each test case that failed without one."""
    time = read_time(None, origin.time)
    found = [(_printable(case.name), benchmark) for case in cases for benchmark in _judged(case)]
    expansion.count(sum(len(suite) + len(benchmark.sections) for suite, benchmark in found))
    names = [_printable(benchmark.name) for _, benchmark in found]
    paths = [_printable(f"{suite}/{benchmark.sections}{benchmark.name}") for suite, benchmark in found]
    return [_result(test_id, *each, time) for test_id, each in zip(distinct_ids(names, paths), found, strict=True)]


def _judged(case: CatchCase) -> Iterator[CatchBenchmark]:
    """The case's benchmarks. A failed assertion fails them all, unless one of them was the cause."""
    is_explained = any(benchmark.failure for benchmark in case.benchmarks)
    if case.failure and not case.benchmarks:
        yield CatchBenchmark(case.name, failure=case.failure)
    for benchmark in case.benchmarks:
        if not is_explained:
            benchmark.failure = case.failure
        yield benchmark


def _printable(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)


def _result(test_id: str, suite: str, benchmark: CatchBenchmark, time: datetime) -> Result:
    failure = benchmark.failure and _printable(benchmark.failure)
    source = text_source(_source(test_id, suite, benchmark, failure))
    result = new_result(test_id, time, source, failure, NameParts({}, suite or None))
    if result.passed:
        # With `--benchmark-no-analysis` the deviation is not measured, and is written as 0.
        measure(result, "time", "ns", "lower", benchmark.mean, stdev=benchmark.stdev or None)
    return result


def _source(test_id: str, suite: str, benchmark: CatchBenchmark, failure: str | None) -> str:
    """XML that reads as this benchmark alone, under its id."""
    if failure:
        content = f"<failed message={_quoted(failure)} />"
    else:
        content = f'<mean value="{benchmark.mean}" /><standardDeviation value="{benchmark.stdev or 0}" />'
    element = f"<BenchmarkResults name={_quoted(test_id)}>{content}</BenchmarkResults>"
    return f"<Catch2TestRun><TestCase name={_quoted(suite)}>{element}</TestCase></Catch2TestRun>"


def _quoted(text: str) -> str:
    """Printable text as an attribute's value. ElementTree would take longer to write it than to read the file."""
    return '"' + escape(text, quote=False).replace('"', "&quot;") + '"'
