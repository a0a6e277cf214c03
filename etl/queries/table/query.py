"""One row of the table of queries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple

from benchlake.etl.queries.table.extents import every_selected
from benchlake.etl.queries.table.options import NoOptions, OptionsT

if TYPE_CHECKING:
    import polars as pl

    from benchlake.etl.queries.output import Rows
    from benchlake.etl.queries.table.context import ReadContext
    from benchlake.models.extent import HistoryExtent
    from benchlake.models.selection import Selection


class Query(NamedTuple, Generic[OptionsT]):
    """A table that users can ask for. Only the first three fields are needed."""

    name: str
    """As in `/api/v1/NAME` and `Lake.query(NAME)`."""
    summary: str
    """The help of its command, and the summary of its endpoint."""
    rows: Callable[[ReadContext, Selection, OptionsT], Rows]
    options: Callable[..., OptionsT] = NoOptions  # type: ignore[assignment]
    """The record of what it takes besides filters. See `options.py`."""
    command_name: str | None = None
    """Its command, if that is not `name`."""
    brief_columns: Callable[[Rows, OptionsT], Sequence[str]] | None = None
    """The columns that a terminal shows. By default all, as in CSV and JSON."""
    open_keys: tuple[str, ...] = ()
    """Filter keys that may have values which the snapshot does not know, so that those get no warning."""

    extent: Callable[[Selection, OptionsT], HistoryExtent] = every_selected
    """How much of a long history it reads. By default, all from the first selected result on."""

    # The rest serve the API, which would otherwise work out all the rows for each page of JSON.
    read_slice: Callable[[ReadContext, Selection, int, int], tuple[pl.DataFrame, int]] | None = None
    """For very many rows: gives the slice with this start and size, and the count of all rows."""
    read_parts: Callable[[ReadContext, Selection, int], Iterator[pl.DataFrame]] | None = None
    """For rows that are costly to read: gives them in parts, from the nth part on. They are not counted."""
    count_records: Callable[[ReadContext], int] | None = None
    """For rows that change without a new snapshot: gives a number that changes with them, to expire cursors."""

    @property
    def command(self) -> str:
        return self.command_name or self.name
