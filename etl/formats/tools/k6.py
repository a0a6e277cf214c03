"""k6's end-of-test summary: `--summary-export`, the data of `handleSummary`, and the machine-readable summary."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import field
from msgspec.structs import replace

from benchlake.etl.formats.building import measure, new_result, with_parameters
from benchlake.etl.formats.name_parts import NameParts
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.models.metric_directions import usual_direction
from benchlake.models.metrics import COUNTER_PREFIX, main_metric
from benchlake.models.records import Better, Origin, Record, Result

# `--summary-export` does not say what a metric contains, but k6's own metrics are known.
_OWN_TIMES = re.compile(
    r"(?:browser_)?http_req_\w+|(?:iteration|group|grpc_req|ws_session)_duration|ws_(?:connecting|ping)"
    r"|browser_web_vital_(?!cls)\w+"
)
_OWN_DATA = re.compile(r"(?:browser_)?data_(?:sent|received)")
_UNITS = {"time": "ms", "data": "B"}
# These are parts of `http_req_duration` or come before it. One slow request would raise an alert for each.
_PHASES = re.compile(r"http_req_(?:blocked|connecting|tls_handshaking|sending|waiting|receiving)")
_THROUGHPUTS = {"http_reqs": "rps", "iterations": "ops/s"}
_SHARES: dict[str, tuple[str, Better]] = {
    "http_req_failed": ("error_rate", "lower"),
    "browser_http_req_failed": ("error_rate", "lower"),
    "checks": ("pass_rate", "higher"),
}
# These say how the test was set up, or repeat `checks`.
_LEFT_OUT = ("vus", "vus_max", "checks_total", "checks_failed")
_PERCENTILE = re.compile(r"p\(?([0-9]+(?:\.[0-9]+)?)\)?")
_TAGGED = re.compile(r"([^{]+)\{(.*)\}", re.DOTALL)


class K6Threshold(Shape):
    ok: bool


class K6Metric(Shape):
    """As `handleSummary` gets it. The other two forms are turned into this one, which is also what is stored."""

    type: str
    values: dict[str, float | None]
    contains: str = "default"
    thresholds: dict[str, K6Threshold] = field(default_factory=dict)


class K6Metadata(Shape, rename="camel"):
    generated_at: str | None = None


class K6Summary(Shape):
    metrics: dict[str, K6Metric]
    root_group: dict[str, Any]
    metadata: K6Metadata | None = None


class NamedMetric(K6Metric, kw_only=True):
    name: str


class ReadableChecks(Shape):
    metrics: list[NamedMetric] = field(default_factory=list)


class ReadableResults(Shape):
    metrics: list[NamedMetric]
    checks: ReadableChecks | None = None


class ReadableConfig(Shape):
    duration: float = 0
    """In seconds."""


class ReadableSummary(Shape):
    results: ReadableResults
    metadata: K6Metadata
    config: ReadableConfig = field(default_factory=ReadableConfig)


def recognises(document: object) -> bool:
    if not isinstance(document, dict):
        return False
    metadata = document.get("metadata")
    is_readable = "results" in document and isinstance(metadata, dict) and "k6Version" in metadata
    metrics = document.get("metrics")
    # A script's `handleSummary` may write the metrics alone.
    return is_readable or (isinstance(metrics, dict) and ("root_group" in document or "iteration_duration" in metrics))


def read(document: dict[str, Any], origin: Origin) -> list[Record]:
    """A result for each metric, and one that passes or fails for each threshold."""
    summary = _summary_of(document)
    time = read_time(summary.metadata.generated_at if summary.metadata else None, origin.time)
    # k6 writes its metrics in another order each time.
    return [result for key in sorted(summary.metrics) for result in _results(key, summary, time)]


def _summary_of(document: dict[str, Any]) -> K6Summary:
    if "metrics" not in document:
        return _from_readable(convert_to(document, ReadableSummary))
    metrics = convert_to(document["metrics"], dict[str, dict[str, Any]])
    typed = {key: metric if "values" in metric else _from_export(key, metric) for key, metric in metrics.items()}
    return convert_to({"metrics": typed, "root_group": {}, "metadata": document.get("metadata")}, K6Summary)


def _from_export(key: str, metric: dict[str, Any]) -> dict[str, Any]:
    """A metric of `--summary-export`, whose type shows only in the names of its figures."""
    values = {name: value for name, value in metric.items() if name != "thresholds"}
    if "passes" in values:
        kind = "rate"
        values["rate"] = values.pop("value", None)
    elif "rate" in values:
        kind = "counter"
    else:
        kind = "gauge" if "value" in values else "trend"
    name = key.partition("{")[0]
    contains = "data" if _OWN_DATA.fullmatch(name) else "default"
    if kind == "trend" and _OWN_TIMES.fullmatch(name):
        contains = "time"
    # Here `true` means that the threshold was crossed.
    crossed = convert_to(metric.get("thresholds", {}), dict[str, bool])
    thresholds = {rule: {"ok": not is_crossed} for rule, is_crossed in crossed.items()}
    return {"type": kind, "contains": contains, "values": values, "thresholds": thresholds}


def _from_readable(summary: ReadableSummary) -> K6Summary:
    checks = summary.results.checks.metrics if summary.results.checks else []
    metrics = {}
    for each in [*summary.results.metrics, *checks]:
        if each.type == "counter" and (count := each.values.get("count")) is not None and summary.config.duration > 0:
            each.values.setdefault("rate", count / summary.config.duration)
        name = "checks" if each.name == "checks_succeeded" else each.name
        metrics[name] = K6Metric(each.type, each.values, each.contains, each.thresholds)
    return K6Summary(metrics, {}, summary.metadata)


def _results(key: str, summary: K6Summary, time: datetime) -> Iterator[Result]:
    def source(part: K6Metric) -> str:
        return source_of(replace(summary, metrics={key: part}))

    metric = summary.metrics[key]
    name, tags = _split_tags(key)
    if metric.values and name not in _LEFT_OUT:
        own_source = source(replace(metric, thresholds={}))
        result = new_result(with_parameters(name, tags), time, own_source, parts=NameParts(tags))
        for figure, unit, better, value in _figures(name, metric):
            measure(result, figure, unit, better, value)
        yield result
    # A failed test has no values. So a threshold is a test of its own, and the values that crossed it are kept.
    for rule, threshold in sorted(metric.thresholds.items()):
        own_source = source(replace(metric, values={}, thresholds={rule: threshold}))
        failure = None if threshold.ok else "The threshold was crossed"
        yield new_result(
            f"{with_parameters(name, tags)}: {rule}", time, own_source, failure, NameParts({}, "thresholds")
        )


def _split_tags(key: str) -> tuple[str, dict[str, str]]:
    """`http_req_duration{name:home,status:200}` as its name and its tags."""
    tagged = _TAGGED.fullmatch(key)
    pairs = [pair.partition(":") for pair in tagged[2].split(",")] if tagged else []
    # An address that was cut in pieces would hide its password from the masking of secrets.
    if not tagged or any(not colon or value.startswith("//") for _, colon, value in pairs):
        return key, {}
    return tagged[1], {tag.strip(" '\""): value.strip(" '\"") for tag, _, value in pairs}


def _figures(name: str, metric: K6Metric) -> Iterator[tuple[str, str, Better, float | None]]:
    """The metric, unit, direction and value of each figure, the main one first."""
    values = metric.values
    unit = _UNITS.get(metric.contains, "")
    if metric.type == "rate":
        figure, better = _SHARES.get(name) or (f"{COUNTER_PREFIX}share", usual_direction(name, "%") or "lower")
        share = values.get("rate")
        yield figure, "%", better, share and 100 * share
    elif name in _THROUGHPUTS:
        yield "throughput", _THROUGHPUTS[name], "higher", values.get("rate")
    elif metric.type == "counter":
        better = usual_direction(name, "/s") or "higher"
        yield f"{COUNTER_PREFIX}rate", f"{unit or 1}/s", better, values.get("rate")
        yield f"{COUNTER_PREFIX}count", unit, "lower" if unit else better, values.get("count")
    elif metric.type == "gauge":
        yield f"{COUNTER_PREFIX}value", unit, usual_direction(name, unit) or "lower", values.get("value")
    else:
        yield from _trend_figures(name, unit, values)


def _trend_figures(
    name: str, unit: str, values: dict[str, float | None]
) -> Iterator[tuple[str, str, Better, float | None]]:
    better = usual_direction(name, unit) or "lower"
    statistics = {"mean": values.get("avg"), "p50": values.get("med")}
    ranks = {found[1]: value for key, value in values.items() if (found := _PERCENTILE.fullmatch(key))}
    statistics |= {f"p{rank}": ranks[rank] for rank in sorted(ranks, key=float)}
    measured = [(statistic, value) for statistic, value in statistics.items() if value is not None]
    # Where `summaryTrendStats` leaves the mean out, the lowest percentile takes its place.
    if measured and not _PHASES.fullmatch(name):
        yield main_metric(unit), unit, better, measured.pop(0)[1]
    for statistic, value in measured:
        yield COUNTER_PREFIX + statistic, unit, better, value
