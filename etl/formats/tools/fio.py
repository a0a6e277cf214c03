"""fio's `--output-format=json` and `json+`, alone or among its warnings and reports of progress."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from os import strerror
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from benchlake.etl.formats import expansion
from benchlake.etl.formats.building import known_facts, measure, new_result, with_parameters
from benchlake.etl.formats.json_logs import BrokenDocument, split_documents
from benchlake.etl.formats.name_parts import NameParts
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.etl.formats.tools.logs import log_has, plain_text
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.models.errors import UnreadableFileError
from benchlake.models.metrics import COUNTER_PREFIX
from benchlake.models.records import Origin, Record, Result

_VERSION_KEY = "fio version"
_SIGN = re.compile(rf'^\{{\s*+"{_VERSION_KEY}"', re.MULTILINE)
# The options that say which work is measured. Paths and durations are no part of a test's name.
_PARAMETERS = ("rw", "bs", "iodepth", "numjobs", "ioengine", "direct", "rwmixread", "rwmixwrite")
_ALIASES = {"readwrite": "rw", "blocksize": "bs"}
_DIRECTIONS = ("read", "write", "trim", "mixed")
_PERCENTILES = {"50.000000": "p50", "99.000000": "p99", "99.900000": "p99.9"}
# A report's time and its seconds since the start are both rounded, so two reports of one run disagree by this much.
_ROUNDING_SECONDS = 2


class FioLatency(Shape):
    mean: float = 0
    stddev: float | None = None
    percentile: dict[str, float] = field(default_factory=dict)


class FioTraffic(Shape):
    """One direction of a job. Before version 3, `lat` and `clat` are in microseconds, and only `bw` in KiB/s exists."""

    iops: float = 0
    bw_bytes: float | None = None
    bw: float = 0
    lat_ns: FioLatency | None = None
    clat_ns: FioLatency | None = None
    lat: FioLatency | None = None
    clat: FioLatency | None = None


class FioJob(Shape):
    jobname: str
    groupid: int = 0
    error: Annotated[int, Meta(ge=-(2**31), lt=2**31)] = 0
    elapsed: float = 0
    options: dict[str, str] = field(default_factory=dict, name="job options")
    read: FioTraffic | None = None
    write: FioTraffic | None = None
    trim: FioTraffic | None = None
    mixed: FioTraffic | None = None
    sync: FioTraffic | None = None


class FioReport(Shape):
    version: str = field(name=_VERSION_KEY)
    timestamp: float | None = None
    options: dict[str, str] = field(default_factory=dict, name="global options")
    jobs: list[FioJob] = field(default_factory=list)
    client_stats: list[FioJob] = field(default_factory=list)
    """In place of `jobs`, with `--client`."""


def recognises(document: object) -> bool:
    return isinstance(document, dict) and _VERSION_KEY in document


def read(document: object, origin: Origin) -> list[Record]:
    return list(_results(convert_to(document, FioReport), origin))


def recognises_log(content: bytes) -> bool:
    return log_has(content, (_VERSION_KEY,), _SIGN)


def read_log(content: bytes, origin: Origin) -> list[Record]:
    """The results of every report. `--status-interval` reports totals so far, so a run's last report counts."""
    runs: dict[str, list[Result]] = defaultdict(list)
    for piece in split_documents(plain_text(content)):
        if isinstance(piece, BrokenDocument) and _VERSION_KEY in piece.text:
            raise UnreadableFileError(piece.cause)
        if recognises(piece):
            for result in _results(convert_to(piece, FioReport), origin):
                earlier = runs[result.test_id]
                if earlier and abs(result.start_time - earlier[-1].start_time).total_seconds() <= _ROUNDING_SECONDS:
                    earlier.pop()
                earlier.append(result)
    return [result for results in runs.values() for result in results]


def _results(report: FioReport, origin: Origin) -> Iterator[Result]:
    """A result for each direction of each job. The copies that `numjobs` makes count as one job."""
    # With several clients, fio adds their sum under this name.
    jobs = [job for job in report.jobs + report.client_stats if job.jobname != "All clients"]
    shared = _parameters(report.options)
    copies: dict[tuple[str, int], list[FioJob]] = defaultdict(list)
    for job in jobs:
        job.options = _parameters(shared | _parameters(job.options))
        name = with_parameters(job.jobname, job.options)
        expansion.count(len(name))
        copies[name, job.groupid].append(job)
    elapsed = max((job.elapsed for job in jobs), default=0)
    start = report.timestamp and report.timestamp - elapsed
    time = read_time(start, origin.time)
    header = FioReport(report.version, start)
    for name, own in zip(distinct_ids([name for name, _ in copies]), copies.values(), strict=True):
        number = name.removeprefix(with_parameters(own[0].jobname, own[0].options))
        for direction in _directions(own):
            yield _result(own[0].jobname + number, direction, own, header, time)


def _parameters(options: dict[str, str]) -> dict[str, str]:
    named = {_ALIASES.get(name, name): value for name, value in options.items()}
    return {name: named[name] for name in _PARAMETERS if name in named}


def _directions(copies: list[FioJob]) -> list[str]:
    """The directions in which the job moved data. If it failed or moved none, also those in which it was meant to."""
    reported = [each for each in _DIRECTIONS if _traffic(copies, each)]
    active = [each for each in reported if any(traffic.iops for traffic in _traffic(copies, each))]
    if active and not any(job.error for job in copies):
        return active
    pattern = copies[0].options.get("rw", "read").replace("rw", "readwrite")
    return [each for each in reported if each in active or each in pattern] or reported[:1]


def _traffic(copies: list[FioJob], direction: str) -> list[FioTraffic]:
    return [traffic for job in copies if (traffic := getattr(job, direction))]


def _result(name: str, direction: str, copies: list[FioJob], header: FioReport, time: datetime) -> Result:
    options = copies[0].options
    stored = [_stored_job(name, direction, job) for job in copies]
    error = next((job.error for job in copies if job.error), 0)
    result = new_result(
        f"{with_parameters(name, options)}/{direction}",
        time,
        source_of(replace(header, jobs=stored)),
        f"Error {error}: {strerror(error)}" if error else None,
        NameParts(options | {"direction": direction}),
    )
    result.environment = known_facts(fio=header.version.removeprefix("fio-"))
    if result.passed:
        traffic = _traffic(stored, direction)
        measure(result, "throughput", "iops", "higher", sum(each.iops for each in traffic))
        bandwidth = sum(each.bw * 1024 if each.bw_bytes is None else each.bw_bytes for each in traffic)
        measure(result, "bytes_per_second", "B/s", "higher", bandwidth)
        _measure_latency(result, traffic, "latency", COUNTER_PREFIX)
        _measure_latency(result, _traffic(stored, "sync"), f"{COUNTER_PREFIX}sync_latency", f"{COUNTER_PREFIX}sync_")
    return result


def _stored_job(name: str, direction: str, job: FioJob) -> FioJob:
    """The job with one direction only. The time that `fsync` takes goes with the writes."""
    stored = FioJob(name, error=job.error, options=job.options, sync=job.sync if direction == "write" else None)
    setattr(stored, direction, getattr(job, direction))
    return stored


def _measure_latency(result: Result, traffic: list[FioTraffic], metric: str, prefix: str) -> None:
    """Add the mean time from submission to completion, unless fio was told not to measure it, and its percentiles."""
    timed = [(each, total) for each in traffic if (total := each.lat_ns or each.lat) and total.mean]
    if not timed:
        return
    first, total = timed[0]
    unit = "ns" if first.lat_ns else "us"
    if len(timed) > 1:
        # Each copy weighs as much as it did. The copies' percentiles cannot be combined.
        weights = [max(each.iops, 0) or 1 for each, _ in timed]
        weighted = sum(weight * own.mean for weight, (_, own) in zip(weights, timed, strict=True))
        measure(result, metric, unit, "lower", weighted / sum(weights))
        return
    measure(result, metric, unit, "lower", total.mean, stdev=total.stddev)
    completion = first.clat_ns or first.clat or total
    percentiles = total.percentile or completion.percentile
    for key, name in _PERCENTILES.items():
        if key in percentiles:
            measure(result, prefix + name, unit, "lower", percentiles[key])
