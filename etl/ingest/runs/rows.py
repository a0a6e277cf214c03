"""A run's new results as rows of the lake's tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

import numpy as np
import polars as pl
import pyarrow as pa

from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.result_ids import Place
from benchlake.etl.lake.schemas import COSTS, HISTOGRAMS, MEASUREMENT, RESULTS, TESTS_PER_TELEMETRY_GROUP
from benchlake.etl.workers.memory_claims import claim_memory
from benchlake.models import environments, histograms, parameters, telemetry
from benchlake.models.csit.jobs import parse_job
from benchlake.models.csit.node_costs import node_costs, thread_counters
from benchlake.models.records import Dimensions, Measurement, Result
from benchlake.models.telemetry import as_arrow
from benchlake.models.telemetry_samples import LABEL_COLUMNS, Codes, Samples

# Each histogram gives these as metrics, such as `latency_forward_50_p99`.
PERCENTILES = (50, 90, 99)
# Telemetry is decoded in batches, which is quicker than test by test. A batch is a whole number of row groups.
TESTS_DECODED_TOGETHER = 6 * TESTS_PER_TELEMETRY_GROUP
# A real group of results has a few thousand label sets, and a real result about a hundred rows of costs.
USUAL_LABEL_SETS = 20_000
MAX_TELEMETRY_ROWS_HELD = 1_500_000
"""Of one run: rows of costs, and the label sets of groups that have more than is usual."""
# Past this many rows, the threads' counters are summed into node costs, which take less memory.
_COUNTERS_HELD = 300_000
# An estimate of the memory that decoding takes for each distinct set of labels.
_BYTES_PER_LABEL_SET = 2048
_COPIED_COLUMNS = (
    *("test_id", "start_time", "duration", "passed", "message", "dut_version", "commit", "repository"),
    *("tg_type", "tg_version", "source", "commit_time", "commit_subject", "pull_request"),
)


@dataclass(slots=True)
class IncomingResult:
    """A result on its way into the lake."""

    result_id: str
    source_key: str
    place: Place
    result: Result
    telemetry_samples: int = 0
    histograms: int = 0
    profile: str | None = None
    """The digest of a profile that the lake already has for it."""


class NewRows:
    """Makes the rows of each table from a run's incoming results.

    Decoding adds percentiles and damage to the results, so ask for `results` last, and for `costs` after `telemetry`.
    """

    def __init__(self, run: RunId, incoming: Sequence[IncomingResult]) -> None:
        self._run = run
        self._incoming = sorted(incoming, key=lambda each: (each.result.test_id, each.result_id))
        names = {
            "build": [run.build] * len(incoming),
            "test_id": [each.result.test_id for each in self._incoming],
            "result_id": [each.result_id for each in self._incoming],
        }
        self._owners = pl.DataFrame(names, dict.fromkeys(names, pl.String))
        self._counters: list[pl.DataFrame] = []
        self._costs: list[pl.DataFrame] = []
        self._rows_held = 0

    def telemetry(self) -> Iterator[pa.Table]:
        """Decode the telemetry and yield it a row group at a time, noting each result's count of samples and damage."""
        for positions, samples in self._decoded_batches():
            if len(samples.label_sets) > USUAL_LABEL_SETS:
                claim_memory(_BYTES_PER_LABEL_SET * len(samples.label_sets))
                self._rows_held += len(samples.label_sets)
            counts = telemetry.count_by_owner(samples.owner, len(positions))
            for position, count, bad in zip(positions, counts.tolist(), samples.bad_lines.tolist(), strict=True):
                self._incoming[position].telemetry_samples = count
                if bad:
                    self._incoming[position].result.damage.append(f"telemetry: {bad} lines are not samples")
            counters = thread_counters(samples)
            self._counters.append(counters.with_columns(owner=np.array(positions)[counters["owner"].to_numpy()]))
            if sum(map(len, self._counters)) > _COUNTERS_HELD:
                self._sum_counters()
            yield from _row_groups(self._owners[positions].to_arrow(), samples)

    def costs(self) -> Iterator[pa.Table]:
        """Yield the cost of each graph node, from the counters that `telemetry` has met."""
        self._sum_counters()
        if self._costs:
            yield cost_rows(self._owners, pl.concat(self._costs, rechunk=True)).to_arrow()

    def histograms(self) -> Iterator[pa.Table]:
        """Yield the histograms that have values, and add their percentiles to the results' measurements."""
        found = [(owner, name, encoded) for owner in self._incoming for name, encoded in owner.result.histograms]
        if not found:
            return
        summaries = histograms.summarise([encoded for _, _, encoded in found], PERCENTILES)
        counts = summaries.count.tolist()
        seconds = (summaries.percentiles / 1e6).tolist()  # histograms are in microseconds
        rows = []
        for number, (owner, name, encoded) in enumerate(found):
            result = owner.result
            if number in summaries.damage:
                result.damage.append(f"histogram {name}: {summaries.damage[number]}")
            elif counts[number]:
                owner.histograms += 1
                rows.append((self._run.build, result.test_id, owner.result_id, name, counts[number], encoded))
                for percentile, value in zip(PERCENTILES, seconds[number], strict=True):
                    result.measurements.append(Measurement(f"{name}_p{percentile}", value, "s", "lower"))
        yield pl.DataFrame(rows, HISTOGRAMS, orient="row").to_arrow()

    def results(self) -> pl.DataFrame:
        """The rows of the table `results`."""
        return result_rows(self._run.job, [self._run.build] * len(self._incoming), self._incoming)

    def _sum_counters(self) -> None:
        if self._counters:
            self._costs.append(node_costs(pl.concat(self._counters, rechunk=True)))
            self._rows_held += len(self._costs[-1])
            self._counters = []

    def _decoded_batches(self) -> Iterator[tuple[list[int], Samples]]:
        """Yield the positions of some results, and their samples."""
        waiting = self._texts()
        while True:
            positions = []
            batch = telemetry.TextBatch()
            for position, text in islice(waiting, TESTS_DECODED_TOGETHER):
                positions.append(position)
                claim_memory(_BYTES_PER_LABEL_SET * batch.add(text))
                if batch.is_full:
                    break
            if not positions:
                return
            samples = batch.decode()
            del batch  # so that the next one gets its memory
            yield positions, samples

    def _texts(self) -> Iterator[tuple[int, bytes]]:
        """Yield the position and the unpacked telemetry of each result that has any, or note why it is left out."""
        for position, each in enumerate(self._incoming):
            if each.result.telemetry and self._rows_held > MAX_TELEMETRY_ROWS_HELD:
                limit = f"the limit of {MAX_TELEMETRY_ROWS_HELD:,} label sets and nodes"
                each.result.damage.append(f"telemetry: the run is past {limit}; use fewer labels, or more builds")
            elif each.result.telemetry:
                try:
                    yield (
                        position,
                        telemetry.unpack(each.result.telemetry, each.result.start_time),
                    )
                except ValueError as error:
                    each.result.damage.append(f"telemetry: {error}")


def result_rows(job_name: str, builds: Sequence[str], incoming: Sequence[IncomingResult]) -> pl.DataFrame:
    """Rows of the table `results`, each with its build. A column that nothing here fills is null."""
    job = parse_job(job_name)
    results = [each.result for each in incoming]
    columns: dict[str, Sequence[object]] = defaultdict(lambda: [None] * len(results))
    columns |= {name: list(map(attrgetter(name), results)) for name in _COPIED_COLUMNS}
    columns |= {
        name: list(map(attrgetter(name), incoming))
        for name in ("result_id", "source_key", "telemetry_samples", "histograms", "profile")
    }
    columns |= zip(Dimensions._fields, zip(*(each.dimensions for each in results), strict=True), strict=False)
    columns |= zip(("testbed", "side", "repeat"), zip(*(each.place for each in incoming), strict=True), strict=False)
    columns["environment"] = [environments.encode(each.environment) for each in results]
    columns["parameters"] = [parameters.encode(each.parameters) for each in results]
    columns["branch"] = [each.branch or job.branch for each in results]
    columns["release"] = [each.release or job.release for each in results]
    columns["build"] = builds
    columns["kind"] = [job.kind] * len(results)
    nested = {
        name: _list_series([getattr(each, name) for each in results], pl.String())
        for name in ("hosts", "tags", "damage")
    }
    nested["measurements"] = _nested_measurements(results)
    return pl.DataFrame(
        {name: nested[name] if name in nested else _series(columns[name], kind) for name, kind in RESULTS.items()}
    )


def _series(values: Sequence[object], kind: pl.DataType) -> pl.Series:
    # Most columns of a run are empty, and polars would search those in Python for their first value.
    if values and values[0] is None and values.count(None) == len(values):
        return pl.Series(dtype=kind).clear(len(values))
    return pl.Series(values, dtype=kind)


def cost_rows(owners: pl.DataFrame, costs: pl.DataFrame) -> pl.DataFrame:
    """`node_costs` as rows of the lake's table. Their `owner` is a row of `owners`, which has build, test and id."""
    rows = owners[costs["owner"]].hstack(costs).select(COSTS.names()).cast(COSTS)
    # Finite counters can overflow in a product, or in the cast.
    return rows.with_columns(pl.when(pl.col(pl.Float32).is_finite()).then(pl.col(pl.Float32)))


def _row_groups(owners: pa.Table, samples: Samples) -> Iterator[pa.Table]:
    """Cut decoded samples into row groups. `owners` has the build, test and id of each result in the batch."""
    labels = pl.DataFrame(samples.label_sets, dict.fromkeys(LABEL_COLUMNS, pl.String), orient="row")
    metrics = pl.DataFrame({"metric": samples.metrics}, {"metric": pl.String})
    shared = _as_dictionary_columns(metrics.to_arrow(), samples.metric) | _as_dictionary_columns(
        labels.to_arrow(), samples.label_set
    )
    shared["value"] = pl.Series(np.where(np.isinf(samples.value), np.nan, samples.value), nan_to_null=True).to_arrow()
    shared["time"] = as_arrow(samples.time * 1000).view(pa.timestamp("us", "UTC"))
    for first in range(0, len(owners), TESTS_PER_TELEMETRY_GROUP):
        start, end = np.searchsorted(samples.owner, np.array([first, first + TESTS_PER_TELEMETRY_GROUP], np.int32))
        # Each row group stores its dictionaries, so the long names of other groups' tests are kept out of them.
        columns = _as_dictionary_columns(
            owners.slice(first, TESTS_PER_TELEMETRY_GROUP), samples.owner[start:end] - first
        )
        columns |= {name: column[start:end] for name, column in shared.items()}
        yield pa.Table.from_arrays(list(columns.values()), list(columns))


def _as_dictionary_columns(table: pa.Table, rows: Codes) -> dict[str, pa.Array]:
    """These rows of a small table, as dictionary columns that Parquet stores without hashing them again."""
    indices = as_arrow(rows)
    return {name: table[name].combine_chunks().dictionary_encode().take(indices) for name in table.column_names}


def _nested_measurements(results: Sequence[Result]) -> pl.Series:
    """The column `measurements`: a list of structs for each result."""
    flat = [measurement for result in results for measurement in result.measurements]
    fields = dict(zip(MEASUREMENT, zip(*flat, strict=True), strict=False))
    trials = _list_series([each or () for each in fields.get("trials", ())], pl.Float64())
    scalars = {name: _series(fields.get(name, ()), kind) for name, kind in MEASUREMENT.items() if name != "trials"}
    return _split_into_lists(
        pl.DataFrame(scalars | {"trials": trials}).to_struct(), [len(each.measurements) for each in results]
    )


def _list_series(lists: Sequence[Sequence[object]], kind: pl.DataType) -> pl.Series:
    """A column of lists. Given them directly, polars makes a series of each first, which takes ten times as long."""
    return _split_into_lists(
        pl.Series([item for each in lists for item in each], dtype=kind), [len(each) for each in lists]
    )


def _split_into_lists(items: pl.Series, lengths: Sequence[int]) -> pl.Series:
    """Cut a flat series into consecutive lists of these lengths."""
    offsets = as_arrow(np.cumsum([0, *lengths], dtype=np.int64))
    return pl.Series(pa.LargeListArray.from_arrays(offsets, items.to_arrow()))
