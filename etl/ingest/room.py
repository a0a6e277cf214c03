"""Bounds on what one run holds in memory, however many files it has."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import IO, cast

from models.errors import StorageError, UnreadableFileError
from models.records import Result

MAX_RUN_BYTES = 256 * 2**20
# Results many times the size of a real one have a small share of their own, so they cannot crowd out the others.
LARGE_RESULT_BYTES = 256 * 2**10
MAX_LARGE_RESULTS_BYTES = 32 * 2**20
TELEMETRY_HELD_BYTES = 64 * 2**20
_BYTES_PER_VALUE = 32


class Room(ExitStack):
    """Admits a run's results. Their telemetry can be read until it is closed."""

    def __init__(self, stored_sources: Iterable[str]) -> None:
        super().__init__()
        weights = [_weight(source or "") for source in stored_sources]
        self._all, self._large = sum(weights), sum(each for each in weights if each > LARGE_RESULT_BYTES)
        self._telemetry = 0

    def admit(self, results: list[Result]) -> None:
        """All the results of one file, or none."""
        weights = [_weight(each.source) + sum(len(encoded) for _, encoded in each.histograms) for each in results]
        large = sum(each for each in weights if each > LARGE_RESULT_BYTES)
        if large and self._large + large > MAX_LARGE_RESULTS_BYTES:
            raise UnreadableFileError(
                f"the run's results of over {LARGE_RESULT_BYTES >> 10} KiB pass "
                f"the limit of {MAX_LARGE_RESULTS_BYTES >> 20} MiB together"
            )
        if weights and self._all + sum(weights) > MAX_RUN_BYTES:
            raise UnreadableFileError(f"the run's results pass the limit of {MAX_RUN_BYTES >> 20} MiB together")
        self._all, self._large = self._all + sum(weights), self._large + large
        for result in results:
            self._telemetry += sum(map(len, result.telemetry)) + _BYTES_PER_VALUE * len(result.telemetry)
            if result.telemetry and self._telemetry > TELEMETRY_HELD_BYTES:
                try:
                    result.telemetry = cast("list[str]", _OnDisk(self._file, result.telemetry))
                except OSError as error:
                    raise StorageError(f"cannot write a temporary file: {error.strerror}; check TMPDIR") from error

    @cached_property
    def _file(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile())


class _OnDisk:
    """Telemetry entries that wait in a temporary file until they are iterated."""

    def __init__(self, file: IO[bytes], entries: list[str]) -> None:
        self._file, self._start = file, file.seek(0, 2)
        self._size = file.write(json.dumps(entries).encode())
        file.flush()

    def __iter__(self) -> Iterator[str]:
        self._file.seek(self._start)
        entries: list[str] = json.loads(self._file.read(self._size))
        return iter(entries)


def _weight(source: str) -> int:
    return len(source) + _BYTES_PER_VALUE * source.count(",")
