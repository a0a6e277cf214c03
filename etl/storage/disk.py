"""Storage in a folder. Writes are compare-and-swap through `flock` and rename."""

import errno
import fcntl
import os
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from benchlake.etl.storage.base import Entry, Storage, Stored
from benchlake.models.errors import ConflictError, MissingObjectError, StorageError

# A write goes to this file, which is then renamed. Each folder has one, used under the folder's lock, so the next write
# clears what a killed writer left. Parquet readers skip names that begin with a dot.
PENDING_NAME = ".pending"
# The same for `create_all`, which has many files pending. The next such call clears it.
PENDING_FOLDER = ".pending-files"
_MISSING_ERRNOS = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EISDIR)


class DiskStorage(Storage):
    """A folder on disk. A file's ETag is made of its time, size and inode."""

    is_remote = False

    def __init__(self, root: Path) -> None:
        self.root = root
        self.url = str(root).rstrip("/")

    def walk(self, folder: str = "") -> list[Entry]:
        found: list[Entry] = []
        # Links to folders are followed, but never back into a folder on the way there.
        waiting: list[tuple[str, tuple[str, ...]]] = [(folder, (os.path.realpath(self.root / folder),))]
        while waiting:
            current, ancestors = waiting.pop()
            folders, entries = self._scan(current)
            found += entries
            for key, item in folders:
                place = os.path.realpath(item) if item.is_symlink() else f"{ancestors[-1]}/{item.name}"
                if place not in ancestors:
                    waiting.append((key, (*ancestors, place)))
        return sorted(found)

    def children(self, folder: str = "") -> tuple[list[str], list[Entry]]:
        folders, entries = self._scan(folder)
        return sorted(key for key, _ in folders), sorted(entries)

    def has_changed(self, folder: str, since: datetime) -> bool:
        try:
            # `rsync` and `tar` put the time of modification back, but cannot set this one.
            return os.stat(self.url_of(folder)).st_ctime >= since.timestamp()  # noqa: PTH116 - a third of Path's cost
        except OSError:
            return True

    def stat(self, key: str) -> Entry | None:
        with suppress(MissingObjectError), self._errors("read", key):
            status = (self.root / key).stat()
            return _entry(key, status) if stat.S_ISREG(status.st_mode) else None
        return None

    def read(self, key: str, limit: int | None = None) -> Stored:
        with self.open(key) as file:
            status = os.fstat(file.fileno())
            return Stored(file.read(-1 if limit is None else min(status.st_size, limit)), _etag(status))

    @contextmanager
    def open(self, key: str) -> Iterator[BinaryIO]:
        with self._errors("read", key), open(self.url_of(key), "rb") as file:  # noqa: PTH123 - a tenth of Path's cost
            yield file

    def write(self, key: str, data: bytes, replacing: str | None) -> str:
        path = self.root / key
        pending = path.with_name(PENDING_NAME)
        with self._errors("write", key), _locked(path.parent) as folder:
            current = self.stat(key)
            if (current.etag if current else None) != replacing:
                raise ConflictError(f"{path}: another writer keeps replacing it; try again")
            try:
                with pending.open("wb") as file:
                    file.write(data)
                    file.flush()
                    # Inodes are reused and the clock ticks coarsely, so an earlier ETag could otherwise come back.
                    stamp = max(time.time_ns(), (current.modified + 1) * 1000 if current else 0)
                    os.utime(file.fileno(), ns=(stamp, stamp))
                    os.fsync(file.fileno())
                pending.replace(path)
            finally:
                pending.unlink(missing_ok=True)
            os.fsync(folder)  # makes the rename survive a power cut
            return _etag(path.stat())

    def create_all(self, files: Mapping[str, bytes]) -> dict[str, str]:
        """As safe as a `write` of each, but the disk is waited for about once, and not twice for every file."""
        if not files:
            return {}
        folder_key = next(iter(files)).rpartition("/")[0]
        pending = self.root / folder_key / PENDING_FOLDER
        with self._errors("write", folder_key), _locked(pending.parent) as folder:
            new = [key for key in files if not os.path.lexists(self.url_of(key))]
            shutil.rmtree(pending, ignore_errors=True)
            pending.mkdir()
            try:
                etags = _write_durably({f"{pending}/{number}": files[key] for number, key in enumerate(new)})
                for number, key in enumerate(new):
                    os.replace(f"{pending}/{number}", self.url_of(key))  # noqa: PTH105 - a fraction of Path's cost
            finally:
                shutil.rmtree(pending, ignore_errors=True)
            os.fsync(folder)
        return dict(zip(new, etags, strict=True))

    def delete(self, key: str) -> None:
        with suppress(MissingObjectError), self._errors("delete", key):
            (self.root / key).unlink()

    def parent(self) -> Storage:
        return DiskStorage(self.root.parent)

    def _scan(self, folder: str) -> tuple[list[tuple[str, os.DirEntry[str]]], list[Entry]]:
        """The folders and the files directly in a folder.

        A lab has nearly as many folders as files, so a folder costs no `stat` and no context manager here.
        """
        prefix = f"{folder}/" if folder else ""
        folders = []
        entries = []
        try:
            items = list(os.scandir(self.url_of(folder) or "/"))
        except OSError as error:
            self._raise_unless_missing(error, folder)
            items = []
        for item in items:
            try:
                if item.is_dir():
                    if item.name != PENDING_FOLDER:
                        folders.append((prefix + item.name, item))
                elif item.is_file() and item.name != PENDING_NAME:
                    entries.append(_entry(prefix + item.name, item.stat()))
            except OSError as error:
                self._raise_unless_missing(error, folder)
        return folders, entries

    def _raise_unless_missing(self, error: OSError, folder: str) -> None:
        """Raise StorageError, unless the error is of a broken link or of something that has just been removed."""
        # Raising it again would make a cycle, which keeps all that the callers hold until the collector runs.
        if error.errno not in _MISSING_ERRNOS:
            with self._errors("list", folder):
                raise error

    @contextmanager
    def _errors(self, action: str, key: str) -> Iterator[None]:
        """Turn an OSError into a StorageError that names the action and the file."""
        try:
            yield
        except OSError as error:
            kind = MissingObjectError if error.errno in _MISSING_ERRNOS and action != "write" else StorageError
            raise kind(f"cannot {action} {self.url_of(key)}: {error.strerror or error}") from error


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    """Create a folder, lock it, and yield its descriptor. The kernel frees the lock if its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def _write_durably(files: Mapping[str, bytes]) -> list[str]:
    """Write new files by their paths, wait until the disk has them all, and return their ETags."""
    with ExitStack() as stack:
        descriptors = []
        for path, data in files.items():
            file = stack.enter_context(open(path, "wb"))  # noqa: PTH123
            file.write(data)
            file.flush()
            descriptors.append(file.fileno())
            stamp = time.time_ns()
            os.utime(file.fileno(), ns=(stamp, stamp))
            if hasattr(os, "posix_fadvise"):  # this starts the writing, so that the first `fsync` waits for them all
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        for descriptor in descriptors:
            os.fsync(descriptor)
        return [_etag(os.fstat(descriptor)) for descriptor in descriptors]


def _etag(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns:x}-{status.st_size:x}-{status.st_ino:x}"


def _entry(key: str, status: os.stat_result) -> Entry:
    return Entry(key, _etag(status), status.st_size, status.st_mtime_ns // 1000)
