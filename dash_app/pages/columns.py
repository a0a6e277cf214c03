"""Table columns that many pages have."""

from collections.abc import Iterable

from benchlake.dash_app.kit import Column
from benchlake.models.dimension import Dimension
from benchlake.models.metrics import describe
from benchlake.models.units import format_value

METRIC_COLUMN = Column("metric", "Metric", lambda row: describe(row["metric"]).label)


def dimension_columns(dimensions: Iterable[Dimension]) -> list[Column]:
    """A narrow column for each of these dimensions that the snapshot stores."""
    return [Column(each.key, each.short_label or each.label) for each in dimensions if each.source is None]


def value_column(name: str, label: str) -> Column:
    """A column of values, each written in its row's `unit`."""
    return Column(name, label, lambda row: format_value(row[name], row["unit"]))
