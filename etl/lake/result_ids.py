"""Result ids. They tie a run's tables together, and their order decides which of two results stands.

An id is `<slot>-<start>-<origin><modified>-<content>`, in hexadecimal of fixed widths:

- `slot`: a hash of the test and its place (testbed, side and repeat)
- `start`: when the test started
- `origin` and `modified`: whether it came from a raw file or from CSIT's lake, and when that file was written
- `content`: a checksum of the result as its file has it

A run keeps one result in each slot. The one with the greatest id *stands*, and *beats* the others. That rule gives the
same run whatever the order in which files arrive or writers act.
"""

import zlib
from datetime import datetime, timedelta
from functools import lru_cache
from hashlib import blake2b

import polars as pl

from benchlake.models.records import Result
from benchlake.models.times import EPOCH

_SLOT_LENGTH = 16
_CONTENT_LENGTH = 8
_MICROSECOND = timedelta(microseconds=1)
# The origins. A raw file has more detail than its row in CSIT's lake, so at the same start it has the greater id.
RAW = 1
IMPORTED = 0

# `slot_of`, as an expression over the column `result_id`.
SLOT = pl.col("result_id").str.head(_SLOT_LENGTH)


Place = tuple[str, str | None, int | None]
"""The testbed, and the side and repeat of a per-patch build."""


@lru_cache(maxsize=2**14)  # run after run has the same tests
def slot(test_id: str, place: Place) -> str:
    """The first part of an id: the same for all results of one test at one place."""
    name = f"{test_id}\0{place[0]}\0{place[1]}\0{place[2]}"
    return blake2b(name.encode(), digest_size=_SLOT_LENGTH // 2).hexdigest()


def result_id(result: Result, place: Place, modified: int, origin: int = RAW) -> str:
    """The id of a result. `modified` is when its file was written, in microseconds."""
    content = zlib.crc32(result.source.encode())
    return f"{slot(result.test_id, place)}-{_age(result.start_time, origin, modified)}-{content:08x}"


@lru_cache(maxsize=1)  # the results of one file often have one time
def _age(start_time: datetime, origin: int, modified: int) -> str:
    """The middle of an id, which orders the results of a slot."""
    return f"{(start_time - EPOCH) // _MICROSECOND:015x}-{origin}{max(0, modified):015x}"


def beating(identifier: str, beaten: str) -> str:
    """An id greater than `beaten`: `identifier` itself if it is, or else one just above `beaten`.

    It is for a result that must replace another of its slot, even if it started earlier or its file is older.
    """
    if identifier.rpartition("-")[0] > beaten.rpartition("-")[0]:
        return identifier
    own_slot, start, age, _ = beaten.split("-")
    return f"{own_slot}-{start}-{int(age, 16) + 1:016x}-{identifier[-_CONTENT_LENGTH:]}"


def slot_of(identifier: str) -> str:
    return identifier[:_SLOT_LENGTH]


def slot_and_content(identifier: str) -> str:
    """The parts of an id that stay the same when the same result is stored again."""
    return slot_of(identifier) + identifier[-_CONTENT_LENGTH:]


def same_content(one: str, other: str) -> bool:
    """True if two ids end in the same checksum, so that their results say the same."""
    return one[-_CONTENT_LENGTH:] == other[-_CONTENT_LENGTH:]
