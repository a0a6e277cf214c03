"""What is known about the rows of a comparison: their notes, and the alerts between the two versions."""

from collections.abc import Sequence

import polars as pl

from benchlake.etl.queries.comparisons import Comparison, Question
from benchlake.etl.queries.comparisons.sides import ComparisonSide
from benchlake.etl.queries.releases.versions import VERSION_KEYS
from benchlake.etl.triage.row_notes import RowNote, notes_by_row
from benchlake.etl.triage.triaged_alerts import TriagedAlerts
from benchlake.models.comparison import WORSE
from benchlake.models.metrics import LATENCY_METRICS, METRICS
from benchlake.models.selection import Selection
from benchlake.models.versions import version_key


def noted_versions(question: Question) -> str:
    """The text that ties a note to this question's versions and dates, for `RowNote.versions`.

    Releases and other filters are left out, since a row's key stands for them.
    """
    return " > ".join(map(_version_text, question.selections)).strip()


def _version_text(side: Selection) -> str:
    versions = sorted(f"{key}={value}".lower() for key, value in side.filters if key in VERSION_KEYS)
    bounds = [("since", side.since), ("until", side.until)]
    days = [f"{key}={time:%Y-%m-%d}" for key, time in bounds if time]
    return " ".join([*versions, *days])


def with_explanations(comparison: Comparison, triaged: TriagedAlerts, notes: Sequence[RowNote]) -> pl.DataFrame:
    """The rows with `note`, the `alert` that accounts for a regression and its `alert_note`, and `unexplained`.

    An alert explains only once someone has given it a note or a bug, or has called it expected.
    A false alarm explains nothing, nor does a regression that was undone again between the two versions.
    """
    texts = [(key, note.text) for key, note in notes_by_row(notes, noted_versions(comparison.question)).items()]
    own = pl.DataFrame(texts, {"key": pl.String, "note": pl.String}, orient="row")
    expected = pl.when(pl.col("status") == "expected").then(pl.lit("Expected"))
    alerts = (
        alerts_between(comparison, triaged, comparison.rows.filter(verdict=WORSE))
        .filter("same_measure")
        .pipe(_lasting_regressions)
        .select("key", alert="id", alert_note=pl.coalesce("note", "bug", expected))
        .sort(pl.col("alert_note").is_null(), maintain_order=True)
        .unique("key", keep="first")
    )
    rows = comparison.rows.join(own, "key", "left", maintain_order="left")
    rows = rows.join(alerts, "key", "left", maintain_order="left")
    return rows.with_columns(unexplained=(pl.col("verdict") == WORSE) & pl.coalesce("note", "alert_note").is_null())


def alerts_between(comparison: Comparison, triaged: TriagedAlerts, rows: pl.DataFrame) -> pl.DataFrame:
    """For each row, the alerts of its test's trends that began after one side's version, and by the other's.

    The columns are `key`, those of `triaged.alerts`, and for the trend that changed: `changed_metric`, `step_percent`,
    `same_measure` (it is the row's metric or a close relative) and `worsens` (seen from the reference).
    """
    snapshot = comparison.snapshot
    changes = triaged.changes.drop_nulls("alert")
    trends = snapshot.series.select("testbed", "test_id", changed_metric="metric")[changes["series_index"]]
    steps = trends.hstack(changes.select("alert", "direction", step="result_index", step_percent="change_percent"))
    same_test = [pl.col(name).eq_missing(pl.col(f"ref_{name}")) for name in ("testbed", "test_id")]
    found = rows.filter(same_test).select("key", "testbed", "test_id", "metric", "ref_series", "cmp_series")
    found = found.join(steps, ["testbed", "test_id"], nulls_equal=True)
    for name, side in zip(("ref", "cmp"), comparison.sides, strict=True):
        newest = _newest_results(side, found[f"{name}_series"]).rename({"result_index": name})
        found = found.join(newest, left_on=f"{name}_series", right_on="series_index")
    found = found.with_columns(_positions_in_history(found, snapshot.results["dut_version"]))
    ref = pl.col("ref")
    cmp = pl.col("cmp")
    step = pl.col("step")
    metric = pl.col("metric").cast(pl.String)
    changed = pl.col("changed_metric").cast(pl.String)
    both_latencies = metric.is_in(LATENCY_METRICS) & changed.is_in(LATENCY_METRICS)
    is_variant = metric.is_in(list(METRICS)) & metric.str.starts_with(changed + "_")
    is_between = (ref < step) != (cmp < step)
    candidates = found.filter(is_between).select(
        *("key", "changed_metric", "step_percent"),
        id="alert",
        same_measure=(metric == changed) | is_variant | both_latencies,
        worsens=(pl.col("direction") == "regression") == (ref < cmp),
        is_exact=metric == changed,
    )
    # An alert can hold several metrics of one test. The one closest to the row's own is kept.
    nearest = candidates.sort("is_exact", "same_measure", "changed_metric").unique(["key", "id"], keep="last")
    return nearest.drop("is_exact").join(triaged.alerts, "id").sort("start_time", "id")


def _lasting_regressions(alerts: pl.DataFrame) -> pl.DataFrame:
    """The rows of `alerts_between` that worsen, and are neither false alarms nor undone between the two versions."""
    worsening = alerts.filter("worsens", pl.col("status") != "false_alarm")
    return worsening.join(alerts.select("key", undone_by="id"), ["key", "undone_by"], "anti", maintain_order="left")


def _newest_results(side: ComparisonSide, series: pl.Series) -> pl.DataFrame:
    """For each of these series, the side's newest result_index."""
    values = side.values.select("series_index", "result_index")
    return values.filter(pl.col("series_index").is_in(series.implode())).group_by("series_index").max()


def _positions_in_history(found: pl.DataFrame, versions: pl.Series) -> list[pl.Expr]:
    """The columns `ref`, `cmp` and `step` as numbers that compare in the order of the code.

    Within one series the result_index gives that order. A release runs long after its commits, so between two series
    the versions give it.
    """
    names = {column: versions.gather(found[column]).cast(pl.String) for column in ("ref", "cmp", "step")}
    order = pl.Enum(sorted(pl.concat(names.values()).drop_nulls().unique(), key=version_key))
    return [
        pl.when(pl.col("ref_series") == pl.col("cmp_series")).then(column).otherwise(own.cast(order).to_physical())
        for column, own in names.items()
    ]
