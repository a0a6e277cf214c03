"""A column of a table, and what its cells show."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from benchlake.dash_app.kit.nodes import Child

# From this size on, four significant digits would leave no decimals, and soon need an exponent.
_WHOLE_NUMBERS_FROM = 1000


class Column(NamedTuple):
    """One column of a `table`."""

    name: str
    """The frame's column that it sorts by."""
    label: str
    cell: Callable[[dict[str, Any]], Child] | None = None
    """Draws the cell from the whole row. The table's filter calls it too, for rows of other pages."""
    wrap: bool = False
    """For long names and messages, which may break anywhere to keep the table on screen."""
    optional: bool = False
    """Left out when no row has a value, as every column without a `cell` is."""

    def draw(self, row: dict[str, Any]) -> Child:
        """What the row's cell shows: whatever `cell` draws, or else its value in the usual form for its type."""
        if self.cell:
            return self.cell(row)
        match value := row[self.name]:
            case None:
                return None
            case bool():
                return "yes" if value else "no"
            case float():
                return f"{value:,.0f}" if abs(value) >= _WHOLE_NUMBERS_FROM else f"{value:.4g}"
            case datetime():
                return f"{value:%Y-%m-%d %H:%M}"
            case list():
                return ", ".join(map(str, value))
        return str(value)
