"""Opening the lake that a command reads."""

import logging
from collections.abc import Callable, Sequence

from benchlake.etl.analysis.loading import SnapshotLoader
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.table.context import ReadContext
from benchlake.etl.queries.table.extents import recent_or_named
from benchlake.models.extent import RECENT, HistoryExtent, extent_of_sides
from benchlake.models.selection import Selection, split_pairs
from benchlake.settings import load_settings

log = logging.getLogger(__name__)


def open_context(lake_url: str | None, alert_ids: Sequence[str] = ()) -> ReadContext:
    """Load the settings, and the recent months of the lake that `--lake` names, or as many as these alerts need."""
    return _open(lake_url, RECENT, alert_ids, Selection())


def open_selection(
    lake_url: str | None,
    where: list[str] | None,
    since: str | None = None,
    until: str | None = None,
    open_keys: tuple[str, ...] = (),
    *,
    extent: Callable[[Selection], HistoryExtent] = recent_or_named,
    alert_ids: Sequence[str] = (),
) -> tuple[ReadContext, Selection]:
    """Parse a command's filters and open its lake. Warn of each filter that matches nothing, but for `open_keys`."""
    selection = Selection.parse(split_pairs(where or []), since, until)
    return _open(lake_url, extent(selection), alert_ids, selection.without(*open_keys)), selection


def open_comparison(
    lake_url: str | None, where: list[str] | None, since: str | None, until: str | None, *sides: Sequence[str]
) -> tuple[ReadContext, Selection]:
    """`open_selection` without its warnings, since a comparison has its own for filters that match nothing."""
    selection = Selection.parse(split_pairs(where or []), since, until)
    return _open(lake_url, extent_of_sides(selection, *sides), (), Selection()), selection


def _open(lake_url: str | None, extent: HistoryExtent, alert_ids: Sequence[str], checked: Selection) -> ReadContext:
    settings = load_settings(lake=lake_url)
    lake = LakeStore(settings.lake)
    lake.require()
    journals = JournalCache(lake)
    if alert_ids:
        from benchlake.etl.triage.related_alerts import extent_of_alerts

        extent = extent_of_alerts(journals, alert_ids, extent)
    loader = SnapshotLoader(lake, settings)
    snapshot = loader.load(extent)
    for line in loader.unmatched_filters(snapshot, checked):
        log.warning("%s", line)
    return ReadContext(lake=lake, settings=settings, journals=journals, get_snapshot=lambda: snapshot)
