"""Which runs a view shows: those that the address names, as long as they fit its filters and each other."""

from typing import NamedTuple

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.naming import joined, place_name
from benchlake.dash_app.pages.telemetry.links import link_to_telemetry
from benchlake.dash_app.request import Request
from benchlake.etl.queries.telemetry.runs import are_counterparts, default_reference, find_run
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.rows import Row


class ChosenRuns(NamedTuple):
    """The rows of `snapshot.results` that a view shows."""

    run: Row
    ref: Row | None
    """None if the address names no reference that fits, and the test has no earlier run."""
    left_out: dict[str, Row]
    """The results that the address names and the view does not show, by their keys."""
    selected: Mask
    """For each result, whether the filters and the time range allow it as `run`."""


def choose_runs(snapshot: Snapshot, request: Request, selected: Mask, tests: pl.DataFrame) -> ChosenRuns:
    """The run and its reference. `tests` are the selected `telemetry_tests`, of which there must be one."""
    named = {key: find_run(snapshot, name) for key in ("run", "ref") if (name := request.get(key))}
    left_out = {}
    run = named.get("run")
    if run is None:
        run = _newest_run(snapshot, tests)
    elif not selected[run["result_index"]]:
        left_out["run"] = run
        # A narrower time range keeps the test.
        same_test = tests.filter(test_index=run["test_index"])
        run = _newest_run(snapshot, same_test if len(same_test) else tests)
    ref = named.get("ref")
    if ref and not _fits(ref, run, is_run_replaced="run" in left_out):
        left_out["ref"] = ref
        ref = None
    return ChosenRuns(run, ref or default_reference(snapshot, run), left_out, selected)


def _newest_run(snapshot: Snapshot, tests: pl.DataFrame) -> Row:
    return snapshot.results.row(tests["newest"][0], named=True)


def _fits(ref: Row, run: Row, *, is_run_replaced: bool) -> bool:
    """Whether `ref` can be the reference. One from another place counts only for the run that it was chosen for."""
    if is_run_replaced:
        return bool(ref["test_index"] == run["test_index"] and ref["result_index"] < run["result_index"])
    return are_counterparts(ref, run)


def left_out_notice(chosen: ChosenRuns, *, shows_reference: bool) -> Child:
    """Says which run or reference of the address is not shown, and why. None if all are."""
    lines: list[Child] = []
    if run := chosen.left_out.get("run"):
        anchor = el(html.A, _describe(run), href=link_to_telemetry(run))
        lines.append(["The filters or the time range leave out ", anchor, ". The newest run within them is shown. "])
    if shows_reference and (ref := chosen.left_out.get("ref")):
        reason = "was chosen for that run" if run else "is a run of another test"
        lines.append(f"The reference ({_describe(ref)}) {reason}, and is not used.")
    if not lines:
        return None
    # The next change takes these keys out of the address. Otherwise they would overrule a newly picked reference.
    return kit.notice(lines, stale_keys=" ".join(chosen.left_out) if shows_reference else None)


def _describe(run: Row) -> str:
    return f"build {run['build']} of {joined(run['test'], place_name(run))}"
