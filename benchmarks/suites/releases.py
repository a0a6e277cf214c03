"""Comparisons on the 130-day lab, beside pandas and scipy on the same measurements."""

import time
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from urllib.parse import urlencode

import numpy as np
import polars as pl

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons import compare, default_question
from benchlake.etl.queries.measurements import export
from benchlake.etl.queries.releases.versions import releases
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from benchmarks.baselines import pandas_compare
from benchmarks.bench import Bench, expect, seconds_of
from benchmarks.interfaces import choose_subjects
from benchmarks.processes import benchlake, free_port, serving
from benchmarks.site import CACHE_FILL_SECONDS, fetch
from benchmarks.table import Row

FEW_TESTS = 85  # the size of selection that the target of 90 ms is for
BASELINE = "pandas and scipy, the table alone"


def comparisons(bench: Bench) -> Iterator[Row]:
    """Two releases compared."""
    lake = str(bench.lake("lab130"))
    snapshot = load_snapshot(LakeStore(lake))
    port = free_port()
    names = releases(snapshot)[-2:]
    measurements = export(snapshot, Selection((("release", ",".join(names)),))).drop_nulls("value")
    plain = partial(
        pandas_compare.compare, measurements.cast({pl.Categorical: pl.String}).to_pandas(), names[0], names[1]
    )
    ours = partial(compare, snapshot, default_question(snapshot), Settings())
    rows = ours().rows
    changes = [np.sort(np.asarray(table["change_percent"], float)) for table in (rows, plain())]
    expect("the baseline's changes", np.allclose(*(each[np.isfinite(each)] for each in changes)), True)
    size, few = _smallest_choice(rows, bench.amount(FEW_TESTS, small=1))

    def measure(work: str, trial: Callable[[], float], baseline: Callable[[], object], under: int) -> Row:
        seconds, theirs = bench.medians(trial, partial(seconds_of, baseline))
        return Row(work, seconds * 1000, BASELINE, theirs * 1000, "ms", under=under)

    yield measure(f"Two whole releases ({len(rows):,} rows), the query", partial(seconds_of, ours), plain, 300)
    with serving(benchlake("serve", "--lake", lake, "--port", str(port)), port, "/healthz") as server:
        time.sleep(CACHE_FILL_SECONDS)
        fetch(server.address, "/comparisons")
        # Each request has its own least change, so that no answer comes from a cache.
        least = iter(np.linspace(1, 1.1, 5 * bench.repeat + 1))

        def served(path: str, **keys: str) -> Callable[[], float]:
            return lambda: fetch(server.address, f"{path}?{urlencode({**keys, 'least': next(least)})}").seconds

        yield measure(
            f"Comparison of {size} tests, server time",
            served("/comparisons", view="rows", **few),
            lambda: plain(**few),
            90,
        )
        yield measure("Findings of two whole releases, server time", served("/comparisons"), plain, 500)
        swapped = {"ref": f"release={names[1]}", "cmp": f"release={names[0]}"}
        first = served("/comparisons", **swapped)()
        yield Row(
            "The same, with their telemetry still to read (once)",
            first * 1000,
            BASELINE,
            1000 * seconds_of(plain),
            "ms",
            under=500,
        )
        yield measure("Findings from the API", served("/api/v1/compare", findings="on"), plain, 500)
        yield measure("Rows of two whole releases, server time", served("/comparisons", view="rows"), plain, 300)
        yield measure(
            "Two whole releases as CSV", served("/api/v1/compare", format="csv"), lambda: plain().to_csv(), 500
        )


def _smallest_choice(rows: pl.DataFrame, fewest: int) -> tuple[int, dict[str, str]]:
    """Return the size and the filters of the smallest choice of testbed, NIC and driver that has `fewest` tests."""
    choices = rows.filter(metric="mrr").group_by("testbed", "nic", "driver", "metric").len()
    choice = choices.filter(pl.col("len") >= fewest).sort("len", "testbed", "nic", "driver").row(0, named=True)
    return choice.pop("len"), choice


def week_against_month(bench: Bench) -> Iterator[Row]:
    """The whole lab, a week against the month."""
    lake = str(bench.lake("lab130"))
    asked = choose_subjects(lake)
    measurements = export(load_snapshot(LakeStore(lake)), Selection.parse([], asked.month)).drop_nulls("value")
    # The baseline tells its sides apart by `release`.
    is_in_week = pl.col("start_time").dt.date() >= date.fromisoformat(asked.week)
    sides = measurements.select(*pandas_compare.KEY, "value", release=is_in_week.cast(pl.String))
    plain = partial(pandas_compare.compare, sides.cast({pl.Categorical: pl.String}).to_pandas(), "false", "true")
    port = free_port()
    with serving(benchlake("serve", "--lake", lake, "--port", str(port)), port, "/healthz") as server:
        time.sleep(CACHE_FILL_SECONDS)
        # Each request has its own least change, so that the comparison is made afresh.
        paths = (f"{asked.week_against_month}&least={least}" for least in np.linspace(1, 1.1, bench.repeat))
        ours, theirs = bench.medians(lambda: fetch(server.address, next(paths)).seconds, partial(seconds_of, plain))
    work = "The whole lab, a week against the month, server time"
    yield Row(work, ours * 1000, BASELINE, theirs * 1000, "ms", under=200)


CASES = [comparisons, week_against_month]
