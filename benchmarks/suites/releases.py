"""Comparisons of releases on the 130-day lab, beside pandas and scipy on the same measurements."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import urlencode

import numpy as np
import polars as pl

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import Lake
from benchlake.etl.queries.comparisons import compare, default_question
from benchlake.etl.queries.measurements import export
from benchlake.etl.queries.releases.versions import releases
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from benchmarks.baselines import pandas_compare
from benchmarks.bench import Bench, expect, seconds_of
from benchmarks.processes import benchlake, free_port, serving
from benchmarks.site import fetch
from benchmarks.table import Row

FEW_TESTS = 85
BASELINE = "pandas and scipy, the table alone"


def comparisons(bench: Bench) -> Iterator[Row]:
    """Two releases compared."""
    yield from measured(bench, str(bench.lake("lab130")))


def measured(bench: Bench, lake: str) -> Iterator[Row]:
    snapshot = load_snapshot(Lake(lake))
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
    size, few = _few_tests(rows)

    def line(work: str, trial: Callable[[], float], baseline: Callable[[], object], under: int) -> Row:
        seconds, theirs = bench.medians(trial, partial(seconds_of, baseline))
        return Row(work, seconds * 1000, BASELINE, theirs * 1000, "ms", under=under)

    yield line(f"Two whole releases ({len(rows):,} rows), the query", partial(seconds_of, ours), plain, 300)
    with serving(benchlake("serve", "--lake", lake, "--port", str(port)), port, "/healthz") as server:
        time.sleep(3)  # the server fills its caches after it is ready
        fetch(server.address, "/comparisons")
        least = iter(np.linspace(1, 1.1, 3 * bench.repeat))  # No question is asked twice.

        def served(path: str, **keys: str) -> Callable[[], float]:
            return lambda: fetch(server.address, f"{path}?{urlencode({**keys, 'least': next(least)})}").seconds

        yield line(f"Comparison of {size} tests, server time", served("/comparisons", **few), lambda: plain(**few), 90)
        yield line("Two whole releases, server time", served("/comparisons"), plain, 300)
        yield line("Two whole releases as CSV", served("/api/v1/compare", format="csv"), lambda: plain().to_csv(), 500)


def _few_tests(rows: pl.DataFrame) -> tuple[int, dict[str, str]]:
    """The smallest choice of testbed, NIC and driver that has FEW_TESTS."""
    choices = rows.filter(metric="mrr").group_by("testbed", "nic", "driver", "metric").len()
    choice = choices.filter(pl.col("len") >= FEW_TESTS).sort("len", "testbed", "nic", "driver").row(0, named=True)
    return choice.pop("len"), choice


CASES = [comparisons]
