"""Opening the lake that a command reads."""

import logging

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.table.context import ReadContext
from benchlake.etl.snapshot.matching import unmatched_filters
from benchlake.models.selection import Selection, split_pairs
from benchlake.settings import load_settings

log = logging.getLogger(__name__)


def open_context(lake_url: str | None) -> ReadContext:
    """Load the settings and the snapshot of the lake that `--lake` names."""
    settings = load_settings(lake=lake_url)
    lake = LakeStore(settings.lake)
    lake.require()
    snapshot = load_snapshot(lake, settings)
    return ReadContext(lake=lake, settings=settings, journals=JournalCache(lake), get_snapshot=lambda: snapshot)


def open_selection(
    lake_url: str | None,
    where: list[str] | None,
    since: str | None = None,
    until: str | None = None,
    open_keys: tuple[str, ...] = (),
) -> tuple[ReadContext, Selection]:
    """Parse a command's filters and open its lake. Warn of each filter that matches nothing, but for `open_keys`."""
    selection = Selection.parse(split_pairs(where or []), since, until)
    context = open_context(lake_url)
    for line in unmatched_filters(context.snapshot, selection.without(*open_keys)):
        log.warning("%s", line)
    return context, selection


def open_comparison(
    lake_url: str | None, where: list[str] | None, since: str | None, until: str | None
) -> tuple[ReadContext, Selection]:
    """`open_selection` without its warnings, since a comparison has its own for filters that match nothing."""
    keys = tuple(key for key, _ in Selection.parse(split_pairs(where or [])).filters)
    return open_selection(lake_url, where, since, until, open_keys=keys)
