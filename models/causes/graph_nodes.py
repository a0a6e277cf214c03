"""Which graph node a change in cost per packet comes from. docs/alerts.md has the rules."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from benchlake.models.causes.cause import Breakdown, Cause
from benchlake.models.csit.node_costs import PER_PACKET

_AVERAGED = ("ipc", "vector_size", "imbalance")
MEASURES = (*PER_PACKET, *_AVERAGED)
MEASURE_LABELS = {
    "clocks": "Clocks",
    "instructions": "Instructions",
    "ipc": "IPC",
    "l1_miss": "L1 misses",
    "l2_miss": "L2 misses",
    "l3_miss": "L3 misses",
    "vector_size": "Vector size",
}
NODE_SCHEMA = pl.Schema(
    [
        *(("change", pl.UInt64()), ("hook", pl.Categorical()), ("node", pl.Categorical())),
        *((f"{name}_{side}", pl.Float32()) for name in MEASURES for side in ("before", "after")),
        ("error", pl.Float32()),
    ]
)
"""Each node before and after a change; `error` is the standard error of the difference in its clocks."""

# The share of a change in rate that the cost per packet must account for. Below it, the cause lies outside the graph.
LEAST_EXPLAINED = 0.3
# A smaller relative move of the total cost is noise, and any node's share of it would be arbitrary.
LEAST_COST_MOVE = 0.002
# A slower clock raises every node alike, and the costliest would lead. A suspect must rise beyond its own weight.
LEAST_EXCESS = 0.3
# The share of an alert's changes in which its suspect must stand out, so that a few cannot speak for the rest.
LEAST_REACH = 1 / 3
# Strict, because dozens of nodes are tried and the error comes from three runs a side.
STANDARD_ERRORS = 4
# A lone suspect has at least the first share of a change, and no other node reaches the second.
LONE_SHARE = 0.6
RIVAL_SHARE = 0.3
# Vectors hold up to 256 packets. If they shrink to this share of their size, and below this many, workers wait for
# traffic, and the clocks of that waiting are spread over fewer packets.
SHRUNK_VECTORS = 0.75
SATURATED_VECTOR_SIZE = 200
# The balance between workers is reported from this factor, among the nodes with at least this share of the cost.
IMBALANCE_RISE = 1.1
BUSY_NODE_WEIGHT = 0.02
# Counters inside a node move this much by noise alone.
LEAST_MOVE_INSIDE = 0.03

# Interface nodes carry an address or a number, and their names are cut at 30 characters.
_INTERFACE = r"^(?:.*/.*|(?:tap|tun|port|eth|loop|ipip|ipsec|gre|wg|BondEthernet|\w+_tunnel)\d+)"
_OUTPUT = rf"{_INTERFACE}-o(?:u|ut|utp|utpu|utput)?$"
_TX = rf"{_INTERFACE}-tx?$"
_CAPTURE = ("change", "hook")
_WORDS_INSIDE = {
    "instructions": "instructions",
    "ipc": "IPC",
    "vector_size": "vector size",
    **{f"l{level}_miss": f"L{level} misses" for level in (1, 2, 3)},
}


def fold_interfaces(name: pl.Expr) -> pl.Expr:
    """One name for the output nodes of all interfaces and one for their tx nodes, so that hosts can be compared."""
    return (
        pl.when(name.str.contains(_OUTPUT))
        .then(pl.lit("(interfaces) output"))
        .when(name.str.contains(_TX))
        .then(pl.lit("(interfaces) tx"))
        .when(name.str.contains(r"\d/[0-9a-f/]*-?$"))
        .then(pl.lit("(interfaces)"))
        .otherwise(name)
    )


def compare_nodes(costs: pl.DataFrame) -> pl.DataFrame:
    """Rows of NODE_SCHEMA, from the costs of a few runs a side: change, is_after, result_index, hook, node, MEASURES.

    A node that is absent from a run costs nothing in it. Of several VPP instances, the one that changed most is kept.
    """
    sides = _mean_of_each_side(costs)
    before = sides.filter(~pl.col("is_after")).select(*_CAPTURE, "node", _suffixed("_before"))
    after = sides.filter("is_after").select(*_CAPTURE, "node", _suffixed("_after"))
    both = before.join(after, [*_CAPTURE, "node"], "full", coalesce=True, nulls_equal=True).with_columns(
        pl.col("clocks_before", "clocks_after").fill_null(0),
        error=pl.sum_horizontal("variance_before", "variance_after").sqrt(),
    )
    moved = (pl.col("clocks_after").sum() / pl.col("clocks_before").sum()).log().abs()
    hooks = both.group_by(_CAPTURE).agg(moved=moved).filter(pl.col("moved").is_finite())
    chosen = hooks.sort("moved", "hook", descending=[True, False]).unique("change", keep="first").drop("moved")
    kept = both.join(chosen, list(_CAPTURE), "semi", nulls_equal=True)
    return kept.select(NODE_SCHEMA.names()).cast(NODE_SCHEMA)


def _mean_of_each_side(costs: pl.DataFrame) -> pl.DataFrame:
    """Each node's MEASURES on each side, with the variance of its mean clocks, in the captures that have both sides."""
    # The mean times the count is a sum that stays null where a counter was not captured.
    summed = pl.col(PER_PACKET).mean() * pl.len()
    per_run = costs.group_by(*_CAPTURE, "is_after", "result_index", "node").agg(summed, pl.col(_AVERAGED).mean())
    return (
        per_run.with_columns(runs=pl.col("result_index").n_unique().over(*_CAPTURE, "is_after"))
        .filter(pl.col("is_after").n_unique().over(_CAPTURE) == 2)
        .group_by(*_CAPTURE, "is_after", "node")
        .agg(
            summed / pl.col("runs").first(),
            pl.col(_AVERAGED).mean(),
            variance=pl.col("clocks").var().fill_null(0) / pl.len(),
        )
    )


def _suffixed(suffix: str) -> pl.Expr:
    return pl.col(*MEASURES, "variance").name.suffix(suffix)


def lone_suspects(nodes: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """change and suspect, for each change that one node explains by itself. `changes` is as for `find_causes`."""
    shares = _with_shares(nodes.join(changes, "change"), by=["change"])
    second_share = pl.col("share").top_k(2).min().over("change")
    alone = shares.filter(_IS_SUSPECT, pl.col("share") >= LONE_SHARE, second_share < RIVAL_SHARE)
    return alone.select("change", suspect="node")


def find_causes(nodes: pl.DataFrame, changes: pl.DataFrame) -> dict[int, Cause]:
    """For each group of changes, pool their nodes, and blame the one with the largest share if it clearly stands out.

    `changes` has group, change, worse (1 or -1), and expected (the relative change in cost that the change in rate
    implies).
    """
    ranked = (
        _with_shares(_pooled(nodes.join(changes, "change")), by=["group"])
        .with_columns(is_suspect=_IS_SUSPECT & (pl.col("reach") >= LEAST_REACH))
        .sort(pl.col("difference") * pl.col("worse"), "node", descending=[True, False])
    )
    return {group: _cause_of(own) for (group,), own in ranked.partition_by("group", as_dict=True).items()}


def _cause_of(ranked: pl.DataFrame) -> Cause:
    top = ranked.row(0, named=True)
    table = ranked.select("node", "share", pl.col(r"^.*_(before|after)$"))
    return Cause(
        text=_finding(top, ranked) + _balance(ranked),
        suspect=top["node"] if top["is_suspect"] else None,
        breakdown=Breakdown(table, part="node", measures=MEASURE_LABELS, per="packet"),
    )


def _pooled(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each group and node, averaged over changes. `reach` is the share of those in which it stands out."""
    clocks = pl.col("clocks_before")
    is_first = pl.col("change").is_first_distinct()
    groups = rows.group_by("group").agg(
        pl.col("worse").first(),
        pl.col("expected").filter(is_first).mean().cast(pl.Float64),
        count=is_first.sum(),
        mean_total=clocks.cast(pl.Float64).sum() / is_first.sum(),
    )
    # Tests differ in cost, so each is scaled to the mean total before they are averaged.
    scale = pl.col("mean_total") / clocks.sum().over("group", "change")
    summed = [f"{name}_{side}" for name in PER_PACKET for side in ("before", "after")]
    averaged = [f"{name}_{side}" for name in _AVERAGED for side in ("before", "after")]
    count = pl.col("count").first()
    return (
        _with_shares(rows, by=["group", "change"])
        .join(groups.select("group", "count", "mean_total"), "group", maintain_order="left")
        .with_columns(pl.col(*summed, "error").cast(pl.Float64) * scale)
        .group_by("group", "node")
        .agg(
            pl.col(summed).mean() * pl.col(summed).count() / count,
            pl.col(averaged).cast(pl.Float64).mean(),
            error=(pl.col("error") ** 2).sum().sqrt() / count,
            reach=_STANDS_OUT.sum() / count,
        )
        .join(groups.select("group", "worse", "expected"), "group")
    )


def _with_shares(nodes: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Add each node's `difference`, its `share` of that and its `weight` in the cost; and for the whole graph, the
    `relative` change in cost and how much of the expected change that `explained`."""

    def total(expression: pl.Expr) -> pl.Expr:
        return expression.sum().over(by)

    before = pl.col("clocks_before")
    difference = pl.col("clocks_after") - before
    relative = total(difference) / total(before)
    return nodes.with_columns(
        difference=difference,
        share=pl.when(total(difference) != 0).then(difference / total(difference)),
        weight=before / total(before),
        relative=relative,
        explained=pl.when(pl.col("expected") != 0).then(relative / pl.col("expected")),
    )


def _has_smaller_vectors(side: str, other: str) -> pl.Expr:
    limit = pl.min_horizontal(SHRUNK_VECTORS * pl.col(f"vector_size_{other}"), SATURATED_VECTOR_SIZE)
    return pl.col(f"vector_size_{side}") < limit


_IS_IDLE = (
    pl.when(pl.col("worse") > 0)
    .then(_has_smaller_vectors("after", "before"))
    .otherwise(_has_smaller_vectors("before", "after"))
    .fill_null(False)
)
_COST_EXPLAINS = (pl.col("explained").fill_null(1) >= LEAST_EXPLAINED) & (
    pl.col("relative") * pl.col("worse") > LEAST_COST_MOVE
)
_STANDS_OUT = pl.col("share") - pl.col("weight") >= LEAST_EXCESS * (1 - pl.col("weight"))
_IS_BEYOND_NOISE = pl.col("difference").abs() > STANDARD_ERRORS * pl.col("error")
_IS_SUSPECT = (_COST_EXPLAINS & _STANDS_OUT & _IS_BEYOND_NOISE & ~_IS_IDLE).fill_null(False)


def _finding(top: Mapping[str, Any], ranked: pl.DataFrame) -> str:
    """What happened in the suspect, or else why the leading node is none."""
    if top["is_suspect"]:
        return _describe_suspect(top)
    cost = f"{top['relative']:+.1%}"
    cost_explains, is_idle = ranked.select(cost_explains=_COST_EXPLAINS, is_idle=_IS_IDLE).row(0)
    if not cost_explains:
        return f"Telemetry explains little of this: the cost per packet moved by {cost}."
    if is_idle:
        sizes = f"{top['vector_size_before']:.0f} to {top['vector_size_after']:.0f}"
        return f"Vectors went from {sizes} packets: workers waited for traffic, so clocks overstate the cost."
    return f"The cost per packet moved by {cost}, spread over the nodes; none stands out."


def _balance(ranked: pl.DataFrame) -> str:
    """A further sentence if the load became more or less even between the workers."""
    busy = ranked.filter(pl.col("weight") > BUSY_NODE_WEIGHT)
    before, after = busy.select(pl.col("imbalance_before", "imbalance_after").mean()).row(0)
    if before and after and max(after / before, before / after) > IMBALANCE_RISE:
        return f" The busiest worker went from {before:.2f} to {after:.2f} times the mean load."
    return ""


def _describe_suspect(node: Mapping[str, Any]) -> str:
    before = node["clocks_before"]
    after = node["clocks_after"]
    share = f"{min(1, node['share']):.0%} of the change in cost"
    if before == 0 or after == 0:
        return f"{node['node']} {'is new' if after else 'is gone'}: {before + after:.1f} clocks per packet, {share}."
    moved = []
    for name, label in _WORDS_INSIDE.items():
        old = node[f"{name}_before"]
        new = node[f"{name}_after"]
        if old and new and abs(new / old - 1) >= LEAST_MOVE_INSIDE:
            moved.append(f"{label} {new / old - 1:+.0%}")
    inside = f" Inside it: {', '.join(moved)}." if moved else ""
    return f"{node['node']} went from {before:.1f} to {after:.1f} clocks per packet, {share}.{inside}"
