"""The key of a row: digests of the reference's test and measure, then the same of the compared side.

Stored notes, decisions and links hold keys, so the digests must not change.
"""

from hashlib import blake2s

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.queries.comparisons.measures import measures_of
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.schemas import TEST_KEY
from benchlake.etl.snapshot.tables import Snapshot

TEST_KEY_LENGTH = 10
_MEASURE_KEY_LENGTH = 6
HALF_KEY_LENGTH = TEST_KEY_LENGTH + _MEASURE_KEY_LENGTH


def key_parts(snapshot: Snapshot, tests: pl.DataFrame, series: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """For some series of a side, the two digests that are its half of a row's key. `tests` are all that it has."""
    known = _test_digests(snapshot)
    indexes = tests["test_index"].to_numpy()
    is_new = known[indexes] == b""
    known[indexes[is_new]] = [_digest(row, TEST_KEY_LENGTH) for row in tests.select(TEST_KEY).filter(is_new).rows()]
    of_tests = pl.Series(known[indexes], dtype=pl.Binary).cast(pl.String)
    return of_tests.gather(series["test_row"]), _measure_digests(snapshot).gather(series["measure"])


@per_snapshot
def _measure_digests(snapshot: Snapshot) -> pl.Series:
    measures = measures_of(snapshot).table.select("metric", "unit").rows()
    return pl.Series([_digest(row, _MEASURE_KEY_LENGTH) for row in measures], dtype=pl.String)


@per_snapshot
def _test_digests(snapshot: Snapshot) -> NDArray[np.bytes_]:
    """A place for each test's digest. It is filled when a comparison first needs it."""
    return np.zeros(len(snapshot.tests), f"S{TEST_KEY_LENGTH}")


def _digest(names: tuple[str | None, ...], length: int) -> str:
    return blake2s("\n".join(name or "" for name in names).encode(), digest_size=length // 2).hexdigest()
