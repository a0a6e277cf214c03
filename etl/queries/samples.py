"""The trials and histograms behind single results, read from the lake when a view asks for them."""

import weakref
from collections.abc import Collection

import polars as pl

from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.bounded_cache import BoundedCache
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import respell_measure

MOST_RESULTS = 3000
"""How many results' trials are read at once."""
MOST_TRIALS = 50
"""Of one measurement."""
MOST_BYTES = 16 * 2**20
"""Of the trials that are kept. That holds MOST_RESULTS with two measurements of MOST_TRIALS each."""
# What Python takes for a result's key and dict, for a list, and for a float in it.
_RESULT_BYTES = 500
_LIST_BYTES = 100
_TRIAL_BYTES = 32
_RUNS_PER_BATCH = 128
"""Runs are read in batches, because each frame has a fixed cost however few rows it holds."""

Trials = dict[tuple[int, str], list[float]]
"""Trial values by result_index and metric."""
_TrialsByResult = dict[int, dict[str, list[float]]]


def _size_of(by_metric: dict[str, list[float]]) -> int:
    return _RESULT_BYTES + sum(_LIST_BYTES + _TRIAL_BYTES * len(values) for values in by_metric.values())


_kept: BoundedCache[dict[str, list[float]]] = BoundedCache(MOST_BYTES, _size_of)


def trials(lake: LakeStore, snapshot: Snapshot, results: Collection[int]) -> Trials:
    """The trial values of the newest MOST_RESULTS of these results, in base units.

    More than MOST_TRIALS are thinned to evenly spaced ranks, which keeps the least and the greatest.
    """
    wanted = sorted(set(results))[-MOST_RESULTS:]
    # Row numbers hold only within a snapshot. A weak reference lets a superseded one be freed.
    source = weakref.ref(snapshot)
    found = {index: own for index in wanted if (own := _kept.get((source, index))) is not None}
    if missing := [index for index in wanted if index not in found]:
        found |= _read_trials(lake, snapshot, missing)
        for index in missing:
            _kept.put((source, index), found[index])
    return {(index, metric): values for index, own in found.items() for metric, values in own.items()}


def histograms(lake: LakeStore, snapshot: Snapshot, results: Collection[int]) -> dict[int, dict[str, str]]:
    """Each result's encoded histograms, by name, such as `latency_forward_50`."""
    found: dict[int, dict[str, str]] = {index: {} for index in results}
    for batch in read_details(lake, "histograms", snapshot.results[list(found)], ["name", "hdrh"], _RUNS_PER_BATCH):
        for index, name, encoded in batch.rows():
            found[index][name] = encoded
    return found


def _read_trials(lake: LakeStore, snapshot: Snapshot, results: list[int]) -> _TrialsByResult:
    """Read trials from the lake. A result without any gets an empty entry, so that it is cached too."""
    found: _TrialsByResult = {index: {} for index in results}
    columns = ["metric", "unit", "trials"]
    for batch in read_details(lake, "measurements", snapshot.results[results], columns, _RUNS_PER_BATCH):
        for index, stored_metric, unit, values in batch.filter(pl.col("trials").list.len() > 0).rows():
            metric, (_, multiplier, divisor) = respell_measure(stored_metric, unit)
            found[index][metric] = [value * multiplier / divisor for value in _thinned(values)]
    return found


def _thinned(values: list[float]) -> list[float]:
    if len(values) <= MOST_TRIALS:
        return values
    ranked = sorted(values)
    return [ranked[step * (len(ranked) - 1) // (MOST_TRIALS - 1)] for step in range(MOST_TRIALS)]
