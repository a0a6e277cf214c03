"""The node costs around changes, read from the lake once and kept in the snapshot."""

import polars as pl

from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import Lake
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.causes.graph_nodes import MEASURES, NODE_SCHEMA, compare_nodes, fold_interfaces

RUNS_EACH_SIDE = 3
CHANGES_TOGETHER = 5000


def samples_around(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
    """row (of `changes`), change, is_after and result_index, for the nearest runs on each side that have telemetry.

    `change` is a digest of those runs, so it stays the same for as long as what was read for it holds.
    """
    offset = pl.col("offset")
    position = pl.col("position")
    is_step_after = pl.col("series_index") == pl.col("series_index").shift(-1)
    is_step_before = pl.col("series_index") == pl.col("series_index").shift(1)
    first = snapshot.series["start"].gather(changes["series_index"])
    bounded = changes.with_row_index("row").select(
        *("row", "series_index", "earliest", "latest"),
        low=pl.when(is_step_before).then(pl.col("point_index").shift(1)).otherwise(first),
        high=pl.when(is_step_after)
        .then(pl.col("point_index").shift(-1))
        .otherwise(first + snapshot.series["count"].gather(changes["series_index"])),
    )
    around = (
        bounded.join(pl.DataFrame({"offset": range(-RUNS_EACH_SIDE, RUNS_EACH_SIDE)}), how="cross")
        .with_columns(position=pl.when(offset < 0).then("earliest").otherwise("latest") + offset, is_after=offset >= 0)
        .filter(position >= pl.col("low"), position < pl.col("high"))
    )
    points = snapshot.points.at(around["position"].to_numpy())
    results = snapshot.results.select("job", "build", "testbed", "test_id", "has_telemetry")[points["result_index"]]
    identity = pl.struct(pl.col("job", "build", "testbed", "test_id", "metric").cast(pl.String), "is_after", "value")
    return (
        around.with_columns(*points, *results, snapshot.series["metric"].gather(around["series_index"]))
        .filter("has_telemetry")
        .with_columns(change=identity.hash().bitwise_xor().over("row"))
        .select(
            "row", "change", "is_after", "result_index", at_ndr=pl.col("metric").cast(pl.String).str.starts_with("ndr")
        )
    )


def read_nodes(lake: Lake, snapshot: Snapshot, samples: pl.DataFrame, known: pl.DataFrame | None) -> pl.DataFrame:
    """Rows of NODE_SCHEMA for these samples' changes, reading only for those that `known` lacks."""
    known = pl.DataFrame(schema=NODE_SCHEMA) if known is None else known.join(samples, "change", "semi")
    # Changes of one time share their runs, so they are read together.
    wanted = samples.join(known, "change", "anti").with_columns(first=pl.col("result_index").min().over("change"))
    batch = (pl.struct("first", "change").rank("dense") - 1) // CHANGES_TOGETHER
    parts = wanted.with_columns(batch=batch).partition_by("batch")
    return pl.concat([known, *(compare_nodes(_costs(lake, snapshot, part)) for part in parts)]).sort("change", "node")


def _costs(lake: Lake, snapshot: Snapshot, samples: pl.DataFrame) -> pl.DataFrame:
    results = snapshot.results[samples["result_index"].unique().sort()]
    found = read_details(lake, "costs", results, ("hook", "rate", "node_name", *MEASURES), runs_together=50)
    costs = pl.concat(part.with_columns(pl.col(pl.String).cast(pl.Categorical)) for part in found)
    names = costs.select("node_name").unique()
    names = names.with_columns(node=fold_interfaces(pl.col("node_name").cast(pl.String)).cast(pl.Categorical))
    # An NDR that equals the PDR has no capture of its own.
    is_only_load = pl.col("rate").n_unique().over("result_index") == 1
    return (
        costs.with_columns(is_only_load=is_only_load)
        .join(names, "node_name")
        .join(samples, "result_index")
        .filter(pl.col("is_only_load") | (pl.col("rate").eq_missing("ndr") == pl.col("at_ndr")))
        .rename({"result_index": "run"})
    )


def expectations(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
    """These changes as `benchlake.models.causes.graph_nodes` takes them."""
    is_rate = snapshot.series["better"].gather(changes["series_index"]) == "higher"
    return changes.select(
        "change",
        worse=pl.when(pl.col("direction") == "regression").then(1).otherwise(-1),
        expected=pl.when(pl.lit(is_rate) & (pl.col("after") > 0)).then(pl.col("before") / pl.col("after") - 1),
    ).drop_nulls("change")
