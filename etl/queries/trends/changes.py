"""The steps in the selected series."""

import polars as pl

from etl.queries.matching import conditions
from etl.queries.measurements import result_mask
from etl.queries.selection import SERIES_KEYS, Selection
from etl.snapshot.tables import Snapshot


def select_changes(snapshot: Snapshot, selection: Selection, *, unconfirmed: bool = False) -> pl.DataFrame:
    """Rows of `snapshot.changes` whose first result at the new level is selected, with metric, unit and better."""
    found = snapshot.changes.filter(result_mask(snapshot, selection)[snapshot.changes["result_index"].to_numpy()])
    found = found if unconfirmed else found.filter("confirmed")
    found = found.hstack(snapshot.extents.select("metric", "unit", "better")[found["series_index"]])
    return found.filter(wanted) if (wanted := conditions(snapshot, selection, SERIES_KEYS)) else found


def changes(snapshot: Snapshot, selection: Selection, *, unconfirmed: bool = False) -> pl.DataFrame:
    """One row a change, oldest first."""
    found = select_changes(snapshot, selection, unconfirmed=unconfirmed).sort("result_index", "series_index")
    first = snapshot.results.select("testbed", "test_id", "start_time", "job", "build", "dut_version")
    previous = snapshot.results.select(previous_build="build", previous_dut_version="dut_version")
    return found.with_columns(*first[found["result_index"]], *previous[found["previous_result_index"]]).select(
        *("testbed", "test_id", "metric", "start_time", "direction", "change_percent", "before", "after", "unit"),
        *("job", "previous_build", "build", "previous_dut_version", "dut_version"),
        *("confirmed", "drift", "alert"),
    )
