"""How much of a lake's history a question needs. A lake of a few months is always loaded whole."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from benchlake.models.errors import UsageError
from benchlake.models.selection import TIME_KEYS, Selection, is_filter_key


class HistoryExtent(NamedTuple):
    """The recent months, and as much before them as these fields ask for."""

    named: tuple[Selection, ...] = ()
    """Older runs are needed only where these name them: by a time, or as a build, release, version or commit."""
    selected: tuple[Selection, ...] = ()
    """Every result that these select is needed."""
    alert_ids: tuple[str, ...] = ()
    is_analysed: bool = True
    """False if only the results of the one `selected` are needed, and no trends, changes or alerts."""


RECENT = HistoryExtent()
WHOLE = HistoryExtent(selected=(Selection(),))


def extent_of_sides(where: Selection, *sides: Sequence[str]) -> HistoryExtent:
    """What a comparison needs. Each side has `KEY=VALUE` texts, and one with a period takes every run in it."""
    own = [lenient_selection(text.partition("=")[::2] for text in side) for side in sides if side]
    if not own:
        return HistoryExtent(named=(where,))
    whole = [
        Selection(
            (*where.without(*dict(side.filters)).filters, *side.filters),
            side.since or where.since,
            side.until or where.until,
        )
        for side in own
    ]
    return HistoryExtent(named=tuple(whole), selected=tuple(side for side in whole if side.since or side.until))


def lenient_selection(pairs: Iterable[tuple[str, str]]) -> Selection:
    """The filters and the period among these pairs. Mistakes are left to whatever answers the question."""
    pairs = [(key.strip().lower().replace("-", "_"), value.strip()) for key, value in pairs]
    filters = [pair for pair in pairs if is_filter_key(pair[0])]
    with suppress(UsageError):
        return Selection.parse(filters, *map(dict(pairs).get, TIME_KEYS))
    return Selection(tuple(filters))
