"""The steps in the selected series."""

import polars as pl

from benchlake.etl.snapshot.matching import select_changes
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.selection import Selection


def changes(snapshot: Snapshot, selection: Selection, *, unconfirmed: bool = False) -> pl.DataFrame:
    """One row a change, oldest first."""
    found = select_changes(snapshot, selection, unconfirmed=unconfirmed).sort("result_index", "series_index")
    first = snapshot.results.select("testbed", "test_id", "start_time", "job", "build", "dut_version")
    previous = snapshot.results.select(previous_build="build", previous_dut_version="dut_version")
    described = found.with_columns(*first[found["result_index"]], *previous[found["previous_result_index"]])
    return described.select(
        *("testbed", "test_id", "metric", "start_time", "direction", "change_percent", "before", "after", "unit"),
        *("job", "previous_build", "build", "previous_dut_version", "dut_version"),
        *("confirmed", "drift", "alert"),
    )
