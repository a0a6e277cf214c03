"""The pointer: a small file that names the parts of the current snapshot, and says what each was made from.

A part is a few tables under one name. It is never changed, so a new snapshot names the parts that still hold.
"""

from datetime import datetime, timedelta
from hashlib import blake2b

import msgspec

from benchlake.etl.lake.layout import RunId
from benchlake.models.history.trunks import TrunkSetting
from benchlake.models.settings import Settings

# Raise it whenever a snapshot's tables or their meaning change: one of another version is built again.
SNAPSHOT_VERSION = 10
ERAS_IN_WINDOW = 3
"""A window decides the changes of its middle era. The others give it runs before and after them."""


class Era(msgspec.Struct, frozen=True):
    """The part with the results and points of the runs of some weeks."""

    name: str
    start: datetime
    digest: str
    """Of its runs' revisions and places. While that stays the same, so does the part."""
    shards: int
    has_parameters: bool


class EraWindow(msgspec.Struct, frozen=True):
    """The part with the analysis of consecutive eras. Window `n` begins with era `n`."""

    name: str
    digest: str
    """Of all that the analysis read."""
    alert_ids: tuple[str, ...]
    handover: str = ""
    """A digest of what it passes on to the next window. The last window has none."""
    releases: tuple[str, ...] = ()
    """The releases that it passes on whole, each with the one before it."""
    last_change: datetime | None = None
    """Where its newest change lies. An alert's later changes go with it, even past its middle era."""


class Pointer(msgspec.Struct, frozen=True):
    version: int
    name: str
    """The part with the small tables that cover the whole lake, such as its runs."""
    created: datetime
    runs: str
    """A digest of the revisions of the runs that it was made from."""
    listing: str
    """The lake's `fingerprint` then, which is quicker to compare."""
    analysis: str
    """A digest of the settings that it was made with."""
    commits: str
    """A digest of the stored commits that it was made from."""
    aliases: dict[str, str]
    trunk: TrunkSetting
    is_whole: bool
    """False if damaged runs were left out."""
    cause_kinds: tuple[str, ...]
    """The names of its tables of evidence."""
    eras: tuple[Era, ...]
    windows: tuple[EraWindow, ...]
    files: dict[str, int]
    """How many files each part has, by its name."""
    retired: dict[str, datetime] = {}
    """When each part was superseded that a reader may still be loading."""

    def complete_from(self, window: int) -> datetime:
        """The time from which a snapshot that begins with this window has every run, change and alert."""
        start = self.eras[window].start
        # It has the changes of the window before it, but not those of the one before that.
        missing = self.windows[window - 2].last_change if window > 1 else None
        return missing + timedelta(microseconds=1) if missing and missing >= start else start

    @property
    def parts(self) -> list[str]:
        return [self.name, *(part.name for part in self.eras), *(part.name for part in self.windows)]


def digest_of(*things: object) -> str:
    """A short text that changes with the `repr` of any of these."""
    return blake2b(repr(things).encode(), digest_size=16).hexdigest()


def revisions_digest(revisions: dict[RunId, str]) -> str:
    """A short text that changes whenever a run is added, rewritten or removed."""
    lines = sorted(f"{job}\0{build}\0{revision}" for (job, build), revision in revisions.items())
    return digest_of("\n".join(lines))


def analysis_digest(settings: Settings) -> str:
    """A short text that changes with any setting that a snapshot depends on."""
    aliases = sorted(settings.aliases.items())
    return digest_of(settings.method, settings.least_alert_percent, settings.alerts, aliases, settings.trunk)
