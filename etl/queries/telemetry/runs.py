"""Which tests and runs have telemetry, the tables of one run's telemetry, and how two runs differ."""

from collections.abc import Iterable
from hashlib import blake2b

import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.measurements import select_results
from benchlake.etl.queries.telemetry.cache import RESULT_IDENTITY, read_cached
from benchlake.etl.queries.telemetry.history import CAPTURE, expand_other_labels, with_folded_interfaces
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.triaged_alerts import TriagedAlerts
from benchlake.models.arrays import Mask
from benchlake.models.causes.graph_nodes import MEASURES
from benchlake.models.csit.counters import PACKETS
from benchlake.models.csit.node_costs import PER_PACKET
from benchlake.models.csit.show_runtime import NOT_RECEIVING_NODES, RECEIVING_STATES
from benchlake.models.detection.robust import RUNS_TO_CONFIRM
from benchlake.models.dimension import Aspect, NameLength
from benchlake.models.dimensions import columns_of, named_in, stored_columns
from benchlake.models.errors import UsageError
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

_THREAD = (*CAPTURE, "hostname", "thread_id", "thread_name")
_CLOCKS = "vpp.runtime.clocks"
_SHARED_BY_COUNTERPARTS = ("test", *columns_of(Aspect.METHOD), *stored_columns(named_in(NameLength.BRIEF)))
"""A test's brief name and how it is measured. What only longer names show, such as the driver, may differ."""


def telemetry_tests(snapshot: Snapshot, triaged: TriagedAlerts, selection: Selection) -> pl.DataFrame:
    """The selected rows of `snapshot.tests` that have telemetry.

    They gain runs, newest (a result_index), and the alert and suspect of an open regression. The tests of the alert
    with the greatest impact come first, the clearest change leading.
    """
    is_narrowed = selection != Selection()
    counts = _counts(select_results(snapshot, selection)) if is_narrowed else _all_counts(snapshot)
    is_open = (pl.col("status") == "open") & (pl.col("direction") == "regression")
    alerts = triaged.alerts.filter(is_open, "confirmed", pl.col("suspect").is_not_null())
    changes = triaged.changes.select("series_index", "alert", "evidence")
    changes = changes.join(alerts.select("suspect", "impact", alert="id"), "alert")
    blamed = changes.with_columns(snapshot.series["test_index"].gather(changes["series_index"])).drop("series_index")
    blamed = blamed.sort("impact", "evidence", "alert", descending=True).unique("test_index", keep="first")
    tests = snapshot.tests.join(counts, "test_index").join(blamed, "test_index", "left")
    order = ("impact", "trending", "runs", "evidence", "test_index")
    return tests.sort(order, descending=[True, True, True, True, False], nulls_last=True).drop("impact", "evidence")


def _counts(results: pl.DataFrame) -> pl.DataFrame:
    """For each test with telemetry, its number of such `runs` and the `newest` one."""
    captured = results.select("test_index", "result_index").filter(results["has_telemetry"])
    return captured.group_by("test_index").agg(runs=pl.len(), newest=pl.col("result_index").max())


@per_snapshot
def _all_counts(snapshot: Snapshot) -> pl.DataFrame:
    return _counts(snapshot.results)


def captured_results(snapshot: Snapshot, test_index: int, selected: Mask | None = None) -> pl.DataFrame:
    """One test's results that have telemetry, oldest first. `selected` limits them."""
    return _captured(snapshot, snapshot.results["test_index"] == test_index, selected)


def counterparts(snapshot: Snapshot, result: Row, selected: Mask | None = None) -> pl.DataFrame:
    """The newest result with telemetry of the same test on each testbed, NIC, driver and stream.

    `selected` limits the results.
    """
    alike = snapshot.tests.filter(pl.col(name).eq_missing(result[name]) for name in _SHARED_BY_COUNTERPARTS)
    results = _captured(snapshot, snapshot.results["test_index"].is_in(alike["test_index"].implode()), selected)
    return results.unique("test_index", keep="last").sort("test_index")


def _captured(snapshot: Snapshot, is_wanted: pl.Series, selected: Mask | None) -> pl.DataFrame:
    indexes = (is_wanted & snapshot.results["has_telemetry"]).arg_true().to_numpy()
    return snapshot.results[indexes if selected is None else indexes[selected[indexes]]]


def are_counterparts(first: Row, second: Row) -> bool:
    """Whether two results are of the same test, on any testbed, NIC, driver and stream."""
    is_same = first["test_index"] == second["test_index"]
    return is_same or all(first[name] == second[name] for name in _SHARED_BY_COUNTERPARTS)


def run_name(result: Row) -> str:
    """A result's name in a link. Unlike its index, it stays the same after an ingest."""
    digest = blake2b(repr([result[name] for name in RESULT_IDENTITY]).encode(), digest_size=5).hexdigest()
    return f"{result['build']}~{digest}"


def run_names(snapshot: Snapshot, result_indexes: Iterable[int]) -> dict[int, str]:
    """The `run_name` of each of these results, by its index."""
    rows = snapshot.results.select("result_index", *RESULT_IDENTITY)[list(result_indexes)]
    return {row["result_index"]: run_name(row) for row in rows.iter_rows(named=True)}


def find_run(snapshot: Snapshot, name: str) -> Row:
    """The result with this `run_name`, which may lack telemetry. Raises a UsageError if there is none."""
    of_build = (snapshot.results["build"] == name.rpartition("~")[0]).arg_true()
    for index, own_name in run_names(snapshot, of_build).items():
        if own_name == name:
            return snapshot.results.row(index, named=True)
    raise UsageError(f"no run is named {name[:60]!r}; choose one by clicking a sample")


def default_reference(snapshot: Snapshot, result: Row) -> Row | None:
    """The result with telemetry to compare this one with, or None if there is none.

    For a patch it is its parent in the same build. Otherwise it is the last before the test's latest change, or
    without a change the previous one.
    """
    if result["side"] == "current":
        same = {name: result[name] for name in ("job", "build", "testbed", "test_id")}
        if len(parents := snapshot.results.filter("has_telemetry", side="parent", **same)):
            return parents.row(-1, named=True)
    captured = captured_results(snapshot, result["test_index"])
    for end in (_start_of_latest_change(snapshot, result), result["result_index"]):
        if len(earlier := captured.filter(pl.col("result_index") < end)):
            return earlier.row(-1, named=True)
    return None


def _start_of_latest_change(snapshot: Snapshot, result: Row) -> int:
    """The first result_index of the test's latest change up to this result, confirmed or not; 0 without a change.

    One change can show a run or two later in a noisier series of the test. Then the earliest start counts.
    """
    own = snapshot.series.select("test_index", "watched")[snapshot.changes["series_index"]]
    steps = snapshot.changes.filter((own["test_index"] == result["test_index"]) & own["watched"])
    steps = steps.filter(pl.col("result_index") <= result["result_index"])
    starts: list[int] = steps.group_by("series_index").agg(pl.col("result_index").max())["result_index"].to_list()
    if not starts:
        return 0
    runs = (snapshot.results["test_index"] == result["test_index"]).arg_true()
    nearby = runs.filter(runs <= max(starts)).tail(RUNS_TO_CONFIRM)
    return min(start for start in starts if start >= nearby[0])


def read_result(lake: LakeStore, snapshot: Snapshot, table: str, result_index: int, *names: str) -> pl.DataFrame:
    """One result's rows of the table `telemetry` or `costs`, with all columns or those named."""
    rows = read_cached(lake, snapshot, table, snapshot.results.slice(result_index, 1), names)
    return rows.drop("result_index").cast({pl.Categorical: pl.String})


def runtime(samples: pl.DataFrame) -> pl.DataFrame:
    """One result's samples as a row for each node on each thread and a column for each counter, the costliest first."""
    samples = expand_other_labels(samples)
    # Only the runtime counters have these labels. As keys, they would put a node's other counters on a second row.
    runtime_labels = ("state", "thread_lcore")
    keys = [name for name in samples.columns if name not in ("metric", "value", *runtime_labels)]
    names = [name for name in samples["metric"].unique().sort() if name not in samples.columns]
    figures = {name: pl.col("value").filter(pl.col("metric") == name).first() for name in names}
    rows = samples.group_by(keys, maintain_order=True).agg(pl.col(runtime_labels).drop_nulls().first(), **figures)
    if not {PACKETS, _CLOCKS} <= set(names):
        return rows
    spent = pl.col(PACKETS) * pl.col(_CLOCKS)
    share = (spent / spent.sum().over(_THREAD) * 100).fill_nan(None)
    is_idle = spent.sum().over(_THREAD) == 0
    order = (is_idle, *CAPTURE, pl.col("thread_id").cast(pl.Int64, strict=False), -pl.col("thread_percent"))
    return rows.with_columns(thread_percent=share).sort(order, nulls_last=True, maintain_order=True)


def workers(samples: pl.DataFrame) -> pl.DataFrame:
    """The packets that each thread received, and their share. An idle main thread is left out."""
    is_input = pl.col("state").is_in(RECEIVING_STATES) & ~pl.col("node_name").is_in(NOT_RECEIVING_NODES)
    received = pl.col("value").filter(is_input).sum()
    packets = pl.col("packets")
    return (
        samples.filter(pl.col("metric") == PACKETS)
        .group_by(_THREAD)
        .agg(packets=received)
        .filter(pl.col("thread_id").ne_missing("0") | (packets > 0))
        .with_columns(percent=(packets / packets.sum().over(CAPTURE) * 100).fill_nan(None))
        .sort(*CAPTURE, pl.col("thread_id").cast(pl.Int64, strict=False))
    )


def difference(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """Two results' node costs side by side, the largest difference in clocks first.

    Only the captures that both have are compared.
    """
    keys = [*CAPTURE, "node_name"]
    visits = pl.col("visits")
    averaged = [name for name in MEASURES if name not in PER_PACKET]

    def side(costs: pl.DataFrame, other: pl.DataFrame, name: str) -> pl.DataFrame:
        shared = (
            with_folded_interfaces(costs).join(other, CAPTURE, "semi", nulls_equal=True).cast({pl.Float32: pl.Float64})
        )
        nodes = shared.group_by(keys).agg(
            pl.col(PER_PACKET).mean() * pl.len(), (pl.col(averaged) * visits).mean() / visits.mean()
        )
        return nodes.rename({measure: f"{measure}_{name}" for measure in MEASURES})

    old_nodes = side(before, after, "before")
    new_nodes = side(after, before, "after")
    both = old_nodes.join(new_nodes, keys, "full", coalesce=True, nulls_equal=True)
    old = pl.col("clocks_before")
    change = pl.col("clocks_after") - pl.col("clocks_before")
    return (
        both.with_columns(pl.col("clocks_before", "clocks_after").fill_null(0))
        .with_columns(difference=change, change_percent=pl.when(old > 0).then(change / old * 100))
        .sort(-pl.col("difference").abs(), *keys)
    )
