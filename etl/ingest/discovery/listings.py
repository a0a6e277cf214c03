"""What each build's folder held when it was last listed, and when to list it again.

This only saves work. Without it, ingest lists everything and finds in the runs' manifests that nothing is new.
"""

import zlib
from collections.abc import Callable, Iterable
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
# Beside a source's new and active builds, an ingest lists about this many of its files again. So its time does not
# grow with the history.
FILES_PER_INGEST = 10_000
# Looking into a build costs as much as listing about this many more files.
FILES_PER_BUILD = 5


class Listing(msgspec.Struct, array_like=True, frozen=True, gc=False):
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
    files: int | None = None
    """How many it held, logs included."""
    active: datetime | None = None
    """When its last result started, or if the folder has changed since it was first loaded, when that was seen."""

    @property
    def is_active(self) -> bool:
        """True if more files are likely to come, so that every ingest lists the build however large its source is."""
        return not self.digest or (self.active is not None and self.listed - self.active < UNSETTLED_FOR)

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


def next_in_turn(listings: Listings, folders: Iterable[str]) -> set[str]:
    """As many of the folders as one ingest lists again, beginning with those that have waited longest.

    One that has not been listed since it changed goes before them, as it may have been half copied.
    """

    def turn(folder: str) -> tuple[bool, datetime]:
        listing = listings[folder]
        return listing.listed > listing.changed, listing.listed

    chosen = set()
    files = 0
    for folder in sorted(folders, key=turn):
        if files >= FILES_PER_INGEST:
            break
        chosen.add(folder)
        if (count := listings[folder].files) is not None:
            files += count + FILES_PER_BUILD
    return chosen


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
