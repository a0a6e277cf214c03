"""Storage under an S3 prefix: obstore lists and reads, botocore writes, and boto3 finds the settings."""

import base64
import hashlib
import io
import mimetypes
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import TYPE_CHECKING, BinaryIO

import obstore
from obstore.exceptions import BaseError, InvalidPathError, PermissionDeniedError, PreconditionError
from obstore.store import S3Store

from benchlake.etl.storage import s3_odd_keys
from benchlake.etl.storage.base import Access, Entry, RefusedError, Storage, Stored
from benchlake.etl.storage.s3_client import boto3_client, connect, sender
from benchlake.etl.storage.s3_sender import AnswerError
from benchlake.models.errors import ConflictError, MissingObjectError, StorageError

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta

# A Parquet file is read from its end. This much takes less time than a second request, and is all of many files.
TAIL_BYTES = 256 * 1024
# S3 allows 2 kB of metadata, and this many ids take under half of that.
REMEMBERED_WRITES = 50
_WRITE_IDS = "benchlake-write"
_NO_SUCH_RANGE = re.compile("NotPartial|InvalidRange")
_S3_ERROR = re.compile(r"<Code>(.*?)</Code>(?:.*?<Message>(.*?)</Message>)?", re.DOTALL)


class S3Storage(Storage):
    """A prefix in a bucket. It can be pickled, as it holds neither clients nor credentials."""

    is_remote = True

    def __init__(self, bucket: str, prefix: str, access: Access) -> None:
        self.url = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket = bucket
        self._access = access
        self._prefix = f"{prefix}/" if prefix else ""
        connect(bucket, access)  # wrong settings fail here, before any work begins

    @property
    def _store(self) -> S3Store:
        """The client that lists and reads. It is looked up each time, so that it is not pickled with the storage."""
        return connect(self._bucket, self._access)

    def parent(self) -> Storage:
        return S3Storage(self._bucket, self._prefix.rstrip("/").rpartition("/")[0], self._access)

    def walk(self, folder: str = "") -> list[Entry]:
        with self._errors("list", folder):
            try:
                return self._entries(folder, obstore.list(self._store, self._prefix + folder).collect())
            except InvalidPathError:
                return self._list_odd_keys(folder, whole=True)[1]

    def children(self, folder: str = "") -> tuple[list[str], list[Entry]]:
        with self._errors("list", folder):
            try:
                found = obstore.list_with_delimiter(self._store, self._prefix + folder)
            except InvalidPathError:
                return self._list_odd_keys(folder, whole=False)
        folders = [path.removeprefix(self._prefix) for path in found["common_prefixes"]]
        return folders, self._entries(folder, found["objects"])

    def stat(self, key: str) -> Entry | None:
        with suppress(MissingObjectError), self._errors("read", key):
            return self._entry(_require_object(obstore.head(self._store, self._prefix + key)))
        return None

    def read(self, key: str, limit: int | None = None) -> Stored:
        with self._errors("read", key):
            if key and s3_odd_keys.is_odd(key):
                return s3_odd_keys.read(boto3_client(self._access), self._bucket, self._prefix + key, limit)
            response = obstore.get(self._store, self._prefix + key)
            size = _require_object(response.meta)["size"]
            if limit is not None and size > limit:
                response = obstore.get(self._store, self._prefix + key, options={"range": (0, max(1, limit))})
            return Stored(response.bytes().to_bytes()[:limit], response.meta["e_tag"] or "")

    @contextmanager
    def open(self, key: str) -> Iterator[BinaryIO]:
        with self._errors("read", key), _RangeReader(self._store, self._prefix + key) as file:
            yield file.in_memory() or file  # type: ignore[misc]

    def write(self, key: str, data: bytes, replacing: str | None) -> str:
        """Store an object if its ETag still is `replacing`, and return the new ETag.

        A write that is sent again may conflict with itself. To tell that from a real conflict, each object's metadata
        lists the ids of the last writes to its key.
        """
        write_id = secrets.token_hex(8)
        digest = hashlib.md5(data, usedforsecurity=False)
        with self._errors("write", key):
            write_ids = [write_id, *([] if replacing is None else self._last_writes(key)[0])]
            headers = {
                # Object Lock demands a checksum, and this is the one that every S3 server knows.
                "Content-MD5": base64.b64encode(digest.digest()).decode(),
                # Without it, a browser saves a page and shows nothing.
                "Content-Type": mimetypes.guess_type(key)[0] or "application/octet-stream",
                f"x-amz-meta-{_WRITE_IDS}": " ".join(write_ids[:REMEMBERED_WRITES]),
                **({"If-None-Match": "*"} if replacing is None else {"If-Match": replacing}),
            }
            try:
                return self._send("PUT", key, headers, data)
            except (AnswerError, ConnectionError) as error:
                if _is_conflict(error):
                    # If this look fails, the caller must not hear of a conflict: it would make its change again.
                    if etag := self._etag_if_written(key, write_id, digest.hexdigest()):
                        return etag
                    raise self._conflict(key) from error
                with suppress(BaseError, OSError):  # the write's own error says more
                    if etag := self._etag_if_written(key, write_id, digest.hexdigest()):
                        return etag
                raise

    def delete(self, key: str) -> None:
        with self._errors("delete", key):
            try:
                self._send("DELETE", key, {})
            except AnswerError as error:
                if not _is_missing_key(error):
                    raise

    def _send(self, method: str, key: str, headers: dict[str, str], body: bytes = b"") -> str:
        if s3_odd_keys.is_odd(self._prefix + key):
            raise ValueError("a part of the key is empty, `.` or `..`, or has a control character; rename it")
        return sender(self._bucket, self._access).send(method, self._prefix + key, headers, body)

    def _last_writes(self, key: str) -> tuple[list[str], str]:
        """The ids of the last writes to a key, newest first, and its ETag."""
        try:
            current = obstore.get(self._store, self._prefix + key, options={"head": True})
        except FileNotFoundError:
            return [], ""
        return current.attributes.get(_WRITE_IDS, "").split(), current.meta["e_tag"] or ""

    def _etag_if_written(self, key: str, write_id: str, md5: str) -> str | None:
        """The ETag of a write that seemed to fail, if it took effect after all."""
        write_ids, etag = self._last_writes(key)
        if write_id not in write_ids:
            return None
        # If another write has followed, the current ETag would let the caller replace what it has not read.
        return etag if write_ids[0] == write_id else f'"{md5}"'

    def _conflict(self, key: str) -> ConflictError:
        return ConflictError(f"{self.url_of(key)}: another writer keeps replacing it; try again")

    def _list_odd_keys(self, folder: str, *, whole: bool) -> tuple[list[str], list[Entry]]:
        return s3_odd_keys.list_folder(boto3_client(self._access), self._bucket, self._prefix, folder, whole=whole)

    def _entries(self, folder: str, items: "Sequence[ObjectMeta]") -> list[Entry]:
        """The objects of a listing, without folder markers.

        Consoles mark a folder with an empty object `name/`, which obstore lists without its slash.
        """
        paths = [item["path"] for item in items]
        own = (self._prefix + folder).rstrip("/")
        return [
            self._entry(item)
            for item, following in zip(items, [*paths[1:], ""], strict=False)
            if item["size"] or not (item["path"] == own or following.startswith(f"{item['path']}/"))
        ]

    def _entry(self, item: "ObjectMeta") -> Entry:
        modified = round(item["last_modified"].timestamp() * 1e6)
        return Entry(item["path"].removeprefix(self._prefix), item["e_tag"] or "", item["size"], modified)

    @contextmanager
    def _errors(self, action: str, key: str) -> Iterator[None]:
        """Turn the clients' errors into ours, naming the action and the object."""
        try:
            yield
        except PreconditionError as error:
            raise self._conflict(key) from error
        except (BaseError, OSError, ValueError) as error:
            kind = StorageError
            if isinstance(error, PermissionDeniedError | PermissionError) or _status(error) == HTTPStatus.FORBIDDEN:
                kind = RefusedError
            elif action == "read" and _is_missing_key(error):
                kind = MissingObjectError
            raise kind(f"cannot {action} {self.url_of(key)}: {_cause(error)}") from error


def _require_object(meta: "ObjectMeta") -> "ObjectMeta":
    """Return the metadata, or raise FileNotFoundError if it is a folder's.

    SeaweedFS answers for a folder as if it were an empty object with an empty ETag.
    """
    if meta["e_tag"] == '""' and not meta["size"]:
        raise FileNotFoundError("it is a folder")
    return meta


def _status(error: Exception) -> int | None:
    return error.status if isinstance(error, AnswerError) else None


def _is_missing_key(error: Exception) -> bool:
    is_missing = isinstance(error, FileNotFoundError) or _status(error) == HTTPStatus.NOT_FOUND
    return is_missing and "NoSuchBucket" not in str(error)


def _is_conflict(error: Exception) -> bool:
    """True if a write's condition did not hold. S3 answers 404 to `If-Match` on a key that has been deleted."""
    return _status(error) in (HTTPStatus.CONFLICT, HTTPStatus.PRECONDITION_FAILED) or "<Code>NoSuchKey<" in str(error)


def _cause(error: Exception) -> str:
    """One line that says why a request failed."""
    # Only a whole boto3 client follows S3 to another region.
    if "redirect without LOCATION" in str(error) or _status(error) == HTTPStatus.MOVED_PERMANENTLY:
        return "the bucket is in another region; name it in AWS_REGION, or for a source in --source-region"
    if answer := _S3_ERROR.search(str(error)):
        return ": ".join(filter(None, answer.groups()))
    return str(error).partition("\n")[0]


class _RangeReader(io.RawIOBase):
    """A seekable reader of one revision of an object. It fails if the object is replaced meanwhile."""

    def __init__(self, store: S3Store, path: str) -> None:
        self._store = store
        self._path = path
        self._position = 0
        try:
            response = obstore.get(store, path, options={"range": {"suffix": TAIL_BYTES}})
        except BaseError as error:
            if not _NO_SUCH_RANGE.search(str(error)):
                raise
            response = obstore.get(store, path)  # an empty object has no tail
        self._size = _require_object(response.meta)["size"]
        self._etag = response.meta["e_tag"]
        self._tail = response.bytes().to_bytes()

    def in_memory(self) -> io.BytesIO | None:
        """The whole object, if the first request has fetched it."""
        return io.BytesIO(self._tail) if len(self._tail) == self._size else None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._size if size < 0 else min(self._size, start + size)
        self._position = end
        tail_start = self._size - len(self._tail)
        if start >= tail_start or start >= end:
            return self._tail[start - tail_start : end - tail_start]
        options: GetOptions = {"range": (start, end), "if_match": self._etag}
        return obstore.get(self._store, self._path, options=options).bytes().to_bytes()
