"""A verdict as a table of functions, the likeliest first."""

import numpy as np
import polars as pl

from benchlake.models.causes.cause import Breakdown
from benchlake.models.causes.functions.verdict import Verdict

_SIDES = ("before", "after")
_MEASURES = ("cost", "weight", "self", "total", "calls")
FUNCTION_TABLE = pl.Schema(
    [
        *(("function", pl.String()), ("file", pl.String()), ("share", pl.Float64())),
        *((f"{name}_{side}", pl.Float64()) for name in _MEASURES for side in _SIDES),
    ]
)
"""`weight` is the share of a side that the row stands for: the function's own code, or for one that was found to change
with its callees, those too. `cost` is that in percent of the old total, and `share` its part of the change. `self` and
`total` are percentages of a side, without and with callees. `calls` are those of a run, where they are counted."""


def function_table(verdict: Verdict) -> pl.DataFrame:
    """FUNCTION_TABLE: the findings, or else the function that went furthest the whole's way, and then the others by how
    far their own cost moved."""
    stacks = verdict.stacks
    own = verdict.noise.shares(stacks.cost_by(stacks.leaves))
    total = verdict.noise.shares(stacks.inclusive_costs())
    weights = np.array(own)
    findings = [each.finding for each in verdict.changes] or [each for each in [verdict.nearest_miss] if each]
    for finding in reversed(findings):
        weights[:, finding.function] = verdict.shares(verdict.counted(finding))
    costs = weights * [[100], [100 * verdict.scale]]
    growth = costs[1] - costs[0]
    direction = np.sign(findings[0].errors) if findings else 1
    if verdict.has_changed:
        direction = np.sign(verdict.whole_change)
    leading = list(dict.fromkeys(each.function for each in findings if growth[each.function] * direction > 0))
    leading = leading or [int((direction * growth).argmax())]
    places = np.full(len(growth), len(leading))
    places[leading] = range(len(leading))
    calls = np.array([stacks.calls[:, side].mean(axis=1) for side in (~stacks.is_after, stacks.is_after)])
    measures = dict(zip(_MEASURES, (costs, weights, 100 * np.array(own), 100 * np.array(total), calls), strict=True))
    table = stacks.functions.select(
        "file",
        function="name",
        share=pl.Series(growth / 100 / verdict.whole_change) if verdict.has_changed else None,
        **{f"{name}_{side}": pair[place] for name, pair in measures.items() for place, side in enumerate(_SIDES)},
    )
    order = np.lexsort((-total[1], -own[1], -np.abs(growth).round(9), places))
    is_present = (total[0] + total[1])[order] > 0
    return table[order[is_present]].select(FUNCTION_TABLE.names()).cast(FUNCTION_TABLE).fill_nan(None)


def as_breakdown(table: pl.DataFrame, cost: str) -> Breakdown:
    """`cost` is what was profiled, such as `time`."""
    measures = {"cost": cost.capitalize(), "self": "Own code, %", "total": "With callees, %", "calls": "Calls"}
    return Breakdown(table, part="function", measures=measures, per="operation", unit="% of the old total")
