"""Keys of the address that stop applying to a table when its view changes."""

from collections.abc import Sequence

from benchlake.dash_app.kit import Column
from benchlake.dash_app.request import Request


def table_reset(name: str) -> dict[str, None]:
    """The keys for `Request.link` that show the named table from its first row, unfiltered."""
    return {f"{name}.q": None, f"{name}.page": None}


def without_stale_sort(request: Request, name: str, columns: Sequence[Column]) -> Request:
    """The request, less the named table's order if that is by none of `columns`.

    It is for a table whose columns depend on other controls. Changing one of those is not a mistake in the address.
    """
    key = f"{name}.sort"
    has_column = any(column.name == request.get(key).removeprefix("-") for column in columns)
    return request if has_column else request.without(key)
