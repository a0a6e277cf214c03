"""The table of queries. Each row is a command, an endpoint of the REST API, and a table of `Lake`.

The command line reads this table to print its help. So a query's module imports polars, and whatever uses it, only
inside its functions.
"""

from typing import Any

from benchlake.etl.queries.table import alerts, changes, compare, extents, failures, measurements, telemetry
from benchlake.etl.queries.table.query import Query

_ROWS: tuple[Query[Any], ...] = (
    Query(
        "alerts",
        "List the alerts that have a selected change, the greatest impact first.",
        alerts.rows,
        alerts.AlertOptions,
        brief_columns=alerts.brief_columns,
        count_records=alerts.count_records,
    ),
    Query(
        "changes",
        "List the steps found in each series, oldest first.",
        changes.rows,
        changes.ChangeOptions,
        brief_columns=changes.brief_columns,
    ),
    Query(
        "failures",
        "List the tests that failed or did not run, each with its state and known issue.",
        failures.rows,
        brief_columns=failures.brief_columns,
    ),
    Query(
        "compare",
        "Compare two selections, with a verdict for each test. By default, the latest release and the one before.",
        compare.rows,
        compare.CompareOptions,
        extent=extents.both_sides,
        count_records=compare.count_records,
    ),
    Query(
        "measurements",
        "List measurements, oldest first. A failed test is one row without a value.",
        measurements.rows,
        command_name="export",
        brief_columns=measurements.brief_columns,
        extent=extents.only_selected,
        read_slice=measurements.read_slice,
    ),
    Query(
        "telemetry",
        "List telemetry samples. `metric` may name one, such as vpp.runtime.clocks.",
        telemetry.rows,
        brief_columns=telemetry.brief_columns,
        open_keys=("metric",),
        extent=extents.only_selected,
        read_parts=telemetry.read_parts,
    ),
)
QUERIES = {query.name: query for query in _ROWS}
