"""VPP's graph nodes as a kind of cause: what each node costs per packet."""

import polars as pl

from benchlake.etl.analysis.causes.kind import CauseKind
from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.causes import graph_nodes
from benchlake.models.causes.cause import Cause

# A run's costs are small, so many runs are joined to their results in one go.
_RUNS_TOGETHER = 50


class GraphNodes(CauseKind):
    name = "nodes"
    schema = graph_nodes.NODE_SCHEMA
    names_suspects = True

    def read(self, lake: LakeStore, results: pl.DataFrame) -> pl.DataFrame:
        columns = ("hook", "rate", "node_name", *graph_nodes.MEASURES)
        parts = read_details(lake, "costs", results, columns, runs_together=_RUNS_TOGETHER)
        costs = pl.concat(part.with_columns(pl.col(pl.String).cast(pl.Categorical)) for part in parts)
        folded = graph_nodes.fold_interfaces(pl.col("node_name").cast(pl.String)).cast(pl.Categorical)
        nodes = costs.select("node_name").unique().with_columns(node=folded)
        return costs.with_columns(loads=pl.col("rate").n_unique().over("result_index")).join(nodes, "node_name")

    def compare(self, samples: pl.DataFrame) -> pl.DataFrame:
        # A search captures costs at its NDR and at its PDR, but an NDR that equals the PDR has no capture of its own.
        ndr_metrics = [metric for metric in samples["metric"].unique() if metric.startswith("ndr")]
        is_at_own_load = pl.col("rate").eq_missing("ndr") == pl.col("metric").is_in(ndr_metrics)
        return graph_nodes.compare_nodes(samples.filter(is_at_own_load | (pl.col("loads") == 1)))

    def describe(self, compared: pl.DataFrame, changes: pl.DataFrame) -> Cause:
        return self.describe_groups(compared, changes.with_columns(group=0))[0]

    def describe_groups(self, compared: pl.DataFrame, changes: pl.DataFrame) -> dict[int, Cause]:
        return graph_nodes.find_causes(compared, changes)

    def lone_suspects(self, compared: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
        return graph_nodes.lone_suspects(compared, changes)
