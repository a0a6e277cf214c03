"""Writes a report to a folder or bucket that may hold other files. Only what a report wrote is ever replaced."""

import re
from collections.abc import Iterable, Mapping
from hashlib import sha256

import msgspec

from benchlake.etl.storage import Storage
from benchlake.models.errors import UsageError

RECORD = "benchlake-report.json"
ENTRANCE = "index.html"
_OWN_NAME = re.compile(r"(?:assets/|data/)?[a-z0-9][a-z0-9.-]*")


class Record(msgspec.Struct, forbid_unknown_fields=True):
    files: dict[str, list[str]]
    """The SHA-256 that each file may have. While one is being replaced, it has two."""


def publish(storage: Storage, files: Mapping[str, bytes]) -> None:
    """Nothing is written if another file is in the way. Running it again mends an interrupted run."""
    stored = storage.read_optional(RECORD)
    known = _recorded(storage, stored.data) if stored else {}
    wanted = {name: _digest(data) for name, data in files.items()}
    present = _present(storage, {*wanted, *known})
    own = {name: digest for name, (digest, _) in present.items() if digest in known.get(name, ())}
    if foreign := sorted(present.keys() & wanted.keys() - own.keys()):
        raise _in_the_way(storage, foreign[0])

    def write(name: str) -> None:
        storage.write(name, files[name], present[name][1] if name in present else None)

    meanwhile = {name: [each[name] for each in (own, wanted) if name in each] for name in {*own, *wanted}}
    etag = storage.write(RECORD, _encoded(meanwhile), stored.etag if stored else None)
    changed = {name for name, digest in wanted.items() if own.get(name) != digest}
    for names in (changed - {ENTRANCE}, changed & {ENTRANCE}):
        list(storage.overlap(write, names))
    list(storage.overlap(storage.delete, own.keys() - wanted.keys()))
    storage.write(RECORD, _encoded({name: [digest] for name, digest in wanted.items()}), etag)


def _recorded(storage: Storage, data: bytes) -> dict[str, list[str]]:
    try:
        record = msgspec.json.decode(data, type=Record)
    except msgspec.DecodeError:
        raise _in_the_way(storage, RECORD) from None
    return {name: digests for name, digests in record.files.items() if _OWN_NAME.fullmatch(name)}


def _present(storage: Storage, names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The digest and the ETag of those that exist."""

    def look(name: str) -> tuple[str, tuple[str, str] | None]:
        stored = storage.read_optional(name)
        return name, (_digest(stored.data), stored.etag) if stored else None

    return {name: found for name, found in storage.overlap(look, names) if found}


def _in_the_way(storage: Storage, name: str) -> UsageError:
    cause = "no report wrote this file, or it was changed since, so nothing was written"
    return UsageError(f"{storage.url_of(name)}: {cause}; move it away or choose another destination")


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()


def _encoded(files: dict[str, list[str]]) -> bytes:
    return msgspec.json.encode(Record(files), order="sorted")
