"""The table of endpoints. It drives the routes, the checks of their keys and the OpenAPI description."""

import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from benchlake.dash_app.request import Request
from benchlake.etl.queries import comparisons
from benchlake.etl.queries.alerts import alerts
from benchlake.etl.queries.comparisons.explanations import with_explanations
from benchlake.etl.queries.lab.failures import failures
from benchlake.etl.queries.measurements import export_batches, export_slice, select_results
from benchlake.etl.queries.output import Rows
from benchlake.etl.queries.telemetry.samples import telemetry_batches
from benchlake.etl.queries.trends.changes import changes
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KNOWN_ISSUES
from benchlake.etl.triage.row_notes import ROW_NOTES
from benchlake.models.comparison import LEAST_PERCENT
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection

_TRUTHS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}

log = logging.getLogger(__name__)


class Parameter(NamedTuple):
    name: str
    description: str
    type: str = "string"
    repeats: bool = False
    required: bool = False


class Endpoint(NamedTuple):
    name: str
    summary: str
    rows: Callable[[Request, Selection], Rows]
    """What the command of the same purpose prints. Its own parameters are in the request."""
    parameters: tuple[Parameter, ...] = ()
    parts_from: Callable[[Request, Selection, int], Iterator[pl.DataFrame]] | None = None
    """For rows that are costly to read: the same ones in parts, from the nth part on. They are not counted."""
    slice_of: Callable[[Snapshot, Selection, int, int], tuple[pl.DataFrame, int]] | None = None
    """For very many rows: the slice with this start and size, and the count of them all."""
    open_keys: tuple[str, ...] = ()
    """Filter keys that may have values which the snapshot does not know."""


def flag(request: Request, key: str) -> bool:
    if (value := request.get(key, "false").lower()) not in _TRUTHS:
        raise UsageError(f"{key}={value} is not known; use true or false")
    return _TRUTHS[value]


def _alerts(request: Request, selection: Selection) -> Rows:
    unconfirmed = flag(request, "unconfirmed")
    statuses = request.get_all("status")
    return alerts(request.snapshot, request.board, selection, unconfirmed=unconfirmed, statuses=statuses)


def _compared(request: Request, selection: Selection) -> Rows:
    snapshot = request.snapshot
    question = comparisons.Question.parse(
        snapshot,
        request.get_all("ref"),
        request.get_all("cmp"),
        selection,
        normalise=flag(request, "normalise"),
        drop_outliers=flag(request, "drop_outliers"),
        least_percent=comparisons.parse_percent(request.get("least", str(LEAST_PERCENT))),
    )
    found = comparisons.compare(snapshot, question, request.settings)
    if flag(request, "unpaired"):
        return found.unpaired
    rows = found.rows
    if flag(request, "unexplained"):
        rows = with_explanations(found, request.board, request.journals.read(ROW_NOTES)).filter("unexplained")
    shown = request.get_all("verdict"), request.get("sort"), request.get("q"), request.get("family", "all")
    return comparisons.table(comparisons.arranged(rows, *shown))


def _telemetry_by_run(request: Request, selection: Selection, first: int) -> Iterator[pl.DataFrame]:
    results = select_results(request.snapshot, selection.without("metric")).filter("has_telemetry")
    for job, build in results.select("job", "build").unique(maintain_order=True).slice(first).rows():
        parts = telemetry_batches(request.lake, request.snapshot, selection.narrowed(job=job, build=build), log.debug)
        yield pl.concat(parts).filter(job=job, build=build)  # Filters ignore case, and runs do not.


UNCONFIRMED = Parameter("unconfirmed", "Also those that only the newest run shows.", "boolean")
STATUS = Parameter("status", "open, acknowledged, expected, false_alarm or fixed; `a,b` means either.", repeats=True)
COMPARISON = (
    Parameter("ref", "The reference, as KEY=VALUE. By default, the release before the latest.", repeats=True),
    Parameter("cmp", "What is compared with it, as KEY=VALUE. By default, the latest release.", repeats=True),
    Parameter("normalise", "Scale results to a 2 GHz processor.", "boolean"),
    Parameter("drop_outliers", "Leave out extreme outliers.", "boolean"),
    Parameter("least", "The least change that matters, in percent.", "number"),
    Parameter("verdict", "worse, better, unclear or too_few; `a,b` means either.", repeats=True),
    Parameter("family", "throughput, bandwidth, latency or other."),
    Parameter("unexplained", "Only regressions without a note or a triaged alert.", "boolean"),
    Parameter("q", "Words that a row's names must all have."),
    Parameter("sort", "A column; `-column` descends. By default, the worst come first."),
    Parameter("unpaired", "List the failed, vanished and new tests instead.", "boolean"),
)

ENDPOINTS = [
    Endpoint(
        "measurements",
        "One row a measurement, oldest first. A failed test is one row without a value.",
        lambda request, selection: export_batches(request.snapshot, selection),
        slice_of=export_slice,
    ),
    Endpoint(
        "telemetry",
        "One row a telemetry sample. `metric` may name one, such as vpp.runtime.clocks.",
        lambda request, selection: telemetry_batches(request.lake, request.snapshot, selection),
        parts_from=_telemetry_by_run,
        open_keys=("metric",),
    ),
    Endpoint(
        "changes",
        "The steps found in each series, oldest first.",
        lambda request, selection: changes(request.snapshot, selection, unconfirmed=flag(request, "unconfirmed")),
        (UNCONFIRMED,),
    ),
    Endpoint("alerts", "The alerts that have a selected change, by impact.", _alerts, (STATUS, UNCONFIRMED)),
    Endpoint(
        "failures",
        "One row for each job and test that failed or was not run.",
        lambda request, selection: failures(request.snapshot, selection, request.journals.read(KNOWN_ISSUES)),
    ),
    Endpoint("compare", "One row for each pair of series, with its change and verdict.", _compared, COMPARISON),
]
