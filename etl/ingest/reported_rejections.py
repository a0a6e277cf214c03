"""Which rejected files have been reported, so that each gives exit status 3 only once.

A run's manifest cannot say that: an ingest may be killed, or fail, after it has committed the run.
"""

from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b

from benchlake.etl.ingest.history import Problem
from benchlake.etl.lake.lake import LakeStore

KEY = "reported.txt"


def fingerprint(*identity: object) -> str:
    """A short digest of some values, such as a rejected file's name and revision."""
    return blake2b(ascii(identity).encode(), digest_size=8).hexdigest()


class ReportedRejections:
    """The fingerprints of the rejections that earlier ingests reported, and of those that this one has met."""

    def __init__(self, lake: LakeStore) -> None:
        self._storage = lake.storage
        self._new: set[str] = set()

    @cached_property
    def _reported(self) -> set[str]:
        stored = self._storage.read_optional(KEY)
        return _decode(stored.data if stored else None)

    def are_reported(self, fingerprints: Iterable[str]) -> bool:
        """True if earlier ingests have reported all of these."""
        return all(each in self._reported for each in fingerprints)

    def take_new(self, rejections: dict[str, Problem]) -> list[Problem]:
        """Return the rejections that no ingest has met before, and remember them."""
        new = {key: each for key, each in rejections.items() if key not in self._reported and key not in self._new}
        self._new.update(new)
        return list(new.values())

    def mark_reported(self) -> None:
        """Store the new fingerprints in the lake."""
        if self._new:
            self._storage.update(KEY, lambda data: "\n".join(sorted(_decode(data) | self._new)).encode())


def _decode(data: bytes | None) -> set[str]:
    return set((data or b"").decode(errors="replace").split())
