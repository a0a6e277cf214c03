"""`benchlake.Lake`, beside the same question to the REST API in the same process."""

import io
from collections.abc import Iterator
from functools import partial

import pandas as pd

from benchlake import Lake
from benchlake.dash_app.app import create_app
from benchlake.models.settings import Settings
from benchmarks.bench import Bench, expect, seconds_of
from benchmarks.table import Row


def queries(bench: Bench) -> Iterator[Row]:
    """`Lake` on the 130-day lab."""
    url = str(bench.lake("lab130"))
    lake = Lake(url)
    client = create_app(Settings(lake=url)).test_client()
    one = lake.measurements(metric="mrr").dropna(subset="value").iloc[-1]
    test = {"testbed": one["testbed"], "test_id": one["test_id"]}

    def download(name: str, filters: dict[str, str]) -> pd.DataFrame:
        answer = client.get(f"/api/v1/{name}", query_string=filters | {"format": "csv"})
        return pd.read_csv(io.BytesIO(answer.data), low_memory=False)

    for name, scope, filters in (
        ("measurements", "one test", test),
        ("measurements", "one testbed", {"testbed": one["testbed"]}),
        ("telemetry", "one test", test),
        *((name, "the whole lab", {}) for name in ("changes", "alerts", "failures", "compare")),
    ):
        ask = partial(getattr(lake, name), **filters)
        fetch = partial(download, name, filters)
        rows = len(ask())
        expect(f"rows of {name}", rows, len(fetch()))
        ours, theirs = bench.medians(partial(seconds_of, ask), partial(seconds_of, fetch))
        yield Row(f"`Lake.{name}`, {scope} ({rows:,} rows)", ours, "The API's CSV, into pandas", theirs, times=1)


CASES = [queries]
