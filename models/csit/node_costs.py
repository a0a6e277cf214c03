"""What each graph node costs per received packet, from VPP's counters."""

import numpy as np
import polars as pl

from benchlake.models.csit.show_runtime import node_name, receives
from benchlake.models.csit.telemetry_labels import LABELS
from benchlake.models.telemetry_samples import LabelSet, Samples

_COUNTERS = {
    "vpp.runtime.vectors": "vectors",
    "vpp.runtime.calls": "calls",
    "vpp.runtime.clocks": "clocks",
    "vpp.inst_and_clock.instructions_per_packets": "instructions",
    "vpp.inst_and_clock.ipc": "ipc",
    "vpp.cache_hierarchy.l1_miss": "l1_miss",
    "vpp.cache_hierarchy.l2_miss": "l2_miss",
    "vpp.cache_hierarchy.l3_miss": "l3_miss",
}
_COLUMN_OF = {metric: column for column, metric in enumerate(_COUNTERS)}
PER_PACKET = ("clocks", "instructions", "l1_miss", "l2_miss", "l3_miss")
"""These add up over the nodes of a capture."""
COST_COLUMNS = (*PER_PACKET, "ipc", "visits", "vector_size", "imbalance")

# The labels that every family of counters shares.
_IDENTITY = LABELS[: LABELS.index("thread_id") + 1]
_STATE = LABELS.index("state")
_NODE = LABELS.index("node_name")
# One capture is one VPP instance of one result, at one load.
_CAPTURE = ("owner", "hook", "rate")


def thread_counters(samples: Samples) -> pl.DataFrame:
    """One row for each node on each thread of each result, with its counters side by side."""
    identities: dict[LabelSet, int] = {}
    identity_of = [identities.setdefault(_identity(labels), len(identities)) for labels in samples.label_sets]
    column = np.array([_COLUMN_OF.get(metric, -1) for metric in samples.metrics], np.int8)[samples.metric]
    lines = np.flatnonzero(column >= 0)
    label_set = samples.label_set[lines]

    # A row is a pair of result and identity. The two are packed into one integer, which numpy can group by.
    width = max(1, len(identities))
    packed = samples.owner[lines] * np.int64(width) + np.array(identity_of, np.int64)[label_set]
    row_keys, row = np.unique(packed, return_inverse=True)
    counters = np.full((len(_COUNTERS), len(row_keys)), np.nan)
    counters[column[lines], row] = samples.value[lines]
    counters[np.isinf(counters)] = np.nan

    label_set_receives = np.array([receives(each[_NODE], each[_STATE]) for each in samples.label_sets], bool)
    is_input = np.zeros(len(row_keys), bool)
    is_input[row[label_set_receives[label_set]]] = True
    labels = pl.DataFrame(list(identities), dict.fromkeys(_IDENTITY, pl.String), orient="row")
    numbers = {"owner": row_keys // width, "receives": is_input, **dict(zip(_COUNTERS.values(), counters, strict=True))}
    # Given the arrays themselves, a frame would start a pool of threads to convert them.
    columns = [pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()]
    return pl.DataFrame(columns).hstack(labels[row_keys % width])


def _identity(labels: LabelSet) -> LabelSet:
    """The labels that say which node on which thread a sample is of, with the node's name repaired."""
    return (*labels[:_NODE], node_name(labels[_NODE], labels[_STATE]), *labels[_NODE + 1 : len(_IDENTITY)])


def node_costs(counters: pl.DataFrame) -> pl.DataFrame:
    """Sum `thread_counters` over the workers, keeping each VPP instance and each load apart.

    `visits` is how often a received packet passes the node, and `imbalance` the busiest worker's packets over the mean.
    """
    vectors = pl.col("vectors")
    is_worker = pl.col("thread_id").ne_missing("0")
    nodes = (
        counters.lazy()
        # The main thread forwards packets only where there are no workers.
        .filter(is_worker | ~is_worker.any().over(_CAPTURE))
        .with_columns(workers=pl.struct("hostname", "thread_id").n_unique().over(_CAPTURE))
        .filter(vectors > 0, pl.col("node_name").is_not_null())
        # VPP gives these per packet of the node. As totals they can be added across threads.
        .with_columns(pl.col(*PER_PACKET, "ipc") * vectors, received=vectors * pl.col("receives"))
        .group_by(*_CAPTURE, "node_name")
        .agg(
            # The mean skips missing counters, and is itself missing when they all are.
            pl.col(*PER_PACKET, "ipc").mean() * pl.len(),
            pl.col("vectors", "calls", "received").sum(),
            busiest=vectors.max(),
            workers=pl.col("workers").first(),
        )
        .with_columns(pl.col("received").sum().over(_CAPTURE))
        # Comparisons take a node without clocks to cost nothing, so a capture of `show runtime time` has no costs.
        .filter(pl.col("received") > 0, pl.col("clocks").is_not_null().any().over(_CAPTURE))
    )
    return (
        nodes.select(
            *_CAPTURE,
            "node_name",
            pl.col(PER_PACKET) / pl.col("received"),
            pl.col("ipc") / vectors,
            visits=vectors / pl.col("received"),
            vector_size=pl.when(pl.col("calls") > 0).then(vectors / pl.col("calls")),
            imbalance=pl.col("busiest") * pl.col("workers") / vectors,
        )
        .sort(*_CAPTURE, "node_name")
        .collect(engine="in-memory")
    )
