"""Finding the levels and changes of some series: the unit of work that a worker gets, and the memory of its answers."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import tee
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.snapshot.files import SnapshotFiles
from benchlake.etl.workers.executors import Executor
from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.detection import judging
from benchlake.models.detection.peers import Company
from benchlake.models.detection.siblings import without_host_effects
from benchlake.models.detection.stretches import Stretches
from benchlake.models.settings import Method

_LEVELS = pl.Schema({"position": pl.Int64, "count": pl.UInt32, "level": pl.Float64, "stdev": pl.Float64})
_TABLES = {"detected-levels": _LEVELS, "detected-changes": pl.Schema(judging.CHANGES)}


class SeriesSlice(NamedTuple):
    """Some series end to end, with all that a detector needs. No number in it refers to anything outside."""

    method: Method
    values: Floats
    offsets: Positions
    is_exact: Mask
    machines: list[np.ndarray]
    """For each way in which machines take turns at a test, a number for the machine of each value."""
    company: Company | None

    def digest(self) -> str:
        digest = sha256(f"{self.method} {len(self.values)} {len(self.machines)}".encode())
        for array in (self.values, self.offsets, self.is_exact, *self.machines, *(self.company or ())):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:32]


class Detected(NamedTuple):
    """Each row's `position` is a place in the slice's values."""

    levels: pl.DataFrame
    changes: pl.DataFrame


def detect(given: SeriesSlice) -> Detected:
    series = Stretches(given.offsets)
    values = given.values
    for codes in given.machines:
        values = without_host_effects(values, series, codes.astype(np.intp))
    segments, levels, stdevs, changes = judging.judge(
        values, series, given.method, company=given.company, is_exact=given.is_exact
    )
    return Detected(pl.DataFrame([segments.starts, segments.sizes, levels, stdevs], _LEVELS, orient="col"), changes)


class Detections:
    """Detects only the slices that the previous analysis did not have. Most nights, a weekly job's are the same."""

    def __init__(self, known: dict[str, Detected] | None = None) -> None:
        self._known = known or {}
        self._used: dict[str, Detected] = {}

    def of(self, slices: Iterable[SeriesSlice], executor: Executor) -> Iterator[Detected]:
        """Yield the answer for each slice, in order."""
        named, to_check = tee((each.digest(), each) for each in slices)
        new = executor.map(
            detect, (each for digest, each in to_check if digest not in self._known), has_large_results=True
        )
        for digest, _ in named:
            self._used[digest] = self._known.get(digest) or next(new)
            yield self._used[digest]

    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables from which `read` gets the answers that `of` gave."""
        return {
            name: pl.concat(
                found.with_columns(slice=pl.lit(digest, pl.Categorical))
                for digest, found in [("", schema.to_frame()), *((key, both[at]) for key, both in self._used.items())]
            )
            for at, (name, schema) in enumerate(_TABLES.items())
        }

    @staticmethod
    def read(files: SnapshotFiles, part: str) -> "Detections":
        levels, changes = (
            files.read(part, name).partition_by("slice", as_dict=True, include_key=False) for name in _TABLES
        )
        none = pl.DataFrame(schema=judging.CHANGES)
        return Detections({key[0]: Detected(own, changes.get(key, none)) for key, own in levels.items()})
