"""Snapshots in the lake: a few files each, published by swapping one small pointer."""

import io
import logging
import secrets
import threading
import time
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import NamedTuple

import msgspec
import polars as pl

from etl.lake.lake import Lake
from etl.lake.parquet import decoding
from etl.snapshot.build import build_snapshot
from etl.snapshot.facts import read_facts
from etl.snapshot.tables import STORED_TABLES, Snapshot
from models.errors import BenchlakeError, DamagedLakeError, MissingObjectError
from models.settings import Settings

# Raise it whenever a snapshot's tables or their meaning change: one of another version is built again.
SNAPSHOT_VERSION = 4
FOLDER = "snapshot"
POINTER_KEY = f"{FOLDER}/current.json"
SUPERSEDED_LIFE = timedelta(hours=1)

log = logging.getLogger(__name__)


class Pointer(msgspec.Struct, frozen=True):
    version: int
    name: str
    created: datetime
    inputs: str
    """A digest of the runs' revisions and the settings that it was made from."""
    aliases: dict[str, str] = {}


class Published(NamedTuple):
    pointer: Pointer | None
    """None if there is none that this version can use."""
    etag: str | None


def read_pointer(lake: Lake) -> Published:
    if (stored := lake.storage.read_optional(POINTER_KEY)) is None:
        return Published(None, None)
    try:
        pointer = msgspec.json.decode(stored.data, type=Pointer)
    except msgspec.DecodeError:
        return Published(None, stored.etag)
    return Published(pointer if pointer.version == SNAPSHOT_VERSION else None, stored.etag)


def read_snapshot(lake: Lake, pointer: Pointer | None) -> Snapshot | None:
    """The snapshot that a pointer names, unless it is lost or damaged."""
    if pointer is None:
        return None

    def read(table: str) -> pl.DataFrame:
        key = _key(pointer.name, table)
        with decoding(lake.storage.url_of(key)):
            return pl.read_parquet(lake.storage.read(key).data).rechunk()

    try:
        tables = dict(zip(STORED_TABLES, lake.storage.overlap(read, STORED_TABLES), strict=True))
    except (MissingObjectError, DamagedLakeError) as error:
        log.warning("the snapshot is being built again: %s", error)
        return None
    return Snapshot(**tables, created=pointer.created)


def has_files(lake: Lake, pointer: Pointer) -> bool:
    keys = {entry.key for entry in lake.storage.walk(FOLDER)}
    return all(_key(pointer.name, table) in keys for table in STORED_TABLES)


def load_snapshot(lake: Lake, settings: Settings | None = None) -> Snapshot:
    """The published snapshot. Without one it is derived here, since a reader may not be able to write."""
    if snapshot := read_snapshot(lake, read_pointer(lake).pointer):
        return snapshot
    facts, damaged = read_facts(lake, list(lake.revisions()))
    if damaged:
        raise DamagedLakeError(damaged[0])
    return build_snapshot(lake, [facts], settings or Settings()).snapshot


def publish(lake: Lake, snapshot: Snapshot, inputs: str, aliases: dict[str, str], replacing: str | None) -> None:
    now = datetime.now(UTC)
    pointer = Pointer(SNAPSHOT_VERSION, f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}", now, inputs, aliases)
    for table, frame in snapshot.stored_tables().items():
        frame.write_parquet(file := io.BytesIO(), compression_level=1, statistics=False, row_group_size=2**20)
        lake.storage.write(_key(pointer.name, table), file.getvalue(), None)
    lake.storage.write(POINTER_KEY, msgspec.json.encode(pointer), replacing)


def remove_superseded(lake: Lake, now: datetime) -> None:
    """Delete snapshots that gave way to another so long ago that no reader is still loading them."""
    pointer = read_pointer(lake).pointer
    files = [entry for entry in lake.storage.walk(FOLDER) if entry.key != POINTER_KEY]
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


class SnapshotFollower:
    """The newest snapshot, for a long-running reader. While the lake is out of reach it keeps the last one."""

    def __init__(self, lake: Lake, settings: Settings | None = None, interval: float = 2.0) -> None:
        self.lake = lake
        self.error: str | None = None
        """Why the last look at the lake failed."""
        self._settings, self._interval = settings, interval
        self._snapshot: Snapshot | None = None
        self._etag: str | None = None
        self._next_look = 0.0
        self._looking = threading.Lock()

    def current(self) -> Snapshot:
        """Only the first call waits for the lake; later ones look for a new snapshot in the background."""
        if self._snapshot is None:
            with self._looking:
                return self._snapshot or self._look()
        if time.monotonic() >= self._next_look and self._looking.acquire(blocking=False):
            looker = threading.Thread(target=self._look_and_release, daemon=True)
            looker.start()
            # A lake that answers quickly is waited for, so that the first view after a quiet night is not stale.
            looker.join(0 if self.error else 1.0)
        return self._snapshot

    def _look(self) -> Snapshot:
        etag = read_pointer(self.lake).etag
        if self._snapshot is None or etag != self._etag:
            self.lake.exists()
            self._snapshot, self._etag = load_snapshot(self.lake, self._settings), etag
        self._next_look, self.error = time.monotonic() + self._interval, None
        return self._snapshot

    def _look_and_release(self) -> None:
        try:
            self._look()
        except BenchlakeError as error:
            self._next_look, self.error = time.monotonic() + self._interval, str(error)
        finally:
            self._looking.release()
