"""Publishing a snapshot by swapping its pointer, and deleting the parts that no reader needs any more."""

from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.files import FOLDER, SnapshotFiles, part_of
from benchlake.etl.snapshot.pointer import SNAPSHOT_VERSION, Pointer
from benchlake.models.times import from_microseconds

POINTER_KEY = f"{FOLDER}/current.json"
# Far longer than any reader takes from reading the pointer to reading the last file.
SUPERSEDED_LIFE = timedelta(hours=1)
# A disk keeps the files of one write open together.
_FILES_TOGETHER = 100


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


def has_files(lake: LakeStore, pointer: Pointer) -> bool:
    """True if every file of the pointer's snapshot exists."""
    return Counter(pointer.files) <= Counter(part_of(entry.key) for entry in lake.storage.walk(FOLDER))


def publish(lake: LakeStore, pointer: Pointer, files: SnapshotFiles, replacing: Published) -> None:
    """Write a snapshot's new files and point to it. Raises ConflictError if `replacing` is no longer published."""
    keys = list(files.unwritten)
    for first in range(0, len(keys), _FILES_TOGETHER):
        lake.storage.create_all({key: files.unwritten[key] for key in keys[first : first + _FILES_TOGETHER]})
    if old := replacing.pointer:
        retired = {name: time for name, time in old.retired.items() if time > pointer.created - SUPERSEDED_LIFE}
        retired |= {name: pointer.created for name in old.files if name not in pointer.files}
        pointer = msgspec.structs.replace(pointer, retired=retired)
    lake.storage.write(POINTER_KEY, msgspec.json.encode(pointer), replacing.etag)


def remove_superseded(lake: LakeStore, now: datetime) -> None:
    """Delete the parts that gave way to others so long ago that no reader is still loading them."""
    if (pointer := read_pointer(lake).pointer) is None:
        return
    for entry in lake.storage.walk(FOLDER):
        part = part_of(entry.key)
        # A part that no pointer names yet may be that of a writer that is about to publish.
        last_needed = pointer.retired.get(part, from_microseconds(entry.modified))
        if entry.key.endswith(".parquet") and part not in pointer.files and last_needed < now - SUPERSEDED_LIFE:
            lake.storage.delete(entry.key)
