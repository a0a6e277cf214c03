"""Which later alert took an alert's series back to where they were."""

import polars as pl

# A series is back once less than this share of the change is left, on either side.
LEFT_OVER = 1 / 3


def with_undoing(alerts: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """Set `undone_by` where one later alert brought most of an alert's series back, and `undoes` on that one.

    A gain in another node, or one that goes far beyond the old level, only hides the change.
    """
    members = changes.filter("confirmed", pl.col("alert").is_in(alerts.filter("confirmed")["id"].implode()))
    later = members.select("series_index", undone_by="alert", later_point="point_index", level="after", way="direction")
    is_back = ((pl.col("level") - pl.col("before")) / (pl.col("after") - pl.col("before"))).abs() < LEFT_OVER
    suspects = dict(alerts.select("id", "suspect").rows())
    blamed, credited = (
        pl.col(name).replace_strict(suspects, default=None, return_dtype=pl.String) for name in ("alert", "undone_by")
    )
    pairs = (
        members.with_columns(size=pl.len().over("alert"))
        .join(later, "series_index")
        .filter(pl.col("later_point") > pl.col("point_index"), pl.col("way") != pl.col("direction"), is_back)
        .filter(pl.col("later_point") == pl.col("later_point").min().over("point_index"))
        .group_by("alert", "undone_by")
        .agg(share=pl.len() / pl.col("size").first())
        .filter(pl.col("share") > 0.5, (blamed == credited).fill_null(True))
        .sort("alert")
    )
    undone_by, undoes = (dict(pairs.select(order).rows()) for order in (["alert", "undone_by"], ["undone_by", "alert"]))
    return alerts.with_columns(
        undone_by=pl.col("id").replace_strict(undone_by, default=None, return_dtype=pl.String),
        undoes=pl.col("id").replace_strict(undoes, default=None, return_dtype=pl.String),
    )
