"""What every storage offers. Keys are relative to its root and use forward slashes."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import BinaryIO, NamedTuple, TypeVar

from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import ConflictError, MissingObjectError, StorageError

T = TypeVar("T")
R = TypeVar("R")

# With the pauses below, a writer that keeps losing to others gives up after about 12 seconds.
CONFLICT_ATTEMPTS = 30
# The pause after a conflict is random, so that two writers fall out of step. Its bound doubles from the first of these
# to the second.
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 1.0


class RefusedError(StorageError):
    """The service works, but does not allow this request."""


class Access(NamedTuple):
    """S3 settings that differ from the standard AWS ones."""

    profile: str | None = None
    endpoint: str | None = None
    region: str | None = None
    anonymous: bool = False


class Entry(NamedTuple):
    """An object as a listing describes it."""

    key: str
    etag: str
    size: int
    modified: int
    """Microseconds since the epoch."""


class Stored(NamedTuple):
    """An object's content, and the ETag of that revision."""

    data: bytes
    etag: str


class Storage(ABC):
    """A folder on disk or a prefix in S3, in which every write is a compare-and-swap."""

    url: str
    """The root, without a final slash."""
    is_remote: bool

    def __eq__(self, other: object) -> bool:
        """Storages of one place are equal, so that a worker's caches outlast the copy that came with a task."""
        return isinstance(other, Storage) and other.url == self.url

    def __hash__(self) -> int:
        return hash(self.url)

    @abstractmethod
    def walk(self, folder: str = "") -> list[Entry]:
        """Every object below a folder, at any depth. A folder that does not exist is empty."""

    @abstractmethod
    def children(self, folder: str = "") -> tuple[list[str], list[Entry]]:
        """The folders and the objects directly in a folder."""

    @abstractmethod
    def stat(self, key: str) -> Entry | None:
        """The object with this key, if there is one."""

    @abstractmethod
    def read(self, key: str, limit: int | None = None) -> Stored:
        """An object's content, or only its first `limit` bytes."""

    @abstractmethod
    def open(self, key: str) -> AbstractContextManager[BinaryIO]:
        """A seekable reader that fetches only what is read."""

    @abstractmethod
    def write(self, key: str, data: bytes, replacing: str | None) -> str:
        """Store an object whole, and return its new ETag.

        Raises ConflictError unless its ETag still is `replacing`. With None, the object must be absent.
        """

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove an object, if it is there."""

    @abstractmethod
    def parent(self) -> "Storage":
        """The storage one folder further up. At the top of a disk or a bucket, it is the same place."""

    def url_of(self, key: str) -> str:
        return f"{self.url}/{key}" if key else self.url

    def has_changed(self, folder: str, since: datetime) -> bool:
        """True if a folder has been replaced, or has gained or lost a direct member. Only a disk can tell."""
        return False

    def read_optional(self, key: str) -> Stored | None:
        """Like `read`, but returns None if there is no such object."""
        try:
            return self.read(key)
        except MissingObjectError:
            return None

    def may_delete(self, folder: str) -> bool:
        """True if this account may delete in a folder. Deleting an object that is not there shows that."""
        try:
            self.delete(f"{folder}/absent")
        except RefusedError:
            return False
        return True

    def create_all(self, files: Mapping[str, bytes]) -> dict[str, str]:
        """Store each of these objects of one folder whole, unless it exists. Returns the ETags of the new ones."""

        def create(key: str) -> str | None:
            with suppress(ConflictError):
                return self.write(key, files[key], None)
            return None

        return {key: etag for key, etag in zip(files, self.overlap(create, files), strict=True) if etag}

    def update(self, key: str, change: Callable[[bytes | None], bytes | None]) -> None:
        """Replace an object with a function of its content, however many other writers do the same.

        `change` gets None for an absent object, returns None to write nothing, and is called again after a conflict.
        """

        def attempt(_: int) -> None:
            data, etag = self.read_optional(key) or (None, None)
            if (changed := change(data)) is not None and changed != data:
                self.write(key, changed, etag)

        retry_conflicts(attempt)

    def overlap(self, request: Callable[[T], R], items: Iterable[T], width: int = 16) -> Iterator[R]:
        """Like `map`, but with `width` requests in flight where each one waits for the network."""
        if not self.is_remote:
            yield from map(request, items)
            return
        with ThreadPoolExecutor(width) as threads:
            yield from Executor(threads, 2 * width).map(request, items)


def retry_conflicts(attempt: Callable[[int], R]) -> R:
    """Repeat a read, merge and conditional write until no other writer gets in between.

    `attempt` is called with its number, from 0. The last attempt's ConflictError is raised.
    """
    for number in range(CONFLICT_ATTEMPTS - 1):
        try:
            return attempt(number)
        except ConflictError:
            time.sleep(random.uniform(0, min(_LONGEST_PAUSE_SECONDS, _FIRST_PAUSE_SECONDS * 2**number)))
    return attempt(CONFLICT_ATTEMPTS - 1)
