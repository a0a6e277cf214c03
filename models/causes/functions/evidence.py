"""What is kept of the comparison of one change's profiles, and what several changes say together."""

import math
from collections import Counter
from typing import NamedTuple

import polars as pl

from benchlake.models.causes.cause import Cause
from benchlake.models.causes.functions.table import FUNCTION_TABLE, as_breakdown

# The snapshot keeps this many functions of each change.
FUNCTIONS_KEPT = 12
# The share of an alert's changes with a profile that must name its suspect, so that a few cannot speak for the rest.
LEAST_REACH = 1 / 3
# A test's change can move a profile of several tests by no more than itself. This factor allows for noise.
_MOST_OVERSHOOT = 2

_SUMMARY = {
    "text": pl.String(),
    "suspect": pl.String(),
    "callers": pl.String(),  # one a line
    "cost": pl.String(),  # what was profiled
    "scale": pl.Float64(),
    "test_id": pl.String(),
    "source": pl.String(),  # says which profiles were compared; the same for changes that were compared as one
}
FUNCTION_SCHEMA = pl.Schema({"change": pl.UInt64(), "place": pl.UInt8(), **FUNCTION_TABLE, **_SUMMARY})
"""The leading functions of each change. Only the row in place 0 has the columns from `text` on."""


class Compared(NamedTuple):
    """One comparison of profiles."""

    cause: Cause
    scale: float
    cost: str
    source: str


def for_one_of_several(compared: Compared, tests: int, cost_ratio: float | None) -> Compared:
    """The comparison as it bears on one of the tests that the profiles hold together, whose cost moved by the ratio."""
    cause = compared.cause
    fits = cost_ratio is None or cost_ratio == 1 or 0 < math.log(compared.scale, cost_ratio) <= _MOST_OVERSHOOT
    if cause.suspect and not fits:
        text = f"The profiles hold {tests} tests together, and what moved in them is not this test's change."
        return compared._replace(cause=Cause(text, breakdown=cause.breakdown))
    return compared._replace(cause=cause._replace(text=f"{cause.text} The profiles hold {tests} tests together."))


def as_evidence(change: int, test_id: str, compared: Compared) -> pl.DataFrame:
    """Rows of FUNCTION_SCHEMA. The cause has a breakdown."""
    cause = compared.cause
    table = cause.breakdown.table if cause.breakdown else FUNCTION_TABLE.to_frame()
    summary = (cause.text, cause.suspect, "\n".join(cause.callers), compared.cost, compared.scale, test_id)
    rows = table.head(FUNCTIONS_KEPT).with_row_index("place")
    first = pl.DataFrame([(0, *summary, compared.source)], {"place": pl.UInt32(), **_SUMMARY}, orient="row")
    return rows.join(first, "place", "left").with_columns(change=pl.lit(change, pl.UInt64))


def lone_suspects(evidence: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """change and suspect, for each change whose profiles blame a function."""
    return _summaries(evidence, changes).drop_nulls("suspect").select("change", "suspect")


def leading_change(evidence: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """The first row of the change that speaks for the others: the largest of those with the commonest suspect.

    It gets `agreeing` and `compared`: how many comparisons name that suspect, and how many there are.
    """
    size = (pl.col("cost_after") - pl.col("cost_before")).abs() / pl.max_horizontal(pl.col("scale"), 1)
    ranked = _summaries(evidence, changes).sort(pl.col("suspect").is_null(), -size, "test_id", "change")
    distinct = ranked.unique("source", keep="first", maintain_order=True)
    suspect, agreeing = (Counter(distinct["suspect"].drop_nulls()).most_common(1) or [(None, 0)])[0]
    is_named = agreeing >= LEAST_REACH * len(distinct)
    unnamed = distinct.filter(pl.col("suspect").is_null())
    chosen = distinct.filter(pl.col("suspect").eq_missing(suspect)) if is_named or unnamed.is_empty() else unnamed
    return chosen.head(1).with_columns(agreeing=agreeing, compared=len(distinct), commonest=pl.lit(suspect, pl.String))


def find_cause(evidence: pl.DataFrame, changes: pl.DataFrame) -> Cause:
    """What the profiles of several changes say together. `changes` has change and worse (1 or -1)."""
    first = leading_change(evidence, changes).row(0, named=True)
    table = evidence.filter(pl.col("change") == pl.lit(first["change"], pl.UInt64)).sort("place")
    breakdown = as_breakdown(table.select(FUNCTION_TABLE.names()), first["cost"])
    text = first["text"]
    if first["compared"] > 1:
        text += f" That is in the test {first['test_id']}."
    if first["compared"] > 1 and first["agreeing"]:
        text += f" {first['commonest']} leads in {first['agreeing']} of {first['compared']} profiled tests."
    if not first["suspect"] or first["agreeing"] < LEAST_REACH * first["compared"]:
        return Cause(text, breakdown=breakdown)
    return Cause(text, first["suspect"], breakdown, first["file"], tuple(first["callers"].splitlines()))


def _summaries(evidence: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """The first row of each change, without a suspect that went the other way than the change as a whole did."""
    rows = evidence.filter(place=0).join(changes.select("change", "worse").unique("change"), "change")
    is_contrary = pl.col("suspect").is_not_null() & ((pl.col("scale") - 1) * pl.col("worse") <= 0)
    return rows.with_columns(
        suspect=pl.when(~is_contrary).then("suspect"),
        text=pl.when(is_contrary).then(pl.lit("The profiled runs do not show this change.")).otherwise("text"),
    )
