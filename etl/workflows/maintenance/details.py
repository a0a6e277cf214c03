"""A run's four detail files as they are, and what its derived ones should hold."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pyarrow as pa

from benchlake.etl.ingest.runs.rows import cost_rows
from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.schemas import CODE_AND_TEST, COSTS, MEASUREMENTS, ROW_ORDER, TABLES
from benchlake.etl.snapshot.schemas import distinct_rows
from benchlake.etl.storage import Stored
from benchlake.models.csit.node_costs import COST_COLUMNS, node_costs, thread_counters
from benchlake.models.errors import DamagedLakeError
from benchlake.models.telemetry_samples import LABEL_COLUMNS, Samples

# Costs are sums in single precision, and the order of their terms is free.
COST_TOLERANCE = 1e-5


@dataclass
class DetailFile:
    """One of a run's files other than `results`: its measurements, telemetry, histograms or costs."""

    table: str
    key: str
    stored: Stored | None
    """None if the file is missing."""
    is_damaged: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    """The number of rows, by result id."""
    schema: pl.Schema = field(default_factory=pl.Schema)
    """The columns that it should have."""

    def groups(self, owners: Collection[str] | None = None) -> Iterator[pl.DataFrame]:
        """The row groups, with only the rows of the result ids in `owners`. A missing or damaged file has none."""
        if self.stored is not None and not self.is_damaged:
            for group in parquet.read_groups(pa.BufferReader(self.stored.data)):
                rows = group.select(self.schema.names()).cast(self.schema)
                yield rows if owners is None else rows.filter(pl.col("result_id").is_in(list(owners)))

    def rows(self, owners: Collection[str] | None = None) -> pl.DataFrame:
        """The same rows as `groups` gives, in one table."""
        return pl.concat([pl.DataFrame(schema=self.schema), *self.groups(owners)])


def read_detail(lake: LakeStore, table: str, run: RunId) -> DetailFile:
    """Read a run's file of `table`, and count its rows. A file that cannot be decoded is marked as damaged."""
    key = run_key(table, run)
    detail = DetailFile(table, key, lake.storage.read_optional(key), schema=TABLES[table])
    try:
        with parquet.decoding(key):
            if table == "measurements" and detail.stored and "commit" not in pl.read_parquet_schema(detail.stored.data):
                detail.schema = pl.Schema(
                    {name: kind for name, kind in MEASUREMENTS.items() if name not in CODE_AND_TEST}
                )
            for group in detail.groups():
                detail.counts.update(dict(group["result_id"].fill_null("").value_counts().rows()))
    except DamagedLakeError:
        return DetailFile(table, key, detail.stored, is_damaged=True, schema=TABLES[table])
    return detail


def derive_costs(telemetry: DetailFile, results: pl.DataFrame) -> pl.DataFrame:
    """The costs of these results, from their stored samples."""
    owners = results.select("build", *ROW_ORDER).sort(ROW_ORDER)
    identifiers = owners["result_id"].to_list()
    counters = [
        thread_counters(_as_samples(group, identifiers)) for group in telemetry.groups(identifiers) if len(group)
    ]
    if not counters:
        return pl.DataFrame(schema=COSTS)
    return cost_rows(owners, node_costs(pl.concat(counters, rechunk=True)))


def same_costs(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    """True if two tables of costs have the same rows, with figures that agree within COST_TOLERANCE."""
    if not one.drop(COST_COLUMNS).equals(other.drop(COST_COLUMNS)):
        return False
    ours, theirs = (each.select(COST_COLUMNS).to_numpy() for each in (one, other))
    return np.allclose(ours, theirs, rtol=COST_TOLERANCE, atol=0, equal_nan=True)


def _as_samples(rows: pl.DataFrame, identifiers: list[str]) -> Samples:
    """Stored telemetry rows in the form that ingest decodes them to. `owner` is a position in `identifiers`."""
    metrics, metric = distinct_rows(rows.select("metric"))
    label_sets, label_set = distinct_rows(rows.select(LABEL_COLUMNS))
    return Samples(
        owner=rows["result_id"].cast(pl.Enum(identifiers)).to_physical().to_numpy().astype(np.int32),
        metric=metric.to_numpy().astype(np.int32),
        label_set=label_set.to_numpy().astype(np.int32),
        value=rows["value"].to_numpy(),
        time=rows["time"].dt.epoch("ms").to_numpy(),
        metrics=metrics["metric"].to_list(),
        label_sets=label_sets.rows(),
        bad_lines=np.zeros(len(identifiers), np.intp),
    )
