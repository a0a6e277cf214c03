"""Snapshots in the lake: a few files each, published by swapping one small pointer."""

import io
import logging
import secrets
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from itertools import groupby
from typing import NamedTuple

import msgspec
import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.parquet import decoding
from benchlake.etl.snapshot.tables import Snapshot, table_names
from benchlake.models.errors import DamagedLakeError, MissingObjectError
from benchlake.models.history.trunks import TrunkSetting
from benchlake.models.settings import Settings

# Raise it whenever a snapshot's tables or their meaning change: one of another version is built again.
SNAPSHOT_VERSION = 9
FOLDER = "snapshot"
POINTER_KEY = f"{FOLDER}/current.json"
# Far longer than any reader takes from reading the pointer to reading the last file.
SUPERSEDED_LIFE = timedelta(hours=1)

log = logging.getLogger(__name__)


class Pointer(msgspec.Struct, frozen=True):
    """Names the current snapshot, and says what it was made from."""

    version: int
    name: str
    created: datetime
    runs: str
    """A digest of the revisions of the runs that it was made from."""
    analysis: str
    """A digest of the settings that it was made with."""
    commits: str = ""
    """A digest of the stored commits that it was made from."""
    aliases: dict[str, str] = {}
    trunk: TrunkSetting = ""
    is_whole: bool = True
    """False if damaged runs were left out."""
    cause_kinds: tuple[str, ...] = ()
    """The names of its tables of evidence."""


class Published(NamedTuple):
    pointer: Pointer | None
    """None if there is none that this version can use."""
    etag: str | None


def read_pointer(lake: LakeStore) -> Published:
    """The current pointer, with the ETag that a writer needs to replace it."""
    if (stored := lake.storage.read_optional(POINTER_KEY)) is None:
        return Published(None, None)
    try:
        pointer = msgspec.json.decode(stored.data, type=Pointer)
    except msgspec.DecodeError:
        return Published(None, stored.etag)
    return Published(pointer if pointer.version == SNAPSHOT_VERSION else None, stored.etag)


def read_snapshot(lake: LakeStore, pointer: Pointer | None) -> Snapshot | None:
    """The snapshot that a pointer names, unless it is lost or damaged."""
    if pointer is None:
        return None

    def read(table: str) -> pl.DataFrame:
        key = _key(pointer.name, table)
        with decoding(lake.storage.url_of(key)):
            return pl.read_parquet(lake.storage.read(key).data).rechunk()

    names = table_names(pointer.cause_kinds)
    try:
        tables = dict(zip(names, lake.storage.overlap(read, names), strict=True))
    except (MissingObjectError, DamagedLakeError) as error:
        log.warning("the snapshot is being built again: %s", error)
        return None
    return Snapshot.from_stored_tables(tables, pointer.created)


def has_files(lake: LakeStore, pointer: Pointer) -> bool:
    """True if every file of the pointer's snapshot exists."""
    keys = {entry.key for entry in lake.storage.walk(FOLDER)}
    return all(_key(pointer.name, table) in keys for table in table_names(pointer.cause_kinds))


def publish(
    lake: LakeStore,
    snapshot: Snapshot,
    runs: str,
    settings: Settings,
    replacing: str | None,
    *,
    is_whole: bool = True,
    commits: str = "",
) -> None:
    """Write a snapshot and point to it. Raises ConflictError unless the pointer still has the ETag `replacing`."""
    now = datetime.now(UTC)
    name = f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}"
    pointer = Pointer(
        version=SNAPSHOT_VERSION,
        name=name,
        created=now,
        runs=runs,
        analysis=analysis_digest(settings),
        commits=commits,
        aliases=settings.aliases,
        trunk=settings.trunk,
        is_whole=is_whole,
        cause_kinds=tuple(snapshot.evidence),
    )
    for table, frame in snapshot.stored_tables().items():
        frame.write_parquet(file := io.BytesIO(), compression_level=1, statistics=False, row_group_size=2**20)
        lake.storage.write(_key(pointer.name, table), file.getvalue(), None)
    lake.storage.write(POINTER_KEY, msgspec.json.encode(pointer), replacing)


def revisions_digest(revisions: dict[RunId, str]) -> str:
    """A short text that changes whenever a run is added, rewritten or removed."""
    return blake2b(repr(sorted(revisions.items())).encode(), digest_size=16).hexdigest()


def analysis_digest(settings: Settings) -> str:
    """A short text that changes with any setting that a snapshot depends on."""
    aliases = sorted(settings.aliases.items())
    analysis = (settings.method, settings.least_alert_percent, settings.alerts, aliases, settings.trunk)
    return blake2b(repr(analysis).encode(), digest_size=16).hexdigest()


def remove_superseded(lake: LakeStore, now: datetime) -> None:
    """Delete snapshots that gave way to another so long ago that no reader is still loading them."""
    pointer = read_pointer(lake).pointer
    files = [entry for entry in lake.storage.walk(FOLDER) if entry.key.endswith(".parquet")]
    snapshots = {name: list(own) for name, own in groupby(sorted(files), lambda entry: entry.key.partition("_")[0])}
    deadline = (now - SUPERSEDED_LIFE).timestamp() * 1e6
    old = [name for name, own in snapshots.items() if all(entry.modified < deadline for entry in own)]
    if pointer is None or pointer.created > now - SUPERSEDED_LIFE:
        old = old[:-1]  # the newest of them may have been current until a moment ago
    for name in old:
        if pointer is None or name != f"{FOLDER}/{pointer.name}":
            for entry in snapshots[name]:
                lake.storage.delete(entry.key)


def _key(name: str, table: str) -> str:
    return f"{FOLDER}/{name}_{table}.parquet"
