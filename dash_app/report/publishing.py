"""Writes a report to a folder or bucket that may hold other files. Only what a report wrote is ever replaced."""

import re
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

import msgspec

from benchlake.dash_app.report.document import GENERATOR
from benchlake.etl.storage import Storage
from benchlake.models.errors import UsageError

MANIFEST_FILE = "benchlake-report.json"
INDEX_FILE = "index.html"
# Other names in a manifest are ignored, so that an edited one cannot reach files outside the report.
_REPORT_FILE_NAME = re.compile(r"(?:assets/|data/)?[a-z0-9][a-z0-9.-]*")


class ReportManifest(msgspec.Struct, forbid_unknown_fields=True):
    """The list of the files that a report wrote, which is stored beside them."""

    files: dict[str, list[str]]
    """The SHA-256 that each file may have. While one is being replaced, it has two."""


class _ExistingFile(NamedTuple):
    digest: str
    etag: str


def publish(storage: Storage, files: Mapping[str, bytes]) -> None:
    """Write a report's files, and delete those of the previous report that it no longer has.

    Raises UsageError, before anything is written, if another file is in the way. Running it again mends an interrupted
    run.
    """
    manifest = storage.read_optional(MANIFEST_FILE)
    recorded = _decode_manifest(storage, manifest.data) if manifest else {}
    wanted = {name: _digest(data) for name, data in files.items()}
    existing = _existing_files(storage, {*wanted, *recorded})
    # A file may be replaced or deleted only if it is still as a report wrote it.
    ours = {name: file.digest for name, file in existing.items() if file.digest in recorded.get(name, ())}
    if foreign := sorted(name for name in wanted if name in existing and name not in ours):
        raise _in_the_way_error(storage, foreign[0])

    def write(name: str) -> None:
        storage.write(name, files[name], existing[name].etag if name in existing else None)

    # Record both the old and the new digests first, so that after an interruption every file is still known as ours.
    old_and_new = {name: [each[name] for each in (ours, wanted) if name in each] for name in {*ours, *wanted}}
    etag = storage.write(MANIFEST_FILE, _encode_manifest(old_and_new), manifest.etag if manifest else None)
    changed = {name for name, digest in wanted.items() if ours.get(name) != digest}
    # The index goes last, so that it never links to a file that is not there yet.
    for names in (changed - {INDEX_FILE}, changed & {INDEX_FILE}):
        list(storage.overlap(write, names))
    list(storage.overlap(storage.delete, ours.keys() - wanted.keys()))
    storage.write(MANIFEST_FILE, _encode_manifest({name: [digest] for name, digest in wanted.items()}), etag)


def publish_one(storage: Storage, name: str, data: bytes) -> None:
    """Write a report that is one file. Raises UsageError if a file of that name is not such a report."""
    existing = storage.read_optional(name)
    if existing and (GENERATOR.encode() not in existing.data or b'src="assets/' in existing.data):
        raise _in_the_way_error(storage, name)
    storage.write(name, data, existing.etag if existing else None)


def _decode_manifest(storage: Storage, data: bytes) -> dict[str, list[str]]:
    """The digests of each file in a stored manifest. Raises UsageError if the data is not a manifest."""
    try:
        manifest = msgspec.json.decode(data, type=ReportManifest)
    except msgspec.DecodeError:
        raise _in_the_way_error(storage, MANIFEST_FILE) from None
    return {name: digests for name, digests in manifest.files.items() if _REPORT_FILE_NAME.fullmatch(name)}


def _existing_files(storage: Storage, names: Iterable[str]) -> dict[str, _ExistingFile]:
    """The digest and the ETag of each of these files that exists."""

    def read(name: str) -> tuple[str, _ExistingFile | None]:
        stored = storage.read_optional(name)
        file = _ExistingFile(_digest(stored.data), stored.etag) if stored else None
        return name, file

    return {name: file for name, file in storage.overlap(read, names) if file}


def _in_the_way_error(storage: Storage, name: str) -> UsageError:
    cause = "no report wrote this file, or it was changed since, so nothing was written"
    return UsageError(f"{storage.url_of(name)}: {cause}; move it away or choose another destination")


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()


def _encode_manifest(files: dict[str, list[str]]) -> bytes:
    return msgspec.json.encode(ReportManifest(files), order="sorted")
