"""The snapshot that a reader answers from.

On S3 only benchlake writes runs, and it publishes after them. A lake on disk also changes by `git pull`, `rsync` or a
restored backup, so there the snapshot is compared with the runs, and brought up to date in memory.
"""

import os
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.snapshot.store import Pointer, read_pointer, read_snapshot, revisions_digest
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.snapshot.writers import is_being_written
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import BenchlakeError, DamagedLakeError
from benchlake.models.settings import Settings

# How long a request waits for a look at S3, so that the first view after a quiet night is not stale.
_SECONDS_FOR_QUICK_LAKE = 1.0
# A look at a lake on disk starts this much later, so that it does not slow down the request that set it off.
_SECONDS_FOR_A_REQUEST = 0.5


class LakeState(NamedTuple):
    """What a reader's snapshot depends on. While it stays equal, the snapshot need not be loaded again."""

    pointer: Pointer | None
    revisions: dict[RunId, str] | None
    """The lake's runs, if they are not those that the pointer was made from."""


def lake_state(lake: LakeStore) -> LakeState:
    """Read the pointer and, on disk or without a pointer, see whether the runs are those of its snapshot."""
    pointer = read_pointer(lake).pointer
    if pointer and lake.storage.is_remote:
        return LakeState(pointer, None)
    revisions = lake.revisions()
    # A running ingest publishes what it has written when it ends. Until then, its runs are not due.
    if pointer and (pointer.runs == revisions_digest(revisions) or is_being_written(lake)):
        return LakeState(pointer, None)
    return LakeState(pointer, revisions)


def load_snapshot(lake: LakeStore, settings: Settings | None = None, state: LakeState | None = None) -> Snapshot:
    """The published snapshot. If it is missing or stale, one is derived here, as a reader may not be able to write."""
    settings = settings or Settings()
    pointer, revisions = state or lake_state(lake)
    has_other_trunk = pointer is not None and bool(settings.trunk) and settings.trunk != pointer.trunk
    if revisions is None and not has_other_trunk and (snapshot := read_snapshot(lake, pointer)):
        return snapshot
    # Imported here, so that a reader of a current snapshot does not wait for the import of the analysis.
    from benchlake.etl.analysis.refresh import derive_snapshot

    derived, damaged = derive_snapshot(lake, pointer, revisions or lake.revisions(), settings, Executor())
    if damaged:
        raise DamagedLakeError(damaged[0])
    return derived.snapshot


class SnapshotFollower:
    """The newest snapshot, for a long-running reader. While the lake is out of reach it keeps the last one."""

    def __init__(self, lake: LakeStore, settings: Settings | None = None, interval: float = 2.0) -> None:
        self.lake = lake
        self.error: str | None = None
        """Why the last look at the lake failed."""
        self._settings = settings
        self._interval = interval
        self._snapshot: Snapshot | None = None
        self._state: LakeState | None = None
        self._seen_times: list[int] = []
        self._next_look = 0.0
        self._looking = threading.Lock()

    def current(self) -> Snapshot:
        """The newest snapshot known. Only the first call waits for S3; later ones look again in the background."""
        if self._snapshot is None:
            with self._looking:
                return self._snapshot or self._look()
        if not self.lake.storage.is_remote:
            if self._folder_times() != self._seen_times or (self.error and self._is_due()):
                self._look_when_free()
            elif self._is_due():
                # Only a file that was overwritten in place escapes those times, so this request need not wait.
                self._next_look = time.monotonic() + self._interval
                timer = threading.Timer(_SECONDS_FOR_A_REQUEST, self._look_when_free)
                timer.daemon = True
                timer.start()
        elif self._is_due() and self._looking.acquire(blocking=False):
            looker = threading.Thread(target=self._look_and_release, daemon=True)
            looker.start()
            looker.join(0 if self.error else _SECONDS_FOR_QUICK_LAKE)
        return self._snapshot

    def _is_due(self) -> bool:
        return time.monotonic() >= self._next_look

    def _look(self) -> Snapshot:
        """Load the snapshot again if the lake has changed. The caller holds `_looking`."""
        times = self._folder_times()
        state = lake_state(self.lake)
        if self._snapshot is None or state != self._state:
            self.lake.exists()  # raises if the lake has a newer format
            self._snapshot = load_snapshot(self.lake, self._settings, state)
            self._state = state
        self._seen_times = times
        self._next_look = time.monotonic() + self._interval
        self.error = None
        return self._snapshot

    def _look_when_free(self) -> None:
        self._looking.acquire()
        self._look_and_release()

    def _look_and_release(self) -> None:
        try:
            self._look()
        except BenchlakeError as error:
            self._seen_times = self._folder_times()
            self._next_look = time.monotonic() + self._interval
            self.error = str(error)
        finally:
            self._looking.release()

    def _folder_times(self) -> list[int]:
        """When a file last came or went in each job's folder on disk, and when the snapshot's files last changed.

        That is far quicker to read than every run.
        """
        if self.lake.storage.is_remote:
            return []
        times: list[int] = []
        for name in ("results", "snapshot"):
            with suppress(OSError), os.scandir(self.lake.storage.url_of(name)) as entries:
                times += [entry.stat().st_mtime_ns for entry in entries]
        return times
