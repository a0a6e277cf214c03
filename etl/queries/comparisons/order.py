"""Which rows are shown, and in what order. The screen and every download share this."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
import polars as pl

from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.errors import UsageError
from benchlake.models.metric_info import Family

_WORST_FIRST = (WORSE, BETTER, UNCLEAR, TOO_FEW)
_SPELLINGS = {"unclear": UNCLEAR, "too few": TOO_FEW} | {verdict: verdict for verdict in _WORST_FIRST}
_FAMILIES = ("all", *get_args(Family))
_SEARCHED = ("testbed", "test_id", "metric", "verdict", "note", "decision", "reason", "bug")


def filter_and_sort(
    rows: pl.DataFrame, verdicts: Sequence[str] = (), sort: str = "", text: str = "", family: str = "all"
) -> pl.DataFrame:
    """The rows with one of these verdicts and of this family, whose names or notes have every word of `text`.

    `sort` is a column, with `-` in front for descending order; commas join several. Ties keep their order.
    """
    if wanted := [_parse_verdict(name) for names in verdicts for name in names.split(",") if name.strip()]:
        rows = rows.filter(pl.col("verdict").is_in(wanted))
    if (family := family.lower()) not in _FAMILIES:
        raise UsageError(f"{family!r} is not a family of metrics; use one of: {', '.join(_FAMILIES)}")
    if family != "all":
        rows = rows.filter(family=family)
    for word in text.lower().split():
        rows = rows.filter(pl.any_horizontal(_contains(rows[name], word) for name in _SEARCHED if name in rows))
    return _sorted_by(rows, sort)


def _sorted_by(rows: pl.DataFrame, sort: str) -> pl.DataFrame:
    if not (keys := [key.strip() for key in sort.split(",") if key.strip()]):
        return rows
    names = [key.removeprefix("-") for key in keys]
    if unknown := [name for name in names if name not in rows.columns]:
        raise UsageError(f"cannot sort by {unknown[0]!r}; the columns are {', '.join(rows.columns)}")
    return rows.sort(names, descending=[key.startswith("-") for key in keys], nulls_last=True, maintain_order=True)


def worst_first(rows: pl.DataFrame) -> pl.DataFrame:
    """Regressions, then improvements, then the rest; within each, the largest change first."""
    # Two sorts by one key each take a third of the time of one by both.
    order = pl.arg_sort_by(-pl.col("change_percent").abs(), nulls_last=True, maintain_order=True)
    by_change = rows.select(order).to_series().to_numpy()
    ranks = rows["verdict"].cast(pl.Enum(_WORST_FIRST)).to_physical().to_numpy()
    return rows[by_change[np.argsort(ranks[by_change], kind="stable")]]


def _parse_verdict(typed: str) -> str:
    if verdict := _SPELLINGS.get(typed.strip().lower().replace("_", " ").replace("-", " ")):
        return verdict
    raise UsageError(f"{typed!r} is not a verdict; use worse, better, unclear or too_few")


def _contains(column: pl.Series, word: str) -> pl.Expr:
    """Whether the column has this word in lower case. Each distinct value is searched once."""
    return pl.col(column.name).is_in([name for name in column.unique().drop_nulls() if word in name.lower()])
