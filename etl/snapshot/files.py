"""The files of a snapshot's parts: a Parquet file for each table."""

import io
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.parquet import decoding
from benchlake.models.errors import DamagedLakeError, MissingObjectError

FOLDER = "snapshot"
# A read for one test skips the row groups of the others.
_ROWS_PER_GROUP = 2**16


class BrokenSnapshotError(DamagedLakeError):
    """A file of the snapshot is lost or damaged. The runs are not, so it can be built again."""


class SnapshotFiles:
    """Reads tables from the lake, and holds new ones in memory until they are published."""

    def __init__(self, lake: LakeStore) -> None:
        self._storage = lake.storage
        self.unwritten: dict[str, bytes] = {}
        """The new files, by key."""

    def add(self, tables: Mapping[str, pl.DataFrame]) -> str:
        """Make a part of these tables, and return its name."""
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(6)}"
        for table, frame in tables.items():
            frame.write_parquet(file := io.BytesIO(), compression_level=1, row_group_size=_ROWS_PER_GROUP)
            self.unwritten[key_of(name, table)] = file.getvalue()
        return name

    def read(
        self, part: str, *tables: str, where: pl.Expr | None = None, columns: Sequence[str] | None = None
    ) -> pl.DataFrame:
        """Tables of one part that have the same columns, end to end. Raises BrokenSnapshotError."""
        keys = [key_of(part, table) for table in tables]
        try:
            data = list(self._storage.overlap(self._content, keys))
            with decoding(self._storage.url_of(keys[0])):
                rows = pl.scan_parquet(data)
                return (rows if where is None else rows.filter(where)).select(columns or pl.all()).collect()
        except (MissingObjectError, DamagedLakeError) as error:
            raise BrokenSnapshotError(str(error)) from error

    def _content(self, key: str) -> bytes:
        return self.unwritten.get(key) or self._storage.read(key).data


def key_of(part: str, table: str) -> str:
    return f"{FOLDER}/{part}_{table}.parquet"


def part_of(key: str) -> str:
    """The name of the part that has the file with this key."""
    return key.removeprefix(f"{FOLDER}/").partition("_")[0]


def table_of(key: str) -> str:
    return key.partition("_")[2].removesuffix(".parquet")
