"""Following a lake's newest snapshot, for a reader that runs for long."""

import os
import threading
import time
from contextlib import suppress

from benchlake.etl.analysis.loading import SnapshotLoader, lake_state
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.errors import BenchlakeError
from benchlake.models.settings import Settings

# How long a request waits for a look at S3, so that the first view after a quiet night is not stale.
_SECONDS_FOR_QUICK_LAKE = 1.0
# A look at a lake on disk starts this much later, so that it does not slow down the request that set it off.
_SECONDS_FOR_A_REQUEST = 0.5


class SnapshotFollower:
    """The newest snapshot, for a long-running reader. While the lake is out of reach it keeps the last one."""

    def __init__(self, lake: LakeStore, settings: Settings | None = None, interval: float = 2.0) -> None:
        self.lake = lake
        self.error: str | None = None
        """Why the last look at the lake failed."""
        self._settings = settings
        self._interval = interval
        self._loader: SnapshotLoader | None = None
        self._seen_times: list[int] = []
        self._next_look = 0.0
        self._looking = threading.Lock()

    def current(self) -> SnapshotLoader:
        """The newest state known. Only the first call waits for S3; later ones look again in the background."""
        if self._loader is None:
            with self._looking:
                return self._loader or self._look()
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
        return self._loader

    def _is_due(self) -> bool:
        return time.monotonic() >= self._next_look

    def _look(self) -> SnapshotLoader:
        """Load the snapshot again if the lake has changed. The caller holds `_looking`."""
        times = self._folder_times()
        state = lake_state(self.lake)
        if self._loader is None or state != self._loader.state:
            self.lake.exists()  # raises if the lake has a newer format
            loader = SnapshotLoader(self.lake, self._settings, state)
            loader.load()  # until the recent months are there, the last ones answer
            self._loader = loader
        self._seen_times = times
        self._next_look = time.monotonic() + self._interval
        self.error = None
        return self._loader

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
