"""How much of a long history each kind of query reads."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchlake.etl.queries.table.compare import CompareOptions
    from benchlake.models.extent import HistoryExtent
    from benchlake.models.selection import Selection


def every_selected(selection: Selection, _options: object = None) -> HistoryExtent:
    """The history and its analysis, from the first selected result on."""
    from benchlake.models.extent import HistoryExtent

    return HistoryExtent(selected=(selection,))


def only_selected(selection: Selection, _options: object = None) -> HistoryExtent:
    """The selected results, without trends or alerts."""
    return every_selected(selection)._replace(is_analysed=False)


def recent_or_named(selection: Selection, _options: object = None) -> HistoryExtent:
    """The recent months, unless the selection names older runs."""
    from benchlake.models.extent import HistoryExtent

    return HistoryExtent(named=(selection,))


def both_sides(selection: Selection, options: CompareOptions) -> HistoryExtent:
    from benchlake.models.extent import extent_of_sides

    return extent_of_sides(selection, options.ref, options.cmp)
