"""A run's new results as rows of the lake's tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa

from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.result_ids import Place
from benchlake.etl.lake.schemas import COSTS, HISTOGRAMS, MEASUREMENT, RESULTS, TESTS_PER_TELEMETRY_GROUP
from benchlake.etl.workers.heavy import claim
from benchlake.models import environments, histograms, parameters, telemetry
from benchlake.models.csit.job_names import parse_job
from benchlake.models.csit.node_costs import node_costs, thread_counters
from benchlake.models.records import Dimensions, Measurement, Result
from benchlake.models.telemetry import as_arrow

PERCENTILES = (50, 90, 99)
TESTS_DECODED_TOGETHER = 6 * TESTS_PER_TELEMETRY_GROUP
# Fewer past this much text, which bounds memory whatever the files hold.
TEXT_DECODED_TOGETHER = 12 * 2**20
LINES_DECODED_TOGETHER = 150_000
# A real group of results has a few thousand label sets, and a real result about a hundred rows of costs.
USUAL_LABEL_SETS = 20_000
MAX_TELEMETRY_ROWS_HELD = 1_500_000
"""Of one run: rows of costs, and the label sets of groups that have more than is usual."""
_COUNTERS_HELD = 300_000
_BYTES_PER_LABEL_SET = 2048
_COPIED = (
    *("test_id", "start_time", "duration", "passed", "message", "dut_version", "commit", "repository"),
    *("tg_type", "tg_version", "source", "commit_time", "pull_request"),
)


@dataclass(slots=True)
class Arrival:
    """A result on its way into the lake."""

    result_id: str
    source_key: str
    place: Place
    result: Result
    telemetry_samples: int = 0
    histograms: int = 0


class NewRows:
    """Decoding adds percentiles and damage to the results, so ask for `results` last, and `costs` after `telemetry`."""

    def __init__(self, run: RunId, arrivals: Sequence[Arrival]) -> None:
        self._run = run
        self._arrivals = sorted(arrivals, key=lambda each: (each.result.test_id, each.result_id))
        names = {
            "build": [run.build] * len(arrivals),
            "test_id": [each.result.test_id for each in self._arrivals],
            "result_id": [each.result_id for each in self._arrivals],
        }
        self._owners = pl.DataFrame(names, dict.fromkeys(names, pl.String))
        self._counters: list[pl.DataFrame] = []
        self._costs: list[pl.DataFrame] = []
        self._rows_held = 0

    def telemetry(self) -> Iterator[pa.Table]:
        for positions, texts in self._text_groups():
            samples = telemetry.decode(texts)
            if len(samples.label_sets) > USUAL_LABEL_SETS:
                claim(_BYTES_PER_LABEL_SET * len(samples.label_sets))
                self._rows_held += len(samples.label_sets)
            counts = np.bincount(samples.owner, minlength=len(texts))
            for position, count, bad in zip(positions, counts.tolist(), samples.bad_lines.tolist(), strict=True):
                self._arrivals[position].telemetry_samples = count
                if bad:
                    self._arrivals[position].result.damage.append(f"telemetry: {bad} lines are not samples")
            counters = thread_counters(samples)
            self._counters.append(counters.with_columns(owner=np.array(positions)[counters["owner"].to_numpy()]))
            if sum(map(len, self._counters)) > _COUNTERS_HELD:
                self._sum_counters()
            yield from _row_groups(self._owners[positions].to_arrow(), samples)

    def costs(self) -> Iterator[pa.Table]:
        self._sum_counters()
        if self._costs:
            costs = pl.concat(self._costs, rechunk=True)
            rows = self._owners[costs["owner"]].hstack(costs).select(COSTS.names()).cast(COSTS)
            # Finite counters can overflow in a product, or in the cast.
            yield rows.with_columns(pl.when(pl.col(pl.Float32).is_finite()).then(pl.col(pl.Float32))).to_arrow()

    def histograms(self) -> Iterator[pa.Table]:
        found = [(at, *each) for at, arrival in enumerate(self._arrivals) for each in arrival.result.histograms]
        if not found:
            return
        summaries = histograms.summarise([encoded for _, _, encoded in found], PERCENTILES)
        counts = summaries.count.tolist()
        seconds = (summaries.percentiles / 1e6).tolist()
        rows = []
        for number, (position, name, encoded) in enumerate(found):
            arrival = self._arrivals[position]
            if number in summaries.damage:
                arrival.result.damage.append(f"histogram {name}: {summaries.damage[number]}")
            elif counts[number]:
                arrival.histograms += 1
                rows.append((self._run.build, arrival.result.test_id, arrival.result_id, name, counts[number], encoded))
                for percentile, value in zip(PERCENTILES, seconds[number], strict=True):
                    arrival.result.measurements.append(Measurement(f"{name}_p{percentile}", value, "s", "lower"))
        yield pl.DataFrame(rows, HISTOGRAMS, orient="row").to_arrow()

    def results(self) -> pl.DataFrame:
        job = parse_job(self._run.job)
        arrivals = self._arrivals
        results = [each.result for each in arrivals]
        columns: dict[str, Sequence[object]] = defaultdict(lambda: [None] * len(results))
        columns |= {name: [getattr(each, name) for each in results] for name in _COPIED}
        columns |= {
            name: [getattr(each, name) for each in arrivals]
            for name in ("result_id", "source_key", "telemetry_samples", "histograms")
        }
        columns |= zip(Dimensions._fields, zip(*(each.dimensions for each in results), strict=True), strict=False)
        columns |= zip(
            ("testbed", "side", "repeat"), zip(*(each.place for each in arrivals), strict=True), strict=False
        )
        columns["environment"] = [environments.encode(each.environment) for each in results]
        columns["parameters"] = [parameters.encode(each.parameters) for each in results]
        columns["branch"] = [each.branch or job.branch for each in results]
        columns["release"] = [each.release or job.release for each in results]
        for name, value in {"build": self._run.build, "kind": job.kind}.items():
            columns[name] = [value] * len(results)
        nested = {
            name: _lists([getattr(each, name) for each in results], pl.String()) for name in ("hosts", "tags", "damage")
        }
        nested["measurements"] = _nested_measurements(results)
        return pl.DataFrame(
            {
                name: nested[name] if name in nested else pl.Series(columns[name], dtype=kind)
                for name, kind in RESULTS.items()
            }
        )

    def _sum_counters(self) -> None:
        if self._counters:
            self._costs.append(node_costs(pl.concat(self._counters, rechunk=True)))
            self._rows_held += len(self._costs[-1])
            self._counters = []

    def _text_groups(self) -> Iterator[tuple[list[int], list[bytes]]]:
        waiting = self._texts()
        while True:
            positions = []
            texts = []
            lines = 0
            for position, text in islice(waiting, TESTS_DECODED_TOGETHER):
                positions.append(position)
                texts.append(text)
                own_lines = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
                claim(_BYTES_PER_LABEL_SET * own_lines)
                lines += own_lines
                if sum(map(len, texts)) > TEXT_DECODED_TOGETHER or lines > LINES_DECODED_TOGETHER:
                    break
            if not texts:
                return
            yield positions, texts

    def _texts(self) -> Iterator[tuple[int, bytes]]:
        for position, arrival in enumerate(self._arrivals):
            if arrival.result.telemetry and self._rows_held > MAX_TELEMETRY_ROWS_HELD:
                limit = f"the limit of {MAX_TELEMETRY_ROWS_HELD:,} label sets and nodes"
                arrival.result.damage.append(f"telemetry: the run is past {limit}; use fewer labels, or more builds")
            elif arrival.result.telemetry:
                try:
                    yield position, telemetry.unpack(arrival.result.telemetry, arrival.result.start_time)
                except ValueError as error:
                    arrival.result.damage.append(f"telemetry: {error}")


def _row_groups(owners: pa.Table, samples: telemetry.Samples) -> Iterator[pa.Table]:
    labels = pl.DataFrame(samples.label_sets, dict.fromkeys(telemetry.LABEL_COLUMNS, pl.String), orient="row")
    metrics = pl.DataFrame({"metric": samples.metrics}, {"metric": pl.String})
    shared = _spread(metrics.to_arrow(), samples.metric) | _spread(labels.to_arrow(), samples.label_set)
    shared["value"] = pl.Series(np.where(np.isinf(samples.value), np.nan, samples.value), nan_to_null=True).to_arrow()
    shared["time"] = as_arrow(samples.time * 1000).view(pa.timestamp("us", "UTC"))
    for first in range(0, len(owners), TESTS_PER_TELEMETRY_GROUP):
        start, end = np.searchsorted(samples.owner, np.array([first, first + TESTS_PER_TELEMETRY_GROUP], np.int32))
        # Each row group stores its dictionaries, so the long names of other groups' tests are kept out of them.
        columns = _spread(owners.slice(first, TESTS_PER_TELEMETRY_GROUP), samples.owner[start:end] - first)
        columns |= {name: column[start:end] for name, column in shared.items()}
        yield pa.Table.from_arrays(list(columns.values()), list(columns))


def _spread(table: pa.Table, rows: telemetry.Codes) -> dict[str, pa.Array]:
    """These rows of a small table, as dictionary columns that Parquet stores without hashing them again."""
    indices = as_arrow(rows)
    return {name: table[name].combine_chunks().dictionary_encode().take(indices) for name in table.column_names}


def _nested_measurements(results: Sequence[Result]) -> pl.Series:
    flat = [measurement for result in results for measurement in result.measurements]
    fields = dict(zip(MEASUREMENT, zip(*flat, strict=True), strict=False))
    trials = _lists([each or () for each in fields.get("trials", ())], pl.Float64())
    scalars = {
        name: pl.Series(fields.get(name, ()), dtype=kind) for name, kind in MEASUREMENT.items() if name != "trials"
    }
    return _split(pl.DataFrame(scalars | {"trials": trials}).to_struct(), [len(each.measurements) for each in results])


def _lists(lists: Sequence[Sequence[object]], kind: pl.DataType) -> pl.Series:
    """Polars would make a series of each list first, which takes ten times as long."""
    return _split(pl.Series([item for each in lists for item in each], dtype=kind), [len(each) for each in lists])


def _split(items: pl.Series, lengths: Sequence[int]) -> pl.Series:
    offsets = as_arrow(np.cumsum([0, *lengths], dtype=np.int64))
    return pl.Series(pa.LargeListArray.from_arrays(offsets, items.to_arrow()))
