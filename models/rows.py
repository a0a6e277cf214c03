"""One row of a table, for code that goes through rows one by one."""

from typing import Any

Row = dict[str, Any]
"""Values by column name, as `DataFrame.to_dicts` gives them. The table's schema says which there are."""
