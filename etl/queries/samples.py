"""The trials and histograms behind single results, read from the lake when a view asks for them."""

from collections import OrderedDict
from collections.abc import Collection
from threading import Lock

import polars as pl

from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import respell_measure

MOST_RESULTS = 3000
"""How many results' trials are read at once, and kept in memory."""
MOST_TRIALS = 50
"""Of one measurement. With MOST_RESULTS, this bounds the size of the cache."""
_RUNS_PER_BATCH = 32
"""Runs are read in batches, because each frame has a fixed cost however few rows it holds."""

Trials = dict[tuple[int, str], list[float]]
"""Trial values by result_index and metric."""
_TrialsByResult = dict[int, dict[str, list[float]]]
_lock = Lock()


def trials(lake: LakeStore, snapshot: Snapshot, results: Collection[int]) -> Trials:
    """The trial values of the newest MOST_RESULTS of these results, in base units.

    More than MOST_TRIALS are thinned to evenly spaced ranks, which keeps the least and the greatest.
    """
    wanted = sorted(set(results))[-MOST_RESULTS:]
    cache = _cache(snapshot)
    with _lock:
        found = {index: cache[index] for index in wanted if index in cache}
    if missing := [index for index in wanted if index not in found]:
        found |= _read_trials(lake, snapshot, missing)
    with _lock:
        for index, own in found.items():
            cache[index] = own
            cache.move_to_end(index)
        while len(cache) > MOST_RESULTS:
            cache.popitem(last=False)
    return {(index, metric): values for index, own in found.items() for metric, values in own.items()}


def histograms(lake: LakeStore, snapshot: Snapshot, result_index: int) -> dict[str, str]:
    """A result's encoded histograms, by name, such as `latency_forward_50`."""
    parts = read_details(lake, "histograms", snapshot.results[[result_index]], ["name", "hdrh"])
    return {name: encoded for part in parts for _, name, encoded in part.rows()}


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


@per_snapshot
def _cache(_snapshot: Snapshot) -> OrderedDict[int, dict[str, list[float]]]:
    """The trials read for this snapshot, by result_index and metric; the least recently used first."""
    return OrderedDict()
