"""The causes of a snapshot's own changes. Their evidence is read from the lake once, and kept in the snapshot."""

import polars as pl

from benchlake.etl.analysis.causes.functions import compared_profiles
from benchlake.etl.analysis.causes.kinds import explain, furthest_reach, nearest_with_evidence
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.causes.cause import Cause, expected_cost_change
from benchlake.models.causes.functions import ProfileSides


def samples_around(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
    """SAMPLES and `row` (of `changes`), for the nearest runs on each side that may have evidence.

    `change` is a digest of those runs, so it stays the same for as long as what was read for it holds.
    """
    around = _positions_around(snapshot, changes)
    points = snapshot.points.at(around["position"].to_numpy())
    names = snapshot.results.select("job", "build", "testbed", "test_id", "profile")[points["result_index"]]
    samples = around.with_columns(*points, *names, snapshot.series["metric"].gather(around["series_index"]))
    identity = pl.struct(pl.col(*names.columns, "metric").cast(pl.String), "is_after", "value")
    return nearest_with_evidence(snapshot, samples, is_within_reach=True).select(
        "row", "is_after", "result_index", "metric", change=identity.hash().bitwise_xor().over("row")
    )


def _positions_around(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
    """The points that are surely before and surely after each change, and not beyond its series' other changes."""
    series = pl.col("series_index")
    step = pl.col("point_index")
    starts, ends = snapshot.points.bounds(changes["series_index"].to_numpy())
    bounded = changes.with_row_index("row").select(
        *("row", "series_index", "earliest", "latest"),
        low=pl.when(series == series.shift(1)).then(step.shift(1)).otherwise(pl.Series(starts)),
        high=pl.when(series == series.shift(-1)).then(step.shift(-1)).otherwise(pl.Series(ends)),
    )
    offset = pl.col("offset")
    reach = furthest_reach(snapshot)
    return (
        bounded.join(pl.DataFrame({"offset": range(-reach, reach)}), how="cross")
        .with_columns(position=pl.when(offset < 0).then("earliest").otherwise("latest") + offset, is_after=offset >= 0)
        .with_columns(distance=pl.when(offset < 0).then(-1 - offset).otherwise(offset))
        .filter(pl.col("position").is_between("low", "high", closed="left"))
    )


def expectations(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
    """Rows of `snapshot.changes` as a kind of cause takes them."""
    better = snapshot.series["better"].gather(changes["series_index"])
    return changes.select(
        "change",
        worse=pl.when(pl.col("direction") == "regression").then(1).otherwise(-1),
        expected=expected_cost_change(pl.lit(better), pl.col("before"), pl.col("after")),
    ).drop_nulls("change")


def cause_of(snapshot: Snapshot, changes: pl.DataFrame) -> Cause:
    """The cause of some rows of `snapshot.changes` that are in an alert."""
    if cause := explain(snapshot.evidence, expectations(snapshot, changes)):
        return cause
    # That telemetry is missing is no news to a team that never collects any.
    return Cause("No telemetry covers this change." if snapshot.results["has_telemetry"].any() else "")


def profiles_of(lake: LakeStore, snapshot: Snapshot, changes: pl.DataFrame) -> ProfileSides | None:
    """The profiles that `cause_of` speaks of, or None if it speaks of none."""
    return compared_profiles(lake, snapshot.evidence, expectations(snapshot, changes))
