"""The telemetry samples of a selection."""

import difflib
import logging
from collections.abc import Callable, Iterator

import polars as pl

from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.prunings import read_pruned
from benchlake.etl.queries.measurements import select_results
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.selection import Selection
from benchlake.models.telemetry_samples import LABEL_COLUMNS

_SAMPLE_COLUMNS = ("metric", "node_name", "value", "time", *(name for name in LABEL_COLUMNS if name != "node_name"))
_LEAST_SIMILARITY = 0.8
"""A name is called a misspelling only if it is this close to another, since a later run may still have it."""

log = logging.getLogger(__name__)


def telemetry_batches(
    lake: LakeStore, snapshot: Snapshot, selection: Selection, warn: Callable[[str], None] = log.warning
) -> Iterator[pl.DataFrame]:
    """Yield the selected samples, one row each, a run at a time.

    The filter `metric` names a telemetry metric, or a measurement that the tests have. Only reading every run can show
    that none has a metric, so `warn` is called for a likely misspelling before that.
    """
    named = {piece.strip().casefold() for text in selection.values("metric") for piece in text.split(",")}
    of_tests = named & {name.casefold() for name in snapshot.series["metric"].unique()}
    of_samples = list(named - of_tests)
    selection = selection.narrowed(metric=",".join(of_tests)) if of_tests else selection.without("metric")
    results = select_results(snapshot, selection).filter("has_telemetry")
    if notice := read_pruned(lake).telemetry_notice(results):
        warn(notice)
    owners = snapshot.results.select("job", "build", "testbed", "test_id", "side", "repeat")
    unseen = set(of_samples)
    warned = set[str]()
    for samples in read_details(lake, "telemetry", results, _SAMPLE_COLUMNS):
        if unseen:
            present = {name.lower() for name in samples["metric"].unique()}
            unseen -= present
            for name in sorted(unseen - warned):
                if nearest := difflib.get_close_matches(name[:200], present, n=1, cutoff=_LEAST_SIMILARITY):
                    warned.add(name)
                    warn(f"no sample so far has metric={name!r}; did you mean {nearest[0]}?")
        if of_samples:
            samples = samples.filter(pl.col("metric").str.to_lowercase().is_in(of_samples))
        described = samples.with_columns(*owners[samples["result_index"]])
        yield described.select("job", "build", "testbed", "test_id", *_SAMPLE_COLUMNS, "side", "repeat")
    for name in sorted(unseen - warned):
        warn(f"no selected sample has metric={name!r}")
