"""Which later alert took an alert's series back to where they were."""

import polars as pl

# A series is back once less than this share of the change is left, on either side.
LEFT_OVER = 1 / 3


def with_undoing(alerts: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """Set `undone_by` where one later alert brought most of an alert's series back, and `undoes` on that one.

    A gain with another suspect, or one that goes far beyond the old level, only hides the change.
    """
    members = changes.filter("confirmed", pl.col("alert").is_in(alerts.filter("confirmed")["id"].implode()))
    later = members.select("series_index", undone_by="alert", later_point="point_index", level="after", way="direction")
    is_back = ((pl.col("level") - pl.col("before")) / (pl.col("after") - pl.col("before"))).abs() < LEFT_OVER
    is_later_reversal = (pl.col("later_point") > pl.col("point_index")) & (pl.col("way") != pl.col("direction"))
    suspects = dict(alerts.select("id", "suspect").rows())
    may_share_suspect = (_looked_up("alert", suspects) == _looked_up("undone_by", suspects)).fill_null(True)
    pairs = (
        members.with_columns(size=pl.len().over("alert"))
        .join(later, "series_index")
        .filter(is_later_reversal, is_back)
        .filter(pl.col("later_point") == pl.col("later_point").min().over("point_index"))
        .group_by("alert", "undone_by")
        .agg(share=pl.len() / pl.col("size").first())
        .filter(pl.col("share") > 0.5, may_share_suspect)
        .sort("alert")
    )
    return alerts.with_columns(
        undone_by=_looked_up("id", dict(pairs.select("alert", "undone_by").rows())),
        undoes=_looked_up("id", dict(pairs.select("undone_by", "alert").rows())),
    )


def _looked_up(column: str, table: dict[str, str | None]) -> pl.Expr:
    return pl.col(column).replace_strict(table, default=None, return_dtype=pl.String)
