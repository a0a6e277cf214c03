"""The measures of a snapshot: the distinct metrics, units and directions of its series.

They are few, so what depends only on them is worked out once for each, and series are matched by their numbers.
"""

from typing import NamedTuple

import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import METRICS

_COLUMNS = ("metric", "unit", "better")
_FAMILIES = {metric: info.family for metric, info in METRICS.items()}


class Measures(NamedTuple):
    table: pl.DataFrame
    """metric, unit, better, family, and `quantity`: a number that those with the same unit and direction share."""
    of_series: pl.Series
    """Each series' `measure`, which is a row number in `table`."""


@per_snapshot
def measures_of(snapshot: Snapshot) -> Measures:
    series = snapshot.series.select(_COLUMNS)
    table = series.unique(maintain_order=True).with_row_index("measure")
    of_series = series.join(table, _COLUMNS, nulls_equal=True, maintain_order="left")["measure"]
    table = table.with_columns(
        family=pl.col("metric").cast(pl.String).replace_strict(_FAMILIES, default="other", return_dtype=pl.String),
        quantity=pl.col("measure").min().over("unit", "better"),
    )
    return Measures(table.drop("measure"), of_series)
