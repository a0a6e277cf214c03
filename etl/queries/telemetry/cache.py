"""The telemetry and node costs of the results that were looked at last."""

import polars as pl

from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.queries.bounded_cache import BoundedCache, frame_bytes
from benchlake.etl.snapshot.tables import Snapshot

MOST_BYTES = 40 * 2**20
"""Each process that serves pages has a cache of its own, so it is kept small."""
_RUNS_PER_BATCH = 32  # each frame that is read has a fixed cost, however few rows it holds
_UNREAD_COLUMNS = ("build", "test_id", "result_id", "time")
RESULT_IDENTITY = ("job", "build", "testbed", "test_id", "side", "repeat")
"""The columns that name one result in every snapshot."""


class TelemetryCache:
    """Frames of single results, of which the least recently used are dropped beyond `most_bytes`.

    A key holds the run's revision, so an entry outlives a snapshot but not a change to its run.
    """

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self.frames: BoundedCache[pl.DataFrame] = BoundedCache(most_bytes, frame_bytes)

    def read(
        self, lake: LakeStore, snapshot: Snapshot, table: str, results: pl.DataFrame, names: tuple[str, ...] = ()
    ) -> pl.DataFrame:
        """result_index and these columns, or all the table's own, for these rows of `snapshot.results`.

        Text is Categorical.
        """
        columns = {name: TABLES[table][name] for name in names or TABLES[table] if name not in _UNREAD_COLUMNS}
        empty = pl.DataFrame(
            schema={name: pl.Categorical if kind == pl.String else kind for name, kind in columns.items()}
        )
        revisions = snapshot.runs["revision"].gather(results["run_index"])
        rows = results.select("result_index", *RESULT_IDENTITY, revisions).rows()
        keys = {index: (lake.url, table, names, *identity) for index, *identity in rows}
        found = {index: frame for index, key in keys.items() if (frame := self.frames.get(key)) is not None}
        if missing := [index for index in keys if index not in found]:
            unread = results.filter(pl.col("result_index").is_in(missing))
            for batch in read_details(lake, table, unread, list(columns), runs_together=_RUNS_PER_BATCH):
                parts = batch.cast(empty.schema).partition_by("result_index", as_dict=True, include_key=False)
                found |= {index: part for (index,), part in parts.items()}
            # A result without rows is cached too, or it would be read again each time.
            for index in missing:
                self.frames.put(keys[index], found.setdefault(index, empty))
        frames = [found[index] for index in keys]
        owners = results["result_index"].to_numpy().repeat([len(frame) for frame in frames])
        return pl.concat([empty, *frames], rechunk=True).with_columns(pl.Series("result_index", owners))


read_cached = TelemetryCache().read
