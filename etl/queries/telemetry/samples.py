"""The telemetry samples of a selection."""

import difflib
import logging
from collections.abc import Callable, Iterator

import polars as pl

from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import Lake
from benchlake.etl.queries.measurements import select_results
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.selection import Selection
from benchlake.models.telemetry import LABEL_COLUMNS

_SAMPLE_COLUMNS = ("metric", "node_name", "value", "time", *(name for name in LABEL_COLUMNS if name != "node_name"))

log = logging.getLogger(__name__)


def telemetry_batches(
    lake: Lake, snapshot: Snapshot, selection: Selection, warn: Callable[[str], None] = log.warning
) -> Iterator[pl.DataFrame]:
    """One row a sample, a run at a time. `metric` names a telemetry metric, or a measurement that the tests have.

    Only reading every run can show that none has a metric, so `warn` hears of a likely misspelling before that.
    """
    named = {piece.strip().casefold() for text in selection.values("metric") for piece in text.split(",")}
    of_tests = named & {name.casefold() for name in snapshot.series["metric"].unique()}
    of_samples = list(named - of_tests)
    selection = selection.narrowed(metric=",".join(of_tests)) if of_tests else selection.without("metric")
    results = select_results(snapshot, selection).filter("has_telemetry")
    owners = snapshot.results.select("job", "build", "testbed", "test_id", "side", "repeat")
    unseen = set(of_samples)
    doubted = set[str]()
    for samples in read_details(lake, "telemetry", results, _SAMPLE_COLUMNS):
        if unseen:
            present = {name.lower() for name in samples["metric"].unique()}
            unseen -= present
            for name in sorted(unseen - doubted):
                if nearest := difflib.get_close_matches(name[:200], present, n=1, cutoff=0.8):
                    doubted.add(name)
                    warn(f"no sample so far has metric={name!r}; did you mean {nearest[0]}?")
        if of_samples:
            samples = samples.filter(pl.col("metric").str.to_lowercase().is_in(of_samples))
        described = samples.with_columns(*owners[samples["result_index"]])
        yield described.select("job", "build", "testbed", "test_id", *_SAMPLE_COLUMNS, "side", "repeat")
    for name in sorted(unseen - doubted):
        warn(f"no selected sample has metric={name!r}")
