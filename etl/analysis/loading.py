"""The snapshots that a reader answers from.

On S3 only benchlake writes runs, and it publishes after them. A lake on disk also changes by `git pull`, `rsync` or a
restored backup, so there the snapshot is compared with the runs, and brought up to date in memory.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.files import BrokenSnapshotError, SnapshotFiles
from benchlake.etl.snapshot.locating import EraFinder
from benchlake.etl.snapshot.matching import unmatched_filters
from benchlake.etl.snapshot.pointer import Pointer, revisions_digest
from benchlake.etl.snapshot.schemas import LABEL_KEYS
from benchlake.etl.snapshot.store import read_pointer
from benchlake.etl.snapshot.stored import StoredSnapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.snapshot.writers import is_being_written
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import DamagedLakeError
from benchlake.models.extent import RECENT, WHOLE, HistoryExtent
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings

T = TypeVar("T")

# A snapshot of more than the recent months may take gigabytes, so it is dropped once nobody has asked for this long.
IDLE_SECONDS = 300

log = logging.getLogger(__name__)


class LakeState(NamedTuple):
    """What a reader's snapshots depend on. While it stays equal, they need not be loaded again."""

    pointer: Pointer | None
    listing: str | None
    """The lake's fingerprint, if its runs are not those that the pointer was made from."""


def lake_state(lake: LakeStore) -> LakeState:
    """Read the pointer and, on disk or without a pointer, see whether the runs are those of its snapshot."""
    pointer = read_pointer(lake).pointer
    if pointer and lake.storage.is_remote:
        return LakeState(pointer, None)
    listing = lake.fingerprint()
    # A running ingest publishes what it has written when it ends. Until then, its runs are not due.
    if pointer and (
        pointer.listing == listing or is_being_written(lake) or pointer.runs == revisions_digest(lake.revisions())
    ):
        return LakeState(pointer, None)
    return LakeState(pointer, listing)


def load_snapshot(lake: LakeStore, settings: Settings | None = None, extent: HistoryExtent = WHOLE) -> Snapshot:
    """A snapshot of the lake as it is, by default of its whole history."""
    return SnapshotLoader(lake, settings).load(extent)


class _Cached(NamedTuple):
    key: object
    snapshot: Snapshot
    used: float


class SnapshotLoader:
    """Loads what questions need of one state of a lake. Threads may share it.

    It keeps three snapshots at most: the recent months, the last longer history, and the last that had only results.
    """

    def __init__(self, lake: LakeStore, settings: Settings | None = None, state: LakeState | None = None) -> None:
        """If the published snapshot is missing or stale, one is derived here, as a reader may not be able to write."""
        self._lake = lake
        self._settings = settings or Settings()
        self.state = state or lake_state(lake)
        self._recent: Snapshot | None = None
        self._others: dict[bool, _Cached] = {}
        """By whether they are analysed."""
        self._loading = threading.Lock()
        pointer, listing = self.state
        trunk = self._settings.trunk
        if pointer and listing is None and (not trunk or trunk == pointer.trunk):
            self._use(StoredSnapshot(pointer, SnapshotFiles(lake)))
        else:
            self._derive(pointer)

    def load(self, extent: HistoryExtent = RECENT) -> Snapshot:
        """A snapshot that has all that the extent asks for."""
        return self._mending(lambda: self._load(extent))

    def runs(self) -> pl.DataFrame:
        """RUNS of the whole lake."""
        return self._mending(lambda: self._stored.runs)

    def unmatched_filters(self, snapshot: Snapshot, selection: Selection) -> list[str]:
        """`matching.unmatched_filters`, without those that name only something outside this snapshot."""
        lines = []
        for key, text in selection.filters:
            alone = replace(selection, filters=((key, text),))
            if unmatched_filters(snapshot, alone):
                others = self._mending(lambda: self._finder.labels) if key in LABEL_KEYS else self.load()
                lines += unmatched_filters(others, alone)
        return lines

    def _load(self, extent: HistoryExtent) -> Snapshot:
        for kind, cached in list(self._others.items()):
            if cached.used < time.monotonic() - IDLE_SECONDS:
                self._others.pop(kind, None)
        first = self._finder.first_window(extent) if extent.is_analysed or self._recent else None
        if first == self._finder.last_window:
            if self._recent is None:
                with self._loading:
                    self._recent = self._recent or self._stored.from_window(first)
            return self._recent
        if first is not None and (extent.is_analysed or self._holds_from(first)):
            self._others.pop(False, None)
            return self._other(True, first, lambda: self._stored.from_window(first))
        (selection,) = extent.selected
        eras = self._finder.eras_with_results(selection)
        # A filter's text is one name, or several between commas.
        tests = {name.strip() for text in selection.values("test_id") for name in (text, *text.split(","))}
        return self._other(False, (eras, tests), lambda: self._stored.results_of(eras, tests))

    def _holds_from(self, window: int) -> bool:
        return (cached := self._others.get(True)) is not None and cached.key == window

    def _other(self, is_analysed: bool, key: object, read: Callable[[], Snapshot]) -> Snapshot:
        """The cached snapshot with this key, or else a new one in its place. One is loaded at a time."""
        with self._loading:
            cached = self._others.pop(is_analysed, None)
            snapshot = cached.snapshot if cached and cached.key == key else None
            del cached  # frees the old one first
            snapshot = snapshot or read()
            self._others[is_analysed] = _Cached(key, snapshot, time.monotonic())
        return snapshot

    def _mending(self, read: Callable[[], T]) -> T:
        """What `read` gives, from a newer or a derived snapshot if the published one has lost a file."""
        try:
            return read()
        except BrokenSnapshotError as error:
            newer = read_pointer(self._lake).pointer
            if newer and newer != self.state.pointer:
                self._derive(newer)
            else:
                log.warning("the snapshot is being built again: %s", error)
                self._derive(None)
        return read()

    def _derive(self, pointer: Pointer | None) -> None:
        # Imported here, so that a reader of a current snapshot does not wait for the import of the analysis.
        from benchlake.etl.analysis.refresh import derive_snapshot

        stored, _, damaged = derive_snapshot(self._lake, pointer, self._settings, Executor())
        if damaged:
            raise DamagedLakeError(damaged[0])
        self._use(stored)

    def _use(self, stored: StoredSnapshot) -> None:
        self._stored = stored
        self._finder = EraFinder(stored)
