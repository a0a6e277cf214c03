"""What cannot be derived, such as triage and alert ids: records that are only ever appended, a JSON line each."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import msgspec

from benchlake.etl.lake.lake import LakeStore
from benchlake.models.errors import BenchlakeError, DamagedLakeError

R = TypeVar("R")
FOLDER = "records"
# A cache that has not looked at S3 for this long may be well out of date, so its reader waits for the next look.
STALE_SECONDS = 10
# The reader waits no longer than this, so that a slow S3 does not hold up a page.
_LONGEST_WAIT_SECONDS = 1.0

log = logging.getLogger(__name__)


class Journal(Generic[R]):
    """One file of records of one type."""

    def __init__(self, name: str, kind: type[R]) -> None:
        self.key = f"{FOLDER}/{name}.jsonl"
        self._decoder = msgspec.json.Decoder(kind)

    def read(self, lake: LakeStore) -> list[R]:
        """All the records, oldest first."""
        stored = lake.storage.read_optional(self.key)
        return self.decode(lake, stored.data if stored else b"")

    def append(self, lake: LakeStore, records: Sequence[R]) -> None:
        """Add records. One that is already there, as after a write whose answer was lost, is not added again."""
        if records:
            self.extend(lake, lambda stored: [record for record in records if record not in stored])

    def extend(self, lake: LakeStore, choose: Callable[[list[R]], Sequence[R]]) -> None:
        """Append what `choose` gives for the stored records. It is asked again if another writer came between."""

        def change(data: bytes | None) -> bytes | None:
            added = choose(self.decode(lake, data or b""))
            # An editor may have dropped the last line's end, when someone mended the file.
            lines = data.removesuffix(b"\n") + b"\n" if data else b""
            return lines + msgspec.json.Encoder().encode_lines(added) if added else data

        lake.storage.update(self.key, change)

    def decode(self, lake: LakeStore, data: bytes) -> list[R]:
        """The records in the file's bytes. Raises DamagedLakeError if a line is not one."""
        try:
            return self._decoder.decode_lines(data)
        except msgspec.DecodeError as error:
            url = lake.storage.url_of(self.key)
            raise DamagedLakeError(f"{url} is damaged ({error}); mend that line or restore the file") from error


class JournalCache:
    """Journals for a long-running reader. While the lake is out of reach it keeps what it last read."""

    def __init__(self, lake: LakeStore, interval: float = 2.0) -> None:
        self.lake = lake
        self.error: str | None = None
        """Why the last look at the lake failed."""
        self._interval = interval
        self._known: dict[Journal[Any], tuple[str | None, Sequence[Any]]] = {}
        self._looked = time.monotonic()
        self._looking = threading.Lock()

    def read(self, journal: Journal[R]) -> Sequence[R]:
        """A journal's records: the same object until the journal changes.

        On S3, only the first read fetches them. Later ones look for changes in a thread, at most once in `interval`.
        """
        if journal not in self._known:
            with self._looking:
                self._load(journal)
        elif not self.lake.storage.is_remote:
            self.refresh()
        elif (age := time.monotonic() - self._looked) >= self._interval and not self._looking.locked():
            self._looked = time.monotonic()
            looker = threading.Thread(target=self.refresh, daemon=True)
            looker.start()
            if age > STALE_SECONDS and not self.error:
                looker.join(_LONGEST_WAIT_SECONDS)
        return self._known[journal][1]

    def refresh(self) -> None:
        """Look for changes now, as after a write. Looks take turns, so an older answer never replaces a newer one."""
        with self._looking:
            errors = list(filter(None, self.lake.storage.overlap(self._look_at, list(self._known))))
            if errors and not self.error:
                log.warning("showing the records as last read: %s", errors[0])
            self._looked = time.monotonic()
            self.error = errors[0] if errors else None

    def _look_at(self, journal: Journal[Any]) -> str | None:
        """Load a journal again if its ETag has changed. Returns the error, if there was one."""
        try:
            entry = self.lake.storage.stat(journal.key)
            if (entry.etag if entry else None) != self._known[journal][0]:
                self._load(journal)
        except BenchlakeError as error:
            return str(error)
        return None

    def _load(self, journal: Journal[Any]) -> None:
        data, etag = self.lake.storage.read_optional(journal.key) or (b"", None)
        self._known[journal] = etag, journal.decode(self.lake, data)
