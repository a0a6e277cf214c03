"""Caching the work that depends on the snapshot alone."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from benchlake.etl.snapshot.tables import Snapshot

T = TypeVar("T")


def per_snapshot(compute: Callable[[Snapshot], T]) -> Callable[[Snapshot], T]:
    """Cache a function's result for each snapshot. Unlike `lru_cache`, this lets a superseded snapshot be freed."""
    known: WeakKeyDictionary[Snapshot, T] = WeakKeyDictionary()

    @wraps(compute)
    def cached(snapshot: Snapshot) -> T:
        if snapshot not in known:
            known[snapshot] = compute(snapshot)
        return known[snapshot]

    return cached
