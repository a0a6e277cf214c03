"""The address of one run's telemetry."""

from benchlake.dash_app.links import link
from benchlake.etl.queries.telemetry.runs import run_name
from benchlake.models.rows import Row


def link_to_telemetry(result: Row) -> str:
    """The address that compares a row of `snapshot.results` with its reference. Its filters select its whole test."""
    test = {"test_id": result["test_id"], "testbed": result["testbed"] or None, "stream": result["stream"]}
    return link("/telemetry", **test, view="diff", run=run_name(result))
