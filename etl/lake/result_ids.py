"""Result ids. They tie a run's tables together, and their order decides which of two results stands.

An id is `<slot>-<start>-<origin><modified>-<content>`, in hexadecimal of fixed widths. A run keeps one result a slot:
the one with the greatest id. That rule gives the same run whatever the order in which files arrive or writers act.
"""

import zlib
from datetime import timedelta
from functools import lru_cache
from hashlib import blake2b

import polars as pl

from benchlake.models.records import Result
from benchlake.models.times import EPOCH

_SLOT_LENGTH = 16
_CONTENT_LENGTH = 8
_MICROSECOND = timedelta(microseconds=1)
RAW = 1
IMPORTED = 0

SLOT = pl.col("result_id").str.head(_SLOT_LENGTH)


Place = tuple[str, str | None, int | None]
"""The testbed, and the side and repeat of a per-patch build."""


@lru_cache(maxsize=2**14)  # run after run has the same tests
def slot(test_id: str, place: Place) -> str:
    name = f"{test_id}\0{place[0]}\0{place[1]}\0{place[2]}"
    return blake2b(name.encode(), digest_size=_SLOT_LENGTH // 2).hexdigest()


def result_id(result: Result, place: Place, modified: int, origin: int = RAW) -> str:
    """`modified` is the source's time, in microseconds."""
    start = (result.start_time - EPOCH) // _MICROSECOND
    content = zlib.crc32(result.source.encode())
    return f"{slot(result.test_id, place)}-{start:015x}-{origin}{max(0, modified):015x}-{content:08x}"


def beating(identifier: str, beaten: str) -> str:
    """An id for a result that must replace another of its slot, even if it started earlier or its file is older."""
    if identifier.rpartition("-")[0] > beaten.rpartition("-")[0]:
        return identifier
    own_slot, start, age, _ = beaten.split("-")
    return f"{own_slot}-{start}-{int(age, 16) + 1:016x}-{identifier[-_CONTENT_LENGTH:]}"


def slot_of(identifier: str) -> str:
    return identifier[:_SLOT_LENGTH]


def same_content(one: str, other: str) -> bool:
    return one[-_CONTENT_LENGTH:] == other[-_CONTENT_LENGTH:]
