"""The key of a row: digests of the reference's test and measure, then the same of the compared side.

Stored notes, decisions and links hold keys, so the digests must not change.
"""

from hashlib import blake2s

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.schemas import TEST_KEY
from benchlake.etl.snapshot.tables import Snapshot

TEST_KEY_LENGTH = 10
_MEASURE_KEY_LENGTH = 6
HALF_KEY_LENGTH = TEST_KEY_LENGTH + _MEASURE_KEY_LENGTH


def series_keys(snapshot: Snapshot, tests: pl.DataFrame, series: pl.DataFrame) -> pl.Series:
    """For each of some series of a side, its half of a row's key. `tests` are all that the side has."""
    known = _test_digests(snapshot)
    indexes = tests["test_index"].to_numpy()
    is_new = known[indexes] == b""
    known[indexes[is_new]] = [_digest(row, TEST_KEY_LENGTH) for row in tests.select(TEST_KEY).filter(is_new).rows()]
    measures = series.select("metric", "unit").unique()
    digests = [_digest(row, _MEASURE_KEY_LENGTH) for row in measures.rows()]
    measures = measures.with_columns(digest=pl.Series(digests, dtype=pl.String))
    own = series.select("metric", "unit").join(measures, ["metric", "unit"], nulls_equal=True, maintain_order="left")
    return pl.Series(known[indexes], dtype=pl.Binary).cast(pl.String).gather(series["test_row"]) + own["digest"]


@per_snapshot
def _test_digests(snapshot: Snapshot) -> NDArray[np.bytes_]:
    """A place for each test's digest. It is filled when a comparison first needs it."""
    return np.zeros(len(snapshot.tests), f"S{TEST_KEY_LENGTH}")


def _digest(names: tuple[str | None, ...], length: int) -> str:
    return blake2s("\n".join(name or "" for name in names).encode(), digest_size=length // 2).hexdigest()
