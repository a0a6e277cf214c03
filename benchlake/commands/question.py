"""What every table command starts from."""

import logging
from typing import NamedTuple

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import Lake
from benchlake.etl.snapshot.matching import unmatched_filters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.selection import Selection, split_pairs
from benchlake.models.settings import Settings
from benchlake.settings import load_settings

log = logging.getLogger(__name__)


class Question(NamedTuple):
    lake: Lake
    snapshot: Snapshot
    selection: Selection
    settings: Settings


def ask(
    lake_url: str | None, where: list[str] | None, since: str | None, until: str | None, open_keys: tuple[str, ...] = ()
) -> Question:
    """`open_keys` may have values that the snapshot does not know."""
    selection = Selection.parse(split_pairs(where or []), since, until)
    settings = load_settings(lake=lake_url)
    lake = Lake(settings.lake)
    lake.require()
    snapshot = load_snapshot(lake, settings)
    for line in unmatched_filters(snapshot, selection.without(*open_keys)):
        log.warning("%s", line)
    return Question(lake, snapshot, selection, settings)
