"""Work that depends on the snapshot alone is done once for each snapshot."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from benchlake.etl.snapshot.tables import Snapshot

T = TypeVar("T")


def per_snapshot(compute: Callable[[Snapshot], T]) -> Callable[[Snapshot], T]:
    """Unlike `lru_cache`, this does not keep a superseded snapshot in memory."""
    known: WeakKeyDictionary[Snapshot, T] = WeakKeyDictionary()

    @wraps(compute)
    def cached(snapshot: Snapshot) -> T:
        if snapshot not in known:
            known[snapshot] = compute(snapshot)
        return known[snapshot]

    return cached
