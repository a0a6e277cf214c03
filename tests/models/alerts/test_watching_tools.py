import polars as pl

from benchlake.models.alerts.watching import watch_columns
from benchlake.models.settings import Settings


def test_side_metrics_are_watched_only_without_a_main_one():
    metrics = ["time", "cpu_time", "counter:misses", "cpu_time"]
    series = pl.DataFrame({"metric": metrics, "test_index": [0, 0, 0, 1], "trending": True})
    assert watch_columns(series, Settings())["watched"].to_list() == [True, False, False, True]
