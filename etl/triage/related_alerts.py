"""Which alerts must be loaded together, as people's edits tie them to each other."""

from collections.abc import Iterable

from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.triage.records import TRIAGE
from benchlake.models.extent import RECENT, HistoryExtent


def extent_of_alerts(journals: JournalCache, ids: Iterable[str], extent: HistoryExtent = RECENT) -> HistoryExtent:
    """The extent with these alerts or edits, and with all that were merged with them or split from them."""
    names = {name.strip().lower() for name in ids}
    if not names:
        return extent
    groups = [{record.edit, *record.concerned_ids} for record in journals.read(TRIAGE)]
    while more := {name for group in groups if not group.isdisjoint(names) for name in group} - names:
        names |= more
    return extent._replace(alert_ids=tuple(sorted(names)))
