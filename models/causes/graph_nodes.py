"""Which graph node a change in cost per packet comes from."""

from typing import NamedTuple

import polars as pl

from benchlake.models.csit.node_costs import PER_PACKET

MEASURES = (*PER_PACKET, "ipc", "vector_size", "imbalance")
NODE_SCHEMA = pl.Schema(
    [
        *(("change", pl.UInt64()), ("hook", pl.Categorical()), ("node", pl.Categorical())),
        *((f"{name}_{side}", pl.Float32()) for name in MEASURES for side in ("before", "after")),
        ("error", pl.Float32()),
    ]
)
"""Each node before and after a change; `error` is the standard error of the difference in its clocks."""

LEAST_EXPLAINED = 0.3
"""The share of a change that the cost per packet must account for before any node is named."""
# A slower clock raises every node alike, and the costliest would lead. A suspect must rise beyond its own weight.
LEAST_EXCESS = 0.3
LEAST_REACH = 1 / 3
"""The share of an alert's changes in which its suspect must stand out, so that a few cannot speak for the rest."""
STANDARD_ERRORS = 4
SATURATED_VECTOR_SIZE = 200
IMBALANCE_RISE = 1.1

# Interface nodes carry an address or a number, and their names are cut at 30 characters.
_INTERFACE = r"^(?:.*/.*|(?:tap|tun|port|eth|loop|ipip|ipsec|gre|wg|BondEthernet|\w+_tunnel)\d+)"
_OUTPUT = rf"{_INTERFACE}-o(?:u|ut|utp|utpu|utput)?$"
_TX = rf"{_INTERFACE}-tx?$"


class Cause(NamedTuple):
    suspect: str | None
    text: str
    nodes: pl.DataFrame
    """node, share (of the change in cost), and each of MEASURES before and after; the largest share first."""
    explained: float | None = None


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
    """Rows of NODE_SCHEMA from the costs of a few runs on each side: change, is_after, run, hook, node, MEASURES.

    A node that is absent from a run costs nothing in it. Of several VPP instances, the one that changed most is kept.
    """
    capture = ("change", "hook")
    per_run = costs.group_by(*capture, "is_after", "run", "node").agg(
        pl.col(PER_PACKET).mean() * pl.len(), pl.col("ipc", "vector_size", "imbalance").mean()
    )
    runs = pl.col("run").n_unique().over(*capture, "is_after")
    sides = (
        per_run.with_columns(runs=runs)
        .filter(pl.col("is_after").n_unique().over(capture) == 2)
        .group_by(*capture, "is_after", "node")
        .agg(
            pl.col(PER_PACKET).mean() * pl.len() / pl.col("runs").first(),
            pl.col("ipc", "vector_size", "imbalance").mean(),
            variance=pl.col("clocks").var().fill_null(0) / pl.len(),
        )
    )
    before, after = (
        sides.filter(pl.col("is_after") == is_after).select(
            *capture, "node", pl.col(*MEASURES, "variance").name.suffix(f"_{side}")
        )
        for side, is_after in (("before", False), ("after", True))
    )
    both = before.join(after, [*capture, "node"], "full", coalesce=True, nulls_equal=True).with_columns(
        pl.col("clocks_before", "clocks_after").fill_null(0),
        error=pl.sum_horizontal("variance_before", "variance_after").sqrt(),
    )
    moved = (pl.col("clocks_after").sum() / pl.col("clocks_before").sum()).log().abs()
    hooks = both.group_by(capture).agg(moved=moved).filter(pl.col("moved").is_finite())
    chosen = hooks.sort("moved", "hook", descending=[True, False]).unique("change", keep="first").drop("moved")
    kept = both.join(chosen, list(capture), "semi", nulls_equal=True)
    return kept.select(NODE_SCHEMA.names()).cast(NODE_SCHEMA).sort("change", "node")


def lone_suspects(nodes: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """change and node, for each change that one node explains by itself. `changes` is as for `find_cause`."""
    shares = _with_shares(nodes.join(changes, "change"), by=["change"])
    is_alone = pl.col("share").top_k(2).min().over("change") < 0.3
    return shares.filter(_IS_SUSPECT, pl.col("share") >= 0.6, is_alone).select("change", "node")


def find_cause(nodes: pl.DataFrame, changes: pl.DataFrame) -> Cause:
    """Pool the nodes of several changes: change, worse (1 or -1), and expected (the relative change in cost that the
    change in rate implies; null for other metrics)."""
    rows = nodes.join(changes, "change")
    if rows.is_empty():
        return Cause(None, "No telemetry covers this change.", pl.DataFrame())
    count = rows["change"].n_unique()
    # Tests differ in cost, so each is scaled to the mean total before they are averaged.
    total = pl.col("clocks_before").sum().over("change")
    scale = rows["clocks_before"].cast(pl.Float64).sum() / count / total
    summed = [f"{name}_{side}" for name in PER_PACKET for side in ("before", "after")]
    averaged = [name for name in NODE_SCHEMA if name.endswith(("_before", "_after")) and name not in summed]
    per_change = rows.unique("change")
    pooled = (
        _with_shares(rows, by=["change"])
        .with_columns(pl.col(*summed, "error").cast(pl.Float64) * scale)
        .group_by("node")
        .agg(
            pl.col(summed).mean() * pl.col(summed).count() / count,
            pl.col(averaged).cast(pl.Float64).mean(),
            error=(pl.col("error") ** 2).sum().sqrt() / count,
            reach=_STANDS_OUT.sum() / count,
        )
        .with_columns(worse=per_change["worse"][0], expected=pl.lit(per_change["expected"].mean(), pl.Float64))
    )
    ranked = _with_shares(pooled, by=None).with_columns(is_suspect=_IS_SUSPECT & (pl.col("reach") >= LEAST_REACH))
    ranked = ranked.sort(pl.col("difference") * pl.col("worse"), "node", descending=[True, False])
    top = ranked.row(0, named=True)
    table = ranked.select("node", "share", pl.col(r"^.*_(before|after)$"))
    suspect = top["node"] if top["is_suspect"] else None
    return Cause(suspect, _explain(top, ranked), table, top["explained"])


_IS_IDLE = (
    pl.when(pl.col("worse") > 0)
    .then(pl.col("vector_size_after") < pl.min_horizontal(0.75 * pl.col("vector_size_before"), SATURATED_VECTOR_SIZE))
    .otherwise(
        pl.col("vector_size_before") < pl.min_horizontal(0.75 * pl.col("vector_size_after"), SATURATED_VECTOR_SIZE)
    )
    .fill_null(False)
)
_STANDS_OUT = pl.col("share") - pl.col("weight") >= LEAST_EXCESS * (1 - pl.col("weight"))
_IS_SUSPECT = (
    (pl.col("explained").fill_null(1) >= LEAST_EXPLAINED)
    & (pl.col("relative") * pl.col("worse") > 0.002)
    & _STANDS_OUT
    & (pl.col("difference").abs() > STANDARD_ERRORS * pl.col("error"))
    & ~_IS_IDLE
).fill_null(False)


def _with_shares(nodes: pl.DataFrame, by: list[str] | None) -> pl.DataFrame:
    def total(expression: pl.Expr) -> pl.Expr:
        return expression.sum().over(by) if by else expression.sum()

    before = pl.col("clocks_before")
    difference = pl.col("clocks_after") - pl.col("clocks_before")
    relative = total(difference) / total(before)
    return nodes.with_columns(
        difference=difference,
        share=pl.when(total(difference) != 0).then(difference / total(difference)),
        weight=before / total(before),
        relative=relative,
        explained=pl.when(pl.col("expected") != 0).then(relative / pl.col("expected")),
    )


def _explain(top: dict[str, float], ranked: pl.DataFrame) -> str:
    cost = f"{top['relative']:+.1%}"
    busy = ranked.filter(pl.col("weight") > 0.02)
    before, after = busy.select(pl.col("imbalance_before", "imbalance_after").mean()).row(0)
    is_uneven = before and after and max(after / before, before / after) > IMBALANCE_RISE
    balance = f" The busiest worker went from {before:.2f} to {after:.2f} times the mean load." if is_uneven else ""
    if top["is_suspect"]:
        return f"{_describe(top)}{balance}"
    if (top["explained"] is not None and top["explained"] < LEAST_EXPLAINED) or top["relative"] * top["worse"] <= 0.002:
        return f"Telemetry explains little of this: the cost per packet moved by {cost}.{balance}"
    if ranked.select(_IS_IDLE).item(0, 0):
        sizes = f"{top['vector_size_before']:.0f} to {top['vector_size_after']:.0f}"
        return f"Vectors went from {sizes} packets: workers waited for traffic, so clocks overstate the cost.{balance}"
    return f"The cost per packet moved by {cost}, spread over the nodes; none stands out.{balance}"


_INSIDE = {"instructions": "instructions", "ipc": "IPC", "vector_size": "vector size"} | {
    f"l{level}_miss": f"L{level} misses" for level in (1, 2, 3)
}


def _describe(top: dict[str, float]) -> str:
    before = top["clocks_before"]
    after = top["clocks_after"]
    share = f"{min(1, top['share']):.0%} of the change in cost"
    if before == 0 or after == 0:
        return f"{top['node']} {'is new' if after else 'is gone'}: {before + after:.1f} clocks per packet, {share}."
    pairs = {label: (top[f"{name}_before"], top[f"{name}_after"]) for name, label in _INSIDE.items()}
    moved = [
        f"{label} {new / old - 1:+.0%}"
        for label, (old, new) in pairs.items()
        if old and new and abs(new / old - 1) >= 0.03
    ]
    inside = f" Inside it: {', '.join(moved)}." if moved else ""
    return f"{top['node']} went from {before:.1f} to {after:.1f} clocks per packet, {share}.{inside}"
