"""The lake's table of commits: a file for each month in which they were committed."""

import logging
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from hashlib import blake2b
from io import BytesIO

import polars as pl

from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.code.commits import COMMITS, Commit, to_table
from benchlake.models.errors import DamagedLakeError

FOLDER = "commits"
STORED_COMMITS = pl.Schema({**COMMITS, "tags": pl.List(pl.String())})
"""`tags` has those of a commit's tags by which results name it."""
_MONTH = "%Y-%m"

log = logging.getLogger(__name__)


def commits_digest(lake: LakeStore) -> str:
    """A short text that changes whenever the stored commits do."""
    return blake2b(repr(sorted(_files(lake).items())).encode(), digest_size=16).hexdigest()


def read_stored_commits(lake: LakeStore, month_of: datetime | None = None) -> pl.DataFrame:
    """STORED_COMMITS, oldest first: all, or those of one month.

    A damaged file is left out with a warning, as results do not depend on it.
    """
    keys = [key for key in sorted(_files(lake)) if month_of is None or key == _key(f"{month_of:{_MONTH}}")]

    def read(key: str) -> pl.DataFrame:
        try:
            return _decode(lake, key, lake.storage.read(key).data)
        except DamagedLakeError as error:
            log.warning("%s", error)
            return STORED_COMMITS.to_frame()

    return _merged([STORED_COMMITS.to_frame(), *lake.storage.overlap(read, keys)])


def add_commits(lake: LakeStore, commits: Sequence[Commit], tags: Mapping[str, list[str]] | None = None) -> None:
    """Store commits, beside those that any other writer stores meanwhile. `tags` is by hash."""
    own_tags = pl.Series("tags", [(tags or {}).get(commit.hash, []) for commit in commits], STORED_COMMITS["tags"])
    table = to_table(commits).with_columns(own_tags)

    def extend(key: str, new: pl.DataFrame, data: bytes | None) -> bytes:
        rows = _merged([new, _decode(lake, key, data)] if data else [new])
        return parquet.encode([rows.to_arrow()], STORED_COMMITS)

    for (month,), own in table.group_by(pl.col("time").dt.to_string(_MONTH)):
        lake.storage.update(_key(month), partial(extend, _key(month), own))


def _key(month: str) -> str:
    return f"{FOLDER}/{month}.parquet"


def _files(lake: LakeStore) -> dict[str, str]:
    return {entry.key: entry.etag for entry in lake.storage.walk(FOLDER) if entry.key.endswith(".parquet")}


def _decode(lake: LakeStore, key: str, data: bytes) -> pl.DataFrame:
    url = lake.storage.url_of(key)
    try:
        with parquet.decoding(url):
            rows = pl.concat([STORED_COMMITS.to_frame(), *parquet.read_groups(BytesIO(data))], how="diagonal")
            return rows.select(STORED_COMMITS.names())
    except DamagedLakeError as error:
        raise DamagedLakeError(f"{url} is damaged; delete it, and ingest with --git to store it again") from error


def _merged(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """A row for each commit, with all its tags. A shallow clone lacks files, so a row that has them is preferred."""
    rows = pl.concat(tables)
    if rows["commit"].is_duplicated().any():
        tags = rows.group_by("commit").agg(pl.col("tags").explode().drop_nulls().unique().sort())
        fullest = rows.sort("complete", pl.col("files").list.len(), descending=True, maintain_order=True)
        rows = fullest.unique("commit", keep="first").drop("tags").join(tags, "commit")
    return rows.sort("time", "commit").rechunk()
