"""Bounds on what one run holds in memory, however many files it has."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import IO, cast

import polars as pl

from benchlake.etl.formats import expansion
from benchlake.etl.workers.memory_claims import claim_memory
from benchlake.models.errors import StorageError, UnreadableFileError
from benchlake.models.records import Result

# A run's telemetry waits undecoded until all its files are read. Past this much, the rest waits in a temporary file.
TELEMETRY_HELD_BYTES = 64 * 2**20
# Estimates of memory: for a telemetry entry beyond its text, and for a stored sample while it is being merged.
_BYTES_PER_ENTRY = 32
_BYTES_PER_STORED_SAMPLE = 2048
_TEXT_COLUMNS = ("test_id", "testbed", "dut_version", "branch", "release", "message", "commit", "environment")


class RunFullError(UnreadableFileError):
    """The file may be sound, but its run has no room for it."""


class RunLimit:
    """Keeps the estimated memory of a run's results, its *weight*, under `expansion.MAX_BYTES`.

    The limit is the same whether the run's files come together or in several ingests.
    """

    def __init__(self, stored: pl.DataFrame) -> None:
        """Start from the weight of `stored`, the results that the run keeps."""
        self._weight = stored_weight(stored)
        if stored.is_empty():
            return
        claim_memory(self._weight)
        # Stored telemetry is read again to merge new rows into it, a few results at a time.
        claim_memory(_BYTES_PER_STORED_SAMPLE * cast(int, stored["telemetry_samples"].max() or 0))

    def add(self, results: Iterable[Result], freed: int = 0) -> None:
        """Count the results of one file, or raise RunFullError. `freed` is the weight of those that they replace."""
        growth = sum(map(expansion.storing_weight, results)) - freed
        if growth > 0 and self._weight + growth > expansion.MAX_BYTES:
            raise RunFullError(
                f"with it, the run's results expand past the limit of {expansion.MAX_BYTES >> 20} MiB in memory; "
                "give it a build or a job of its own, or write fewer samples"
            )
        self._weight += growth
        claim_memory(self._weight)


def stored_weight(results: pl.DataFrame) -> int:
    """The estimated memory of a run's stored results: about what `expansion.storing_weight` gave for them."""
    if results.is_empty():
        return 0
    measurements = results["measurements"].explode().struct.unnest()
    texts = [results[name] for name in ("source", *_TEXT_COLUMNS)]
    lists = [results[name].explode() for name in ("hosts", "tags")]
    length = sum(int(each.str.len_bytes().cast(pl.Int64).sum()) for each in (*texts, *lists, measurements["metric"]))
    commas = int(results["source"].str.count_matches(",", literal=True).sum())
    values = max(commas, int(measurements["trials"].list.len().sum())) + sum(each.count() for each in lists)
    return expansion.weight_of(len(results), len(measurements), values, length)


class MemoryBudget(ExitStack):
    """Admits a run's results up to its limit, and moves excess telemetry to a file that lasts until this is closed."""

    def __init__(self, stored: pl.DataFrame, due: Iterable[str]) -> None:
        """Start from the stored results, less those of the files with the keys in `due`, which are read again."""
        super().__init__()
        kept = stored.filter(~pl.col("source_key").is_in(list(due)))
        if len(kept) < len(stored):  # all of them are in memory, but the limit claims only those that are kept
            claim_memory(stored_weight(stored))
        self._limit = RunLimit(kept)
        self._telemetry_bytes = 0

    def admit(self, results: list[Result]) -> None:
        """Count all the results of one file, or raise RunFullError and count none."""
        self._limit.add(results)
        for result in results:
            self._telemetry_bytes += sum(map(len, result.telemetry)) + _BYTES_PER_ENTRY * len(result.telemetry)
            if result.telemetry and self._telemetry_bytes > TELEMETRY_HELD_BYTES:
                try:
                    result.telemetry = cast("list[str]", _SpilledTelemetry(self._file, result.telemetry))
                except OSError as error:
                    raise StorageError(f"cannot write a temporary file: {error.strerror}; check TMPDIR") from error

    @cached_property
    def _file(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile())


class _SpilledTelemetry:
    """Telemetry entries that wait in a temporary file until they are iterated."""

    def __init__(self, file: IO[bytes], entries: list[str]) -> None:
        self._file = file
        self._start = file.seek(0, os.SEEK_END)
        self._size = file.write(json.dumps(entries).encode())
        file.flush()

    def __iter__(self) -> Iterator[str]:
        self._file.seek(self._start)
        entries: list[str] = json.loads(self._file.read(self._size))
        return iter(entries)
