"""The trials and histograms behind single results, read from the lake when a view asks for them."""

from collections import OrderedDict
from collections.abc import Collection
from threading import Lock

import polars as pl

from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import Lake
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import present_measure

MOST_RESULTS = 3000
"""How many results' trials are read at once, and kept in memory."""
MOST_TRIALS = 50

Trials = dict[tuple[int, str], list[float]]
_lock = Lock()


def trials(lake: Lake, snapshot: Snapshot, results: Collection[int]) -> Trials:
    """By result_index and metric, for the newest MOST_RESULTS of these.

    Over MOST_TRIALS are thinned to evenly spaced ranks, which keeps the least and the most.
    """
    wanted = sorted(set(results))[-MOST_RESULTS:]
    cache = _cache(snapshot)
    with _lock:
        found = {index: cache[index] for index in wanted if index in cache}
    if missing := [index for index in wanted if index not in found]:
        found |= {index: {} for index in missing}
        for part in read_details(lake, "measurements", snapshot.results[missing], ["metric", "unit", "trials"], 32):
            for index, stored_metric, unit, values in part.filter(pl.col("trials").list.len() > 0).rows():
                metric, (_, multiplier, divisor) = present_measure(stored_metric, unit)
                found[index][metric] = [value * multiplier / divisor for value in _thinned(values)]
    with _lock:
        for index, own in found.items():
            cache[index] = own
            cache.move_to_end(index)
        while len(cache) > MOST_RESULTS:
            cache.popitem(last=False)
    return {(index, metric): values for index, own in found.items() for metric, values in own.items()}


def histograms(lake: Lake, snapshot: Snapshot, result_index: int) -> dict[str, str]:
    """A result's encoded histograms, by name, such as `latency_forward_50`."""
    parts = read_details(lake, "histograms", snapshot.results[[result_index]], ["name", "hdrh"])
    return {name: encoded for part in parts for _, name, encoded in part.rows()}


def _thinned(values: list[float]) -> list[float]:
    if len(values) <= MOST_TRIALS:
        return values
    ranked = sorted(values)
    return [ranked[step * (len(ranked) - 1) // (MOST_TRIALS - 1)] for step in range(MOST_TRIALS)]


@per_snapshot
def _cache(_snapshot: Snapshot) -> OrderedDict[int, dict[str, list[float]]]:
    return OrderedDict()
