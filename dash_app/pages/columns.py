"""Table columns that many pages have."""

from benchlake.dash_app.kit import Column
from benchlake.models.metrics import describe
from benchlake.models.units import format_value

METRIC_COLUMN = Column("metric", "Metric", lambda row: describe(row["metric"]).label)


def value_column(name: str, label: str) -> Column:
    """A value in the row's `unit`."""
    return Column(name, label, lambda row: format_value(row[name], row["unit"]))
