"""Criterion's folder `target/criterion`, as one document that has the files of each benchmark's `new` folder."""

from datetime import datetime

from benchlake.etl.formats.building import measure, new_result
from benchlake.etl.formats.criterion_names import criterion_parts
from benchlake.etl.formats.fields import Document
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record, Result

KEY = "criterion_folder"
"""The document's one key."""
UNREADABLE = "unreadable"
"""The one key of a benchmark with a damaged file. It has the file's name and the cause."""
FILES = ("benchmark", "estimates", "sample")
"""The JSON files of a benchmark that are read, by their names without the ending."""

# For each kind of throughput: its metric and its unit.
_RATES = {
    "Bytes": ("bytes_per_second", "B/s"),
    "BytesDecimal": ("bytes_per_second", "B/s"),
    "Bits": ("bytes_per_second", "B/s"),
    "Elements": ("items_per_second", "items/s"),
    "bytes": ("bytes_per_second", "B/s"),
    "elements": ("items_per_second", "items/s"),
}
_BITS_PER_BYTE = 8
_NANOSECONDS = 1e9


class CriterionId(Shape):
    full_id: str
    throughput: dict[str, float | dict[str, float]] | None = None
    """What one iteration processes, by its kind. `ElementsAndBytes` has both `elements` and `bytes` within it."""


class CriterionEstimate(Shape):
    point_estimate: float | None = None


class CriterionSample(Shape):
    iters: list[float]
    times: list[float | None]


class CriterionBenchmark(Shape):
    benchmark: CriterionId
    estimates: dict[str, CriterionEstimate | None]
    """By statistic. Before version 0.3.3, the names are in Pascal case."""
    sample: CriterionSample | tuple[list[float], list[float | None]] | None = None
    """Before version 0.3.3, it is a list of the two lists."""


class CriterionDocument(Shape):
    criterion_folder: list[CriterionBenchmark]


def recognises(document: object) -> bool:
    return isinstance(document, dict) and KEY in document


def read(document: Document, origin: Origin) -> list[Record]:
    for benchmark in convert_to(document[KEY], list[dict[str, object]]):
        if cause := benchmark.get(UNREADABLE):
            raise UnreadableFileError(str(cause))
    time = read_time(None, origin.time)
    return [_result(each, time) for each in convert_to(document, CriterionDocument).criterion_folder]


def _result(files: CriterionBenchmark, time: datetime) -> Result:
    name = files.benchmark.full_id
    result = new_result(name, time, source_of(CriterionDocument([files])), parts=criterion_parts(name))
    points = {key.replace("_", "").lower(): each.point_estimate for key, each in files.estimates.items() if each}
    # The value that Criterion prints. Long benchmarks are sampled flat, and have no slope.
    nanoseconds = points.get("slope") or points.get("mean")
    sample = CriterionSample(*files.sample) if isinstance(files.sample, tuple) else files.sample
    pairs = zip(sample.iters, sample.times, strict=False) if sample else ()
    samples = [took / count if count and took is not None else None for count, took in pairs]
    measure(result, "time", "ns", "lower", nanoseconds, samples, points.get("stddev"))
    for kind, amount in _amounts(files.benchmark).items():
        if nanoseconds and kind in _RATES:
            amount = amount / _BITS_PER_BYTE if kind == "Bits" else amount
            measure(result, *_RATES[kind], "higher", amount * _NANOSECONDS / nanoseconds)
    return result


def _amounts(benchmark: CriterionId) -> dict[str, float]:
    """What one iteration processes, by its kind."""
    amounts: dict[str, float] = {}
    for kind, amount in (benchmark.throughput or {}).items():
        amounts |= amount if isinstance(amount, dict) else {kind: amount}
    return amounts
