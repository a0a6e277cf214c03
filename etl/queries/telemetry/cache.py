"""The telemetry and node costs of the results that were looked at last."""

from collections import OrderedDict
from threading import Lock

import polars as pl

from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import Lake
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.snapshot.tables import Snapshot

MOST_BYTES = 40 * 2**20
_FRAME_BYTES = 8 * 2**10  # what a frame takes beside its values
_UNUSED = ("build", "test_id", "result_id", "time")
RESULT_IDENTITY = ("job", "build", "testbed", "test_id", "side", "repeat")

Key = tuple[object, ...]


class TelemetryCache:
    """A key holds the run's revision, so an entry outlives a snapshot but not a change to its run."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self.most_bytes = most_bytes
        self.size = 0
        self._frames: OrderedDict[Key, pl.DataFrame] = OrderedDict()
        self._lock = Lock()

    def read(self, lake: Lake, snapshot: Snapshot, table: str, results: pl.DataFrame) -> pl.DataFrame:
        """result_index and the table's own columns, text as Categorical, for these rows of `snapshot.results`."""
        own = {name: kind for name, kind in TABLES[table].items() if name not in _UNUSED}
        empty = pl.DataFrame(schema={name: pl.Categorical if kind == pl.String else kind for name, kind in own.items()})
        revisions = snapshot.runs["revision"].gather(results["run_index"])
        rows = results.select("result_index", *RESULT_IDENTITY, revisions).rows()
        keys = {index: (lake.url, table, *identity) for index, *identity in rows}
        found = {index: frame for index, key in keys.items() if (frame := self._recall(key)) is not None}
        if missing := [index for index in keys if index not in found]:
            unread = results.filter(pl.col("result_index").is_in(missing))
            for batch in read_details(lake, table, unread, list(own), runs_together=32):
                parts = batch.cast(empty.schema).partition_by("result_index", as_dict=True, include_key=False)
                found |= {index: part for (index,), part in parts.items()}
            for index in missing:
                self._keep(keys[index], found.setdefault(index, empty))
        frames = [found[index] for index in keys]
        owners = results["result_index"].to_numpy().repeat([len(frame) for frame in frames])
        return pl.concat([empty, *frames], rechunk=True).with_columns(pl.Series("result_index", owners))

    def _recall(self, key: Key) -> pl.DataFrame | None:
        with self._lock:
            if key in self._frames:
                self._frames.move_to_end(key)
            return self._frames.get(key)

    def _keep(self, key: Key, frame: pl.DataFrame) -> None:
        with self._lock:
            if key not in self._frames:
                self._frames[key] = frame
                self.size += _bytes(frame)
            while self.size > self.most_bytes:
                self.size -= _bytes(self._frames.popitem(last=False)[1])


def _bytes(frame: pl.DataFrame) -> int:
    return int(frame.estimated_size()) + _FRAME_BYTES


read_cached = TelemetryCache().read
