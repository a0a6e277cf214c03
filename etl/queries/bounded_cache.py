"""A cache with a limit in bytes, for what pages read from the lake or work out on demand."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

import polars as pl

T = TypeVar("T")
_FRAME_BYTES = 8 * 2**10  # what a frame and its key take beside the values


def frame_bytes(frame: pl.DataFrame) -> int:
    """The size of a frame as an entry of a cache."""
    return int(frame.estimated_size()) + _FRAME_BYTES


class BoundedCache(Generic[T]):
    """Values by key, of which the least recently used are dropped beyond `most_bytes`. Threads may share it."""

    def __init__(self, most_bytes: int, size_of: Callable[[T], int]) -> None:
        self.most_bytes = most_bytes
        self.size = 0
        self._size_of = size_of
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def get_or_compute(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The kept value, or else a new one, which is kept. Two threads may both compute it."""
        if (value := self.get(key)) is None:
            value = compute()
            self.put(key, value)
        return value

    def put(self, key: Hashable, value: T) -> None:
        size = self._size_of(value)
        with self._lock:
            if key not in self._entries and size <= self.most_bytes:
                self._entries[key] = (value, size)
                self.size += size
            while self.size > self.most_bytes:
                _, (_, freed) = self._entries.popitem(last=False)
                self.size -= freed
