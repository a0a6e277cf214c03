"""The telemetry samples of a selection."""

from collections.abc import Iterator

import polars as pl

from etl.lake.lake import Lake
from etl.queries.details import read_details
from etl.queries.measurements import select_results
from etl.queries.selection import Selection
from etl.snapshot.tables import Snapshot
from models.telemetry import LABEL_COLUMNS

_SAMPLE_COLUMNS = ("metric", "node_name", "value", "time", *(name for name in LABEL_COLUMNS if name != "node_name"))


def telemetry_batches(lake: Lake, snapshot: Snapshot, selection: Selection) -> Iterator[pl.DataFrame]:
    """One row a sample, a run at a time. `metric` names a telemetry metric, or a measurement that the tests have."""
    named = {piece.strip().casefold() for text in selection.values("metric") for piece in text.split(",")}
    of_tests = named & {name.casefold() for name in snapshot.extents["metric"].unique()}
    of_samples = list(named - of_tests)
    selection = selection.narrowed(metric=",".join(of_tests)) if of_tests else selection.without("metric")
    results = select_results(snapshot, selection).filter("has_telemetry")
    owners = snapshot.results.select("job", "build", "testbed", "test_id", "side", "repeat")
    for samples in read_details(lake, "telemetry", results, _SAMPLE_COLUMNS):
        if of_samples:
            samples = samples.filter(pl.col("metric").str.to_lowercase().is_in(of_samples))
        described = samples.with_columns(*owners[samples["result_index"]])
        yield described.select("job", "build", "testbed", "test_id", *_SAMPLE_COLUMNS, "side", "repeat")
