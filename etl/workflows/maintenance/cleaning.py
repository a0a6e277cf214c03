"""Taking secrets out of what a lake already holds. Each file is replaced alone, by compare-and-swap."""

import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

import msgspec
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from benchlake.etl.ingest import history
from benchlake.etl.ingest.discovery import listings
from benchlake.etl.lake import journal, parquet
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.lake.redaction import redacted_manifest, redacted_table
from benchlake.etl.lake.schemas import ROW_ORDER
from benchlake.etl.snapshot import store
from benchlake.etl.snapshot.files import FOLDER, part_of
from benchlake.etl.workflows.maintenance.findings import ASIDE_FOLDER, LakeFinding
from benchlake.etl.workflows.maintenance.renaming import Renames, masked_table, with_masked_files
from benchlake.models.errors import DamagedLakeError
from benchlake.models.redaction.addresses import USERINFO_IN_TEXT
from benchlake.models.redaction.redactor import ADDRESSES_ONLY

HAS_SECRET = "a password or token is stored in it"


def cleaned_parquet(data: bytes, renames: Renames | None = None) -> bytes | None:
    """The file without its secrets, or None if it has none. Raises DamagedLakeError if it cannot be read.

    The files of a run need its `renames`, to stay consistent. In any other file, each name is masked by itself.
    """

    def cleaned(group: pa.Table) -> pa.Table:
        """The group without secrets: the very same object, if it had none."""
        return redacted_table(masked_table(group) if renames is None else renames.table(group))

    with parquet.decoding("the file"):
        schema = pq.read_schema(pa.BufferReader(data))
        footer = None
        has_clean_footer = True
        with suppress(ValueError):  # only a results file has a manifest
            manifest = Manifest.from_footer(pl.read_parquet_metadata(data), "the file")
            clean_manifest = redacted_manifest(with_masked_files(manifest))
            footer = clean_manifest.to_footer()
            has_clean_footer = clean_manifest == manifest
        # Text is searched in its dictionaries: spelling it out would be most of the work.
        texts = [field.name for field in schema if field.type == pa.string()]
        if has_clean_footer and all(cleaned(group) is group for group in _row_groups(data, texts)):
            return None
        # New result ids sort differently, and a run's files are kept in that order.
        order = [(name, "ascending") for name in ROW_ORDER] if renames and renames.result_ids else None
        groups = (group.sort_by(order) if order else group for group in map(cleaned, _row_groups(data)))
        return parquet.encode(groups, pl.Schema(schema), footer)


def _row_groups(data: bytes, coded: Collection[str] = ()) -> Iterator[pa.Table]:
    """The file's row groups, one at a time. The columns in `coded` stay dictionary-encoded."""
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=coded, page_checksum_verification=True)
    return (file.read_row_group(number, use_threads=False) for number in range(file.num_row_groups))


def clean_other_files(lake: LakeStore, *, dry_run: bool) -> Iterator[LakeFinding]:
    """Remove secrets from the ingest history, the journals, the listings and the files that were moved aside.

    Gives a finding for each file that had any. Runs and snapshots are cleaned elsewhere.
    """
    cleaners = {history.FOLDER: _cleaned_history, journal.FOLDER: _cleaned_json, ASIDE_FOLDER: _cleaned_damaged_file}
    files = [(entry.key, clean) for folder, clean in cleaners.items() for entry in lake.storage.walk(folder)]
    files.append((listings.KEY, _cleaned_listings))

    def visit(file: tuple[str, Callable[[bytes], bytes]]) -> LakeFinding | None:
        key, clean = file
        stored = lake.storage.read_optional(key)
        if stored is None or clean(stored.data) == stored.data:
            return None
        if not dry_run:
            lake.storage.update(key, lambda data: data and clean(data))
        return LakeFinding("repaired", lake.storage.url_of(key), HAS_SECRET)

    return filter(None, lake.storage.overlap(visit, files))


def _cleaned_json(data: bytes) -> bytes:
    """JSON text without the credentials in its addresses. Bytes that are not UTF-8 stay as they are."""
    return ADDRESSES_ONLY.json(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _cleaned_history(data: bytes) -> bytes:
    """The ingest history without secrets."""
    lines = []
    for line in data.splitlines(keepends=True):
        try:
            sources = msgspec.json.decode(line, type=history.IngestReport).sources
            lines.append(history.without_secrets(line, sources))
        except (msgspec.DecodeError, UnicodeError):
            lines.append(_cleaned_json(line))
    return b"".join(lines)


def _cleaned_listings(data: bytes) -> bytes:
    """The compressed listings without secrets: the same bytes, if they had none or cannot be read."""
    with suppress(zlib.error):
        if (cleaned := _cleaned_json(text := zlib.decompress(data))) != text:
            return zlib.compress(cleaned)
    return data


def _cleaned_damaged_file(data: bytes) -> bytes:
    """A file that was moved aside, without secrets. If it cannot be decoded, its plain text is overwritten in place."""
    try:
        return cleaned_parquet(data) or data
    except DamagedLakeError:
        # Latin-1 maps each byte to one character, so the rest of the file keeps its bytes and their offsets.
        text = USERINFO_IN_TEXT.sub(lambda found: "://".ljust(len(found[0]), "*"), data.decode("latin-1"))
        return text.encode("latin-1")


def remove_tainted_snapshots(lake: LakeStore, *, dry_run: bool) -> Iterator[LakeFinding]:
    """Delete the superseded parts of snapshots if one holds a secret. A reader that misses one takes the current."""
    entries = lake.storage.walk(FOLDER)
    pointer = store.read_pointer(lake).pointer
    current = pointer.files if pointer else {}
    old = [entry.key for entry in entries if entry.key.endswith(".parquet") and part_of(entry.key) not in current]
    tainted = [key for key in old if (stored := lake.storage.read_optional(key)) and _has_secret(stored.data)]
    # The other tables may have it too, within a longer name or a nested column.
    if tainted and not dry_run:
        for key in old:
            lake.storage.delete(key)
    return (LakeFinding("repaired", lake.storage.url_of(key), HAS_SECRET) for key in tainted)


def _has_secret(data: bytes) -> bool:
    try:
        with parquet.decoding("the file"):
            return any(redacted_table(masked_table(group)) is not group for group in _row_groups(data))
    except DamagedLakeError:
        return True  # it cannot be searched, and it is of no use
