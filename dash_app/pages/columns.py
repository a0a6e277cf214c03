"""Table columns that many pages have."""

from dash_app.kit import Column
from models.metrics import describe
from models.units import format_value

METRIC_COLUMN = Column("metric", "Metric", lambda row: describe(row["metric"]).label)


def value_column(name: str, label: str) -> Column:
    """A value in the row's `unit`."""
    return Column(name, label, lambda row: format_value(row[name], row["unit"]))
