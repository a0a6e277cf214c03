"""The alerts that the trends of a comparison's tests raised between its two versions."""

import polars as pl

from benchlake.etl.queries.comparisons.code_order import places_in_code
from benchlake.etl.queries.comparisons.engine import Comparison
from benchlake.etl.triage.triaged_alerts import TriagedAlerts
from benchlake.models.comparison import WORSE
from benchlake.models.metrics import LATENCY_METRICS, METRICS


def with_explanations(comparison: Comparison, triaged: TriagedAlerts, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows that have `note` and `reason`, with the `alert` behind a regression, its `alert_note`, and `unexplained`.

    An alert explains only once someone has given it a note or a bug, or has called it expected.
    A false alarm explains nothing, nor does a regression that was undone again between the two versions.
    """
    expected = pl.when(pl.col("status") == "expected").then(pl.lit("Expected"))
    alerts = (
        alerts_between(comparison, triaged, rows.filter(verdict=WORSE))
        .filter("same_measure")
        .pipe(lasting, worsens=True)
        .select("key", alert="id", alert_note=pl.coalesce("note", "bug", expected))
        .sort(pl.col("alert_note").is_null(), maintain_order=True)
        .unique("key", keep="first")
    )
    rows = rows.hstack(rows.select("key").join(alerts, "key", "left", maintain_order="left").drop("key"))
    is_explained = pl.coalesce("note", "reason", "alert_note").is_not_null()
    return rows.with_columns(unexplained=(pl.col("verdict") == WORSE) & ~is_explained)


def alerts_between(comparison: Comparison, triaged: TriagedAlerts, rows: pl.DataFrame) -> pl.DataFrame:
    """For each row, the alerts of its test's trends that began after one side's version, and by the other's.

    The columns are `key`; the alert's `id`, `start_time`, `status`, `note`, `bug` and `undone_by`; and for the trend
    that changed: `changed_metric`, `step_percent`, `same_measure` (it is the row's metric or a close relative) and
    `worsens` (seen from the reference).
    """
    snapshot = comparison.snapshot
    changes = triaged.changes.drop_nulls("alert")
    trends = snapshot.series.select("testbed", "test_id", changed_metric="metric")[changes["series_index"]]
    steps = trends.hstack(changes.select("alert", "direction", step="result_index", step_percent="change_percent"))
    one_range = pl.when(pl.col("ranges").list.len() == 0).then("bad_result_index")
    steps = steps.join(triaged.alerts.select(alert="id", began=one_range), "alert")
    steps = steps.with_columns(began=pl.coalesce("began", "step").cast(steps.schema["step"]))
    same_test = [pl.col(name).eq_missing(pl.col(f"ref_{name}")) for name in ("testbed", "test_id")]
    ends = {"ref": "ref_last_result", "cmp": "cmp_last_result"}
    is_one_series = pl.col("ref_series") == pl.col("cmp_series")
    found = rows.filter(same_test).select("key", "testbed", "test_id", "metric", **ends, is_one_series=is_one_series)
    found = found.join(steps, ["testbed", "test_id"], nulls_equal=True)
    found = found.with_columns(
        places_in_code(snapshot, found, ("ref", "cmp", "step", "began"), pl.col("is_one_series"))
    )
    ref = pl.col("ref")
    cmp = pl.col("cmp")
    step = pl.col("step")
    metric = pl.col("metric").cast(pl.String)
    changed = pl.col("changed_metric").cast(pl.String)
    both_latencies = metric.is_in(LATENCY_METRICS) & changed.is_in(LATENCY_METRICS)
    is_variant = metric.is_in(list(METRICS)) & metric.str.starts_with(changed + "_")
    # A weekly test's step can join an alert that began later, which is then no account of these versions.
    began = pl.when("is_one_series").then(step).otherwise("began")
    is_between = ((ref < step) != (cmp < step)) & ((ref < began) != (cmp < began))
    candidates = found.filter(is_between).select(
        *("key", "changed_metric", "step_percent"),
        id="alert",
        same_measure=(metric == changed) | is_variant | both_latencies,
        worsens=(pl.col("direction") == "regression") == (ref < cmp),
        is_exact=metric == changed,
    )
    # An alert can hold several metrics of one test. The one closest to the row's own is kept.
    nearest = candidates.sort("is_exact", "same_measure", "changed_metric").unique(["key", "id"], keep="last")
    said = triaged.alerts.select("id", "start_time", "status", "note", "bug", "undone_by")
    return nearest.drop("is_exact").join(said, "id").sort("start_time", "id")


def lasting(alerts: pl.DataFrame, *, worsens: bool) -> pl.DataFrame:
    """The rows of `alerts_between` that go this way, and are neither false alarms nor undone between the versions."""
    own = alerts.filter(pl.col("worsens") == worsens, pl.col("status") != "false_alarm")
    return own.join(alerts.select("key", undone_by="id"), ["key", "undone_by"], "anti", maintain_order="left")
