"""The trend of every trending series."""

import numpy as np
import polars as pl

from etl.snapshot.tables import offsets_of, rows_of
from models.detection import mdl
from models.settings import Settings

# Series are analysed in slices of about this many points, which bounds the memory used.
POINTS_PER_SLICE = 500_000
_GROUPS = {"series_index": pl.UInt32, "start": pl.Int64, "count": pl.UInt32, "level": pl.Float64, "stdev": pl.Float64}


def find_groups(results: pl.DataFrame, extents: pl.DataFrame, points: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    counts = extents["count"].to_numpy()
    starts = offsets_of(counts)[:-1]
    trending = np.flatnonzero(results["trending"].gather(points["result_index"].gather(starts)).to_numpy())
    slice_of = offsets_of(counts[trending])[:-1] // POINTS_PER_SLICE
    found = [pl.DataFrame(schema=_GROUPS)]
    for series in np.split(trending, np.flatnonzero(np.diff(slice_of)) + 1) if len(trending) else []:
        rows, offsets = rows_of(starts[series], counts[series]), offsets_of(counts[series])
        values = points["value"].to_numpy()[rows]
        first = np.union1d(offsets[:-1], mdl.find_steps(values, offsets))
        sizes = np.diff(first, append=len(values))
        level = np.add.reduceat(values, first) / sizes
        stdev = np.sqrt(np.add.reduceat((values - np.repeat(level, sizes)) ** 2, first) / sizes)
        series_index = series[np.searchsorted(offsets, first, side="right") - 1]
        found.append(pl.DataFrame([series_index, rows[first], sizes, level, stdev], _GROUPS, orient="col"))
    return pl.concat(found, rechunk=True)
