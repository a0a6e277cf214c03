"""Vitest's benchmarks: `--outputJson` up to version 4, and `--reporter=json` from version 5."""

import posixpath
from collections.abc import Iterator
from typing import Any

from msgspec import field
from msgspec.structs import replace

from benchlake.etl.formats import expansion
from benchlake.etl.formats.building import measure, new_result
from benchlake.etl.formats.name_parts import NameParts
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.etl.formats.tools.logs import one_line
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.etl.formats.tools.samples import spread_evenly
from benchlake.models.metrics import COUNTER_PREFIX
from benchlake.models.records import Origin, Record, Result

_BETWEEN_NAMES = " > "
_BENCHMARK_FILES = (".bench.", ".benchmark.")


class VitestBenchmark(Shape):
    """Times are in milliseconds. A benchmark that threw has none."""

    name: str
    mean: float | None = None
    sd: float | None = None
    median: float | None = None
    p99: float | None = None
    samples: list[float | None] = field(default_factory=list)
    failure: str | None = None
    """Not in the tool's file. A result of version 5 is stored in this form too, and has a message."""


class VitestGroup(Shape, rename="camel"):
    full_name: str
    """The file, and the names of the `describe` blocks."""
    benchmarks: list[VitestBenchmark]


class VitestFile(Shape):
    groups: list[VitestGroup]


class VitestDocument(Shape, rename="camel"):
    files: list[VitestFile]
    start_time: float | None = None
    """Milliseconds since 1970. Only version 5 has it."""


class ReportedLatency(Shape):
    mean: float | None
    sd: float | None = None
    p50: float | None = None
    p99: float | None = None
    samples: list[float | None] | None = None


class ReportedTask(Shape, rename="camel"):
    name: str
    latency: ReportedLatency
    from_store: bool = False
    """True for an earlier run's result, which was loaded to compare with."""


class ReportedComparison(Shape):
    tasks: list[ReportedTask]


class ReportedTest(Shape, rename="camel"):
    title: str
    status: str
    ancestor_titles: list[str] = field(default_factory=list)
    failure_messages: list[str] | None = None
    benchmarks: list[ReportedComparison] = field(default_factory=list)


class ReportedFile(Shape, rename="camel"):
    name: str
    assertion_results: list[ReportedTest]
    status: str = ""
    message: str = ""


class VitestReport(Shape, rename="camel"):
    test_results: list[ReportedFile]
    start_time: float | None = None


def recognises(document: object) -> bool:
    if any("groups" in file for file in _objects(document, "files")):
        groups = [group for file in _objects(document, "files") for group in _objects(file, "groups")]
        return any("fullName" in group and "benchmarks" in group for group in groups)
    # Unit tests have the same report, with an empty list of benchmarks.
    return any(
        test.get("benchmarks") or ("benchmarks" in test and _is_benchmark_file(str(file.get("name"))))
        for file in _objects(document, "testResults")
        for test in _objects(file, "assertionResults")
    )


def _objects(parent: object, key: str) -> list[dict[str, Any]]:
    """The objects in the parent's list of that name, if it has one."""
    children = parent.get(key) if isinstance(parent, dict) else None
    return [child for child in children if isinstance(child, dict)] if isinstance(children, list) else []


def _is_benchmark_file(path: str) -> bool:
    return any(mark in path for mark in _BENCHMARK_FILES)


def read(document: dict[str, Any], origin: Origin) -> list[Record]:
    if "testResults" in document:
        report = convert_to(document, VitestReport)
        file = VitestDocument([VitestFile(list(_groups_of(report)))], report.start_time)
    else:
        file = convert_to(document, VitestDocument)
    found = [(group.full_name, own) for each in file.files for group in each.groups for own in group.benchmarks]
    expansion.count(sum(len(suite) for suite, _ in found))
    ids = distinct_ids([_prefix(suite) + benchmark.name for suite, benchmark in found])
    return [_result(test_id, *each, file.start_time, origin) for test_id, each in zip(ids, found, strict=True)]


def _prefix(suite: str) -> str:
    return suite + _BETWEEN_NAMES if suite else ""


def _groups_of(report: VitestReport) -> Iterator[VitestGroup]:
    """The benchmarks of version 5's report, with a group for each test."""
    for path, file in zip(_short_paths(report.test_results), report.test_results, strict=True):
        if file.status == "failed" and not file.assertion_results:  # It could not be loaded.
            yield VitestGroup("", [VitestBenchmark(path, failure=one_line(file.message))])
        for test in file.assertion_results:
            suite = _BETWEEN_NAMES.join([path, *test.ancestor_titles])
            expansion.count(2 * len(suite))
            tasks = [task for each in test.benchmarks for task in each.tasks if not task.from_store]
            yield VitestGroup(_prefix(suite) + test.title, [_benchmark_of(task) for task in tasks])
            if test.status == "failed":
                message = "".join(test.failure_messages or ()).partition("\n")[0]
                yield VitestGroup(suite, [VitestBenchmark(test.title, failure=one_line(message))])


def _short_paths(files: list[ReportedFile]) -> list[str]:
    """Each file's own name, or its path below the folder that all share where several have that name.

    The report has only absolute paths, which differ from one checkout to another.
    """
    paths = [file.name.replace("\\", "/") for file in files]
    shared_folder = posixpath.commonprefix(paths).rpartition("/")[0]
    below = [path.removeprefix(f"{shared_folder}/") for path in paths]
    return distinct_ids([posixpath.basename(path) for path in paths], below)


def _benchmark_of(task: ReportedTask) -> VitestBenchmark:
    latency = task.latency
    return VitestBenchmark(task.name, latency.mean, latency.sd, latency.p50, latency.p99, latency.samples or [])


def _result(test_id: str, suite: str, benchmark: VitestBenchmark, start: float | None, origin: Origin) -> Result:
    benchmark = replace(benchmark, name=test_id.removeprefix(_prefix(suite)), samples=spread_evenly(benchmark.samples))
    source = source_of(VitestDocument([VitestFile([VitestGroup(suite, [benchmark])])], start))
    time = read_time(start / 1000 if start else None, origin.time)
    failure = (benchmark.failure or "It has no timings, as when it throws") if benchmark.mean is None else None
    result = new_result(test_id, time, source, failure, NameParts({}, suite or None))
    if result.passed:
        measure(result, "time", "ms", "lower", benchmark.mean, benchmark.samples, benchmark.sd)
        for name, value in (("p50", benchmark.median), ("p99", benchmark.p99)):
            if value is not None:
                measure(result, COUNTER_PREFIX + name, "ms", "lower", value)
    return result
