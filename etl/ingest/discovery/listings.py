"""What each build's folder held when it was last listed, and when to list it again.

This only saves work. Without it, ingest lists everything and finds in the runs' manifests that nothing is new.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from benchlake.etl.lake.lake import LakeStore

KEY = "listings.json.zz"
# Late files may still come, so a build is listed by every ingest until it has not changed for this long.
UNSETTLED_FOR = timedelta(days=3)
# After that it is *settled*, and is listed once in this time. That is under a week, so that a daily job also comes
# round to every build within one.
ROTATION = timedelta(days=6)


class Listing(msgspec.Struct, array_like=True, frozen=True):
    """What one build's folder held when it was last listed."""

    digest: str
    """Of its files' keys and ETags. Empty if the next ingest must load the build again."""
    changed: datetime
    listed: datetime
    has_run: bool
    """Whether the lake got a run from it."""
    can_settle: bool
    """False if other builds may lie below the folder, so that it has to be looked into every time."""
    passed_over: datetime | None = None
    """When the run started, if it was left out for that."""

    def is_due(self, folder: str, now: datetime) -> bool:
        """True if the folder is unsettled, or its moment in the rotation has come since it was last listed.

        Each build has its own moment, so the number that are due grows with the time since the last ingest.
        """
        if self.listed - self.changed < UNSETTLED_FOR:
            return True
        period = ROTATION.total_seconds()
        moment = zlib.crc32(folder.encode(errors="replace")) % period
        return (now.timestamp() - moment) // period != (self.listed.timestamp() - moment) // period


Listings = dict[str, Listing]
"""By the folder's URL."""


def read_listings(lake: LakeStore) -> Listings:
    """The stored listings. There are none if their file is missing or damaged."""
    stored = lake.storage.read_optional(KEY)
    return _decode(stored.data if stored else None)


def update_listings(lake: LakeStore, change: Callable[[Listings], Listings]) -> None:
    """Replace the stored listings by a function of them."""
    lake.storage.update(KEY, lambda data: zlib.compress(msgspec.json.encode(change(_decode(data))), 1))


def _decode(data: bytes | None) -> Listings:
    with suppress(zlib.error, msgspec.DecodeError):
        return msgspec.json.decode(zlib.decompress(data or b""), type=Listings)
    return {}
