"""Table columns and additions to rows, shared by the views that show single runs or how far rates lie apart."""

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Column
from benchlake.dash_app.naming import full_name, joined
from benchlake.dash_app.pages.columns import value_column
from benchlake.etl.queries.releases.spread import RATES
from benchlake.etl.queries.releases.values import SERIES_VERSION_KEY, run_values
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import describe
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

MOST_CHARTED = 15
"""A ranking's chart shows only its top, so that it fits on a screen. The table under it has every row."""
RATE_STYLES = {rate: kit.series_style(number) for number, rate in enumerate(RATES)}


def rate_columns(*rates: str) -> list[Column]:
    return [value_column(rate, describe(rate).label) for rate in rates]


def share_column(name: str, label: str) -> Column:
    """A column of percentages without a sign."""
    return Column(name, label, lambda row: "\N{EN DASH}" if row[name] is None else f"{row[name]:.1f}%")


def change_column(name: str, label: str) -> Column:
    """A column of percentages with their sign."""
    return Column(name, label, lambda row: None if row[name] is None else kit.percent_text(row[name]))


def charted_rows(rows: pl.DataFrame, *extra: str) -> list[Row]:
    """The first rows, each with its `slot` in a chart and a `name` that ends in the `extra` columns."""
    edition = ["edition"] if rows["edition"].n_unique() > 1 else []
    return [
        row | {"name": joined(full_name(row), *(row[key] for key in (*extra, *edition)))}
        for row in rows.head(MOST_CHARTED).with_row_index("slot").to_dicts()
    ]


def with_builds(snapshot: Snapshot, selection: Selection, statistics: pl.DataFrame) -> pl.DataFrame:
    """Adds the `builds` that a row's `values` come from."""
    key = list(SERIES_VERSION_KEY)
    builds = run_values(snapshot, selection, statistics.unique("series_index")).group_by(key).agg(builds="build")
    return statistics.join(builds, key, nulls_equal=True, maintain_order="left")


def with_nginx_modes(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `-cps` or `-rps` to the name of a test whose id ends in it.

    An nginx test runs once for connections and once for requests, and only its id says which.
    """
    mode = pl.col("test_id").cast(pl.String).str.extract(r"-(cps|rps)$")
    return rows.with_columns(test=pl.concat_str("test", mode, separator="-", ignore_nulls=True))
