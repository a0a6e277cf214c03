"""A pack's Parquet files. Its results are sorted by build, and the footer has its index and its runs' manifests.

pyarrow is imported where it is used, since a command that only reads the snapshot does without it.
"""

from __future__ import annotations

import base64
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import msgspec
import polars as pl

from benchlake.etl.lake import parquet
from benchlake.etl.lake.layout import PackId
from benchlake.etl.lake.manifest import FORMAT_KEY, Manifest, require_known_format
from benchlake.etl.lake.measurements import flat_measurements, source_columns
from benchlake.etl.lake.packs.index import Pack, PackedRun, PackIndex
from benchlake.etl.lake.run_files import StoredRun, with_all_columns
from benchlake.etl.lake.schemas import FORMAT_VERSION, MEASUREMENTS, RESULTS
from benchlake.etl.storage.base import Storage
from benchlake.models.errors import DamagedLakeError, MissingObjectError

if TYPE_CHECKING:
    import pyarrow.parquet as pq

_INDEX_KEY = "benchlake.index"
_MANIFESTS_KEY = "benchlake.manifests.{group}"
# A row group is the least that can be read. It has whole runs, and ends once they take this much memory.
_GROUP_BYTES = 4 * 2**20
# As many as there are runs in flight from S3, so that neighbours in a history find their row group here.
_CACHED_GROUPS = 8
_CACHED_FOOTERS = 16


class RunToPack(NamedTuple):
    """A run in the form that a pack takes."""

    results: pl.DataFrame
    manifest: bytes
    """As JSON."""
    revisions: tuple[str, ...]
    size: int
    """The bytes that it takes in memory."""

    @staticmethod
    def of(results: pl.DataFrame, manifest: Manifest, revisions: tuple[str, ...]) -> RunToPack:
        text = msgspec.json.encode(manifest, order="sorted")
        return RunToPack(results, text, revisions, int(results.estimated_size()) + len(text))


def encode_pack(runs: Mapping[str, RunToPack]) -> tuple[bytes, PackIndex]:
    """The results file and the committed index of a pack of these runs, which are by build."""
    groups: list[list[str]] = []
    places = {}
    offset = 0
    size = _GROUP_BYTES
    for build, run in sorted(runs.items()):
        if size >= _GROUP_BYTES:
            groups.append([])
            offset = size = 0
        groups[-1].append(build)
        places[build] = PackedRun(run.revisions, len(groups) - 1, offset, len(run.results))
        offset += len(run.results)
        size += run.size
    index = PackIndex("committed", places, sum(run.size for run in runs.values()))
    footer = {FORMAT_KEY: str(FORMAT_VERSION), _INDEX_KEY: _compressed(index)}
    for number, builds in enumerate(groups):
        manifests = {build: msgspec.Raw(runs[build].manifest) for build in builds}
        footer[_MANIFESTS_KEY.format(group=number)] = _compressed(manifests)
    tables = (pl.concat([runs[build].results for build in builds], rechunk=True).to_arrow() for builds in groups)
    return parquet.encode(tables, RESULTS, footer), index


def measurements_of_pack(data: bytes, url: str) -> Iterator[pl.DataFrame]:
    """The rows of a pack's measurements file, a row group at a time, from the bytes of its results file."""
    with parquet.decoding(url):
        for group in parquet.read_groups(BytesIO(data), source_columns()):
            yield flat_measurements(with_all_columns(group, source_columns()))


def encode_measurements(data: bytes, url: str) -> bytes:
    """A pack's measurements file, from the bytes of its results file."""
    return parquet.encode(
        (rows.rechunk().to_arrow() for rows in measurements_of_pack(data, url) if len(rows)), MEASUREMENTS
    )


def index_in(data: bytes, url: str) -> PackIndex:
    """The copy of the index in a pack's results file."""
    import pyarrow.parquet as pq

    with parquet.decoding(url):
        return msgspec.json.decode(_footer_entry(pq.read_metadata(BytesIO(data)), _INDEX_KEY), type=PackIndex)


def read_packed_run(storage: Storage, pack: Pack, build: str, columns: Sequence[str] | None) -> StoredRun:
    results = read_packed_results(storage, pack, [build], columns)
    return StoredRun(results, read_packed_manifest(storage, pack, build), pack.contents.runs[build].revisions[-1])


def read_packed_results(
    storage: Storage, pack: Pack, builds: Sequence[str], columns: Sequence[str] | None
) -> pl.DataFrame:
    """The results of some of a pack's runs, of which there must be at least one."""
    reader = _reader(storage, pack.id, pack.etag)
    names = tuple(columns or RESULTS)
    places = [pack.contents.runs[build] for build in builds]
    with reader.lock:
        parts = [_results(reader, place.group, names).slice(place.offset, place.rows) for place in places]
    return pl.concat(parts, rechunk=True)


def read_packed_manifest(storage: Storage, pack: Pack, build: str) -> Manifest:
    reader = _reader(storage, pack.id, pack.etag)
    with reader.lock, parquet.decoding(reader.url):
        return msgspec.json.decode(_manifests(reader, pack.contents.runs[build].group)[build], type=Manifest)


def forget_packs() -> None:
    """Empty this process's caches, so that the next read shows what the files hold now."""
    for cached in (_reader, _results, _manifests):
        cached.cache_clear()


@contextmanager
def open_pack(storage: Storage, pack_id: PackId) -> Iterator[BinaryIO]:
    """A reader of a pack's results file, whether that is in its table or still staged."""
    published = pack_id.key("results")
    with ExitStack() as stack:
        # The staged file is deleted after the other is written, which may be between two of these attempts.
        for key in (published, pack_id.staged_key, published):
            with suppress(MissingObjectError):
                file = stack.enter_context(storage.open(key))
                break
        else:
            raise DamagedLakeError(f"{storage.url_of(published)} is missing; run `benchlake verify`")
        yield file


class _PackReader:
    """Reads one pack, and keeps its footer."""

    def __init__(self, storage: Storage, pack_id: PackId) -> None:
        self.url = storage.url_of(pack_id.key("results"))
        self.lock = threading.Lock()
        """Held around a cached read, so that threads that want the same row group read it once."""
        self._storage = storage
        self._id = pack_id
        self._footer: pq.FileMetaData | None = None

    def footer(self) -> pq.FileMetaData:
        import pyarrow.parquet as pq

        if self._footer is None:
            with open_pack(self._storage, self._id) as file, parquet.decoding(self.url):
                footer = pq.read_metadata(file)
                require_known_format(int((footer.metadata or {}).get(FORMAT_KEY.encode(), b"")), self.url)
            self._footer = footer
        return self._footer

    def read_group(self, number: int, columns: Sequence[str]) -> pl.DataFrame:
        import pyarrow.parquet as pq

        footer = self.footer()
        with open_pack(self._storage, self._id) as file, parquet.decoding(self.url):
            is_remote = self._storage.is_remote
            opened = pq.ParquetFile(file, metadata=footer, pre_buffer=is_remote, page_checksum_verification=True)
            rows = pl.DataFrame(opened.read_row_group(number, columns, use_threads=False))
        return with_all_columns(rows, columns)


@lru_cache(maxsize=_CACHED_FOOTERS)
def _reader(storage: Storage, pack_id: PackId, _etag: str) -> _PackReader:
    return _PackReader(storage, pack_id)


@lru_cache(maxsize=_CACHED_GROUPS)
def _results(reader: _PackReader, group: int, columns: tuple[str, ...]) -> pl.DataFrame:
    return reader.read_group(group, columns)


@lru_cache(maxsize=_CACHED_GROUPS)
def _manifests(reader: _PackReader, group: int) -> dict[str, msgspec.Raw]:
    text = _footer_entry(reader.footer(), _MANIFESTS_KEY.format(group=group))
    return msgspec.json.decode(text, type=dict[str, msgspec.Raw])


def _compressed(value: object) -> str:
    """A value as JSON, compressed, in base64. zstd finds the files' names again in the next run; zlib would not."""
    import pyarrow as pa

    return base64.b64encode(pa.compress(msgspec.json.encode(value), "zstd", asbytes=True)).decode()


def _footer_entry(footer: pq.FileMetaData, key: str) -> bytes:
    """The JSON that `_compressed` was given for this key. Raises ValueError if there is none."""
    import pyarrow as pa

    if (text := (footer.metadata or {}).get(key.encode())) is None:
        raise ValueError(f"its footer lacks {key}")
    return bytes(pa.CompressedInputStream(pa.BufferReader(base64.b64decode(text)), "zstd").read())
