"""Storage under an S3 prefix: obstore moves the bytes, boto3 finds the settings."""

import io
import mimetypes
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, InvalidPathError, PermissionDeniedError, PreconditionError
from obstore.store import S3Store

from etl.storage import s3_odd_keys
from etl.storage.base import Access, Entry, RefusedError, Storage, Stored
from etl.storage.s3_client import boto3_client, connect
from models.errors import ConflictError, MissingObjectError, StorageError

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta, PutMode

# A Parquet footer is read from the end, and nearly always fits in this.
TAIL_BYTES = 64 * 1024
_WRITE_ID = "benchlake-write"
_NO_SUCH_RANGE = re.compile("NotPartial|InvalidRange")
_S3_ERROR = re.compile(r"<Code>(.*?)</Code>(?:.*?<Message>(.*?)</Message>)?", re.DOTALL)


class S3Storage(Storage):
    is_remote = True

    def __init__(self, bucket: str, prefix: str, access: Access) -> None:
        self.url = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket, self._access = bucket, access
        self._prefix = f"{prefix}/" if prefix else ""
        connect(bucket, access)

    @property
    def _store(self) -> S3Store:
        """Looked up each time, so that a storage can be pickled without its credentials."""
        return connect(self._bucket, self._access)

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
            return self._entry(obstore.head(self._store, self._prefix + key))
        return None

    def read(self, key: str, limit: int | None = None) -> Stored:
        with self._errors("read", key):
            if key and s3_odd_keys.is_odd(key):
                return s3_odd_keys.read(boto3_client(self._access), self._bucket, self._prefix + key, limit)
            response = obstore.get(self._store, self._prefix + key)
            if limit is not None and response.meta["size"] > limit:
                response = obstore.get(self._store, self._prefix + key, options={"range": (0, max(1, limit))})
            return Stored(response.bytes().to_bytes()[:limit], response.meta["e_tag"] or "")

    @contextmanager
    def open(self, key: str) -> Iterator[BinaryIO]:
        with self._errors("read", key), _RangeReader(self._store, self._prefix + key) as file:
            yield file  # type: ignore[misc]

    def write(self, key: str, data: bytes, replacing: str | None) -> str:
        mode: PutMode = "create" if replacing is None else {"e_tag": replacing}
        path, mark = self._prefix + key, {_WRITE_ID: secrets.token_hex(8)}
        if media_type := mimetypes.guess_type(key)[0]:  # without it, a browser saves a page and shows nothing
            mark["Content-Type"] = media_type
        with self._errors("write", key):
            try:
                return (
                    obstore.put(self._store, path, data, mode=mode, attributes=mark, use_multipart=False)["e_tag"] or ""
                )
            except (AlreadyExistsError, PreconditionError):
                # A write whose answer was lost is sent again, and then conflicts with itself.
                with suppress(FileNotFoundError):
                    current = obstore.get(self._store, path, options={"head": True})
                    if current.attributes.get(_WRITE_ID) == mark[_WRITE_ID]:
                        return current.meta["e_tag"] or ""
                raise

    def delete(self, key: str) -> None:
        with self._errors("delete", key):
            obstore.delete(self._store, self._prefix + key)

    def _list_odd_keys(self, folder: str, *, whole: bool) -> tuple[list[str], list[Entry]]:
        return s3_odd_keys.list_folder(boto3_client(self._access), self._bucket, self._prefix, folder, whole=whole)

    def _entries(self, folder: str, items: "Sequence[ObjectMeta]") -> list[Entry]:
        """Consoles mark a folder with an empty object `name/`, which obstore lists without its slash."""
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
        try:
            yield
        except (AlreadyExistsError, PreconditionError) as error:
            raise ConflictError(f"{self.url_of(key)}: another writer keeps replacing it; try again") from error
        except (PermissionDeniedError, PermissionError) as error:
            raise RefusedError(f"cannot {action} {self.url_of(key)}: {_cause(error)}") from error
        except (BaseError, OSError, ValueError) as error:
            is_missing = isinstance(error, FileNotFoundError) and action == "read" and "NoSuchBucket" not in str(error)
            kind = MissingObjectError if is_missing else StorageError
            raise kind(f"cannot {action} {self.url_of(key)}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if "redirect without LOCATION" in str(error):  # unlike boto3, obstore does not follow S3 to another region
        return "the bucket is in another region; name it in AWS_REGION, or for a source in --source-region"
    if answer := _S3_ERROR.search(str(error)):
        return ": ".join(filter(None, answer.groups()))
    return str(error).partition("\n")[0]


class _RangeReader(io.RawIOBase):
    """Reads one revision of an object, even if it is replaced meanwhile: then it fails."""

    def __init__(self, store: S3Store, path: str) -> None:
        self._store, self._path, self._position = store, path, 0
        try:
            response = obstore.get(store, path, options={"range": {"suffix": TAIL_BYTES}})
        except BaseError as error:
            if not _NO_SUCH_RANGE.search(str(error)):
                raise
            response = obstore.get(store, path)  # an empty object has no tail
        self._size, self._etag = response.meta["size"], response.meta["e_tag"]
        self._tail = response.bytes().to_bytes()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._position = self._size if size < 0 else min(self._size, start + size)
        tail_start = self._size - len(self._tail)
        if start >= tail_start or start >= end:
            return self._tail[start - tail_start : end - tail_start]
        options: GetOptions = {"range": (start, end), "if_match": self._etag}
        return obstore.get(self._store, self._path, options=options).bytes().to_bytes()
