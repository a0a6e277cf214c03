"""The telemetry around changes that no graph nodes cover, read from the lake once and kept in the snapshot."""

import polars as pl

from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import Lake
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.causes.signals import SIGNAL_SCHEMA, compare_signals
from benchlake.models.telemetry import LABELS

# A signal is the same on whichever host the test ran.
_LABELS = [name for name in LABELS if name != "hostname"]


def read_signals(lake: Lake, snapshot: Snapshot, samples: pl.DataFrame, known: pl.DataFrame | None) -> pl.DataFrame:
    """Rows of SIGNAL_SCHEMA for these samples' changes, reading only for those that `known` lacks."""
    samples = samples.join(snapshot.change_nodes, "change", "anti")
    known = pl.DataFrame(schema=SIGNAL_SCHEMA) if known is None else known.join(samples, "change", "semi")
    wanted = samples.join(known, "change", "anti").filter(pl.col("is_after").n_unique().over("change") == 2)
    results = snapshot.results[wanted["result_index"].unique().sort()]
    found = read_details(lake, "telemetry", results, ("metric", *_LABELS, "other_labels", "value"), runs_together=10)
    values = pl.concat(part.group_by("result_index", signal=_name()).agg(pl.col("value").mean()) for part in found)
    around = values.join(wanted, "result_index").rename({"result_index": "run"})
    return pl.concat([known, compare_signals(around)]).sort("change", "signal")


def _name() -> pl.Expr:
    """Such as `queue_depth{queue=rx}`."""
    others = pl.col("other_labels").str.strip_chars("{}").str.replace_all(r'": ?"', "=").str.replace_all('"', "")
    labels = pl.concat_str(*(f"{name}=" + pl.col(name) for name in _LABELS), others, separator=",", ignore_nulls=True)
    return pl.when(labels == "").then("metric").otherwise(pl.col("metric") + "{" + labels + "}")
