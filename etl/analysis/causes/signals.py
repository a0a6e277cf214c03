"""Any other telemetry as a kind of cause: which signals moved with a change."""

import polars as pl

from benchlake.etl.analysis.causes.kind import CauseKind
from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.causes.cause import Cause
from benchlake.models.causes.signals import SIGNAL_SCHEMA, compare_signals, describe_signals
from benchlake.models.csit.telemetry_labels import LABELS

# A signal is the same on whichever host the test ran.
_LABELS = [name for name in LABELS if name != "hostname"]
# A run's telemetry can be large, so few are held before they are reduced to means.
_RUNS_TOGETHER = 10


class Signals(CauseKind):
    name = "signals"
    schema = SIGNAL_SCHEMA

    def read(self, lake: LakeStore, results: pl.DataFrame) -> pl.DataFrame:
        columns = ("metric", *_LABELS, "other_labels", "value")
        parts = read_details(lake, "telemetry", results, columns, runs_together=_RUNS_TOGETHER)
        return pl.concat(part.group_by("result_index", signal=_name()).agg(pl.col("value").mean()) for part in parts)

    def compare(self, samples: pl.DataFrame) -> pl.DataFrame:
        return compare_signals(samples)

    def describe(self, compared: pl.DataFrame, changes: pl.DataFrame) -> Cause:
        return Cause(describe_signals(compared))


def _name() -> pl.Expr:
    """A sample's metric with its labels, such as `queue_depth{queue=rx}`."""
    others = pl.col("other_labels").str.strip_chars("{}").str.replace_all(r'": ?"', "=").str.replace_all('"', "")
    labels = pl.concat_str(*(f"{name}=" + pl.col(name) for name in _LABELS), others, separator=",", ignore_nulls=True)
    return pl.when(labels == "").then("metric").otherwise(pl.col("metric") + "{" + labels + "}")
