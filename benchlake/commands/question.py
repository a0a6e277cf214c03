"""What every table command starts from."""

from typing import NamedTuple

from benchlake.settings import load_settings
from etl.lake.lake import Lake
from etl.queries.selection import Selection, split_pairs
from etl.snapshot.store import load_snapshot
from etl.snapshot.tables import Snapshot
from models.settings import Settings


class Question(NamedTuple):
    lake: Lake
    snapshot: Snapshot
    selection: Selection
    settings: Settings


def ask(lake_url: str | None, where: list[str] | None, since: str | None, until: str | None) -> Question:
    selection = Selection.parse(split_pairs(where or []), since, until)
    settings = load_settings(lake=lake_url)
    lake = Lake(settings.lake)
    lake.require()
    return Question(lake, load_snapshot(lake, settings), selection, settings)
