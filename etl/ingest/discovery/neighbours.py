"""The files around a result file, for a reader that needs them, as asv's does."""

from functools import lru_cache
from typing import NamedTuple

from benchlake.etl.formats.decoding import MAX_FILE_BYTES, decode_json, decompress
from benchlake.etl.storage import Storage
from benchlake.models.errors import MissingObjectError, UnreadableFileError


class Neighbours(NamedTuple):
    """The `Folder` of the file with this key. Its methods may raise StorageError."""

    storage: Storage
    key: str
    ingest: str | None = None
    """Names one ingest, within which each answer is fetched only once in a process."""

    def names(self, prefix: str) -> list[str]:
        names = self._cache().names(self.storage, self.key.rpartition("/")[0])
        return [name for name in names if name.startswith(prefix)]

    def document(self, path: str) -> object:
        storage = self.storage
        parts = self.key.split("/")[:-1]
        for part in path.split("/"):
            if part != "..":
                parts.append(part)
            elif parts:
                parts.pop()
            else:
                storage = storage.parent()
        return self._cache().document(storage, "/".join(parts))

    def _cache(self) -> "_Answers":
        return _answers_of(self.ingest) if self.ingest else _Answers()


class _Answers:
    """The latest listing and the latest document, by their URL. Files are read folder by folder, so one will do."""

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}
        self._documents: dict[str, object] = {}

    def names(self, storage: Storage, folder: str) -> list[str]:
        url = storage.url_of(folder)
        if (names := self._names.get(url)) is None:
            names = [entry.key.rpartition("/")[2] for entry in storage.children(folder)[1]]
            self._names = {url: names}
        return names

    def document(self, storage: Storage, key: str) -> object:
        url = storage.url_of(key)
        documents = self._documents
        if url not in documents:
            documents = {url: read_document(storage, key)}
            self._documents = documents
        return documents[url]


@lru_cache(maxsize=1)
def _answers_of(ingest: str) -> _Answers:
    return _Answers()


def read_document(storage: Storage, key: str) -> object:
    """A file's JSON, or None if there is no such file. The error for a damaged one names it."""
    try:
        return decode_json(decompress(storage.read(key, MAX_FILE_BYTES + 1).data))
    except MissingObjectError:
        return None
    except UnreadableFileError as error:
        raise UnreadableFileError(f"{storage.url_of(key)}: {error}") from None
