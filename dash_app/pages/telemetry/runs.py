"""One run's telemetry, and the difference between two runs."""

from functools import partial

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.breakdown import SIDES
from benchlake.dash_app.figures.telemetry import workers_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import joined, link_to_build, link_to_test, place_name
from benchlake.dash_app.pages.address_keys import without_stale_sort
from benchlake.dash_app.pages.alerts.cause import before_and_after, breakdown_chart
from benchlake.dash_app.pages.telemetry.chosen_runs import ChosenRuns
from benchlake.dash_app.pages.trending.lens import range_keys
from benchlake.dash_app.request import Request
from benchlake.etl.lake.prunings import read_pruned
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.telemetry import runs as query
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.causes.cause import Breakdown
from benchlake.models.causes.graph_nodes import MEASURE_LABELS
from benchlake.models.csit.counters import describe_counter
from benchlake.models.rows import Row

RUNTIME_COUNTERS = [f"vpp.runtime.{name}" for name in ("calls", "vectors", "suspends", "clocks", "vectors_calls")]
LABELS = {"hook": "DUT", "rate": "Load", "thread_name": "Thread", "node_name": "Name", "state": "State"}
"""The heading for each label of a sample that gets a column."""
SMALL_PERCENT = 3
"""Two single runs always differ a little, so a difference up to this gets no colour."""
NODES_DRAWN = 8
"""The chart shows the largest differences only. The table has every node."""
PER_THREAD = "thread_percent"
"""The column with a node's share of its thread. Only VPP's runtime counters give it."""


def run_view(snapshot: Snapshot, request: Request, chosen: ChosenRuns) -> Child:
    """One run's counters by node and thread, and its packets per worker."""
    return [_run_picker(request, "run", "Run", chosen.run, chosen.selected), _run_tables(snapshot, request, chosen.run)]


def _run_tables(snapshot: Snapshot, request: Request, run: Row) -> Child:
    if not run["has_telemetry"]:
        return _run_without_telemetry(run)
    samples = query.read_result(request.lake, snapshot, "telemetry", run["result_index"])
    if notice := read_pruned(request.lake).telemetry_notice(snapshot.results[[run["result_index"]]]):
        return kit.empty_state("This run's telemetry was pruned", f"{notice}. Any node costs are kept.")
    nodes = query.runtime(samples)
    # In CSIT's results a hook is a device under test. Elsewhere it is any place that was sampled.
    labels = LABELS if contents(snapshot).network_metrics else LABELS | {"hook": "Hook"}
    columns = [Column(name, label) for name, label in labels.items() if nodes[name].count()]
    if PER_THREAD in nodes.columns:
        figures = [name for name in (*RUNTIME_COUNTERS, "vpp.inst_and_clock.ipc") if name in nodes.columns]
        columns += [Column(name, describe_counter(name).label) for name in figures]
        columns.append(Column(PER_THREAD, "% of thread"))
    else:
        columns += [Column(name, name) for name in nodes.columns if name not in LABELS and nodes[name].count()]
    sortable = without_stale_sort(request, "runtime", columns)
    table = kit.table(sortable, nodes, columns, name="runtime", title="Runtime")
    return [table, _workers_section(request, query.workers(samples))]


def _run_without_telemetry(run: Row) -> Child:
    build = kit.button("Open the build", link_to_build(run), primary=True)
    if run["passed"]:
        return kit.empty_state("This run has no telemetry", "Choose another run above.", build)
    message = run["message"] or "It left no message."
    return kit.empty_state("This run failed, and has no telemetry", message, build, icon="alert")


def _workers_section(request: Request, workers: pl.DataFrame) -> Child:
    if workers.is_empty():
        return None
    title = "Packets per worker"
    chart = kit.chart(workers_figure(workers.to_dicts()), title, height=60 + 24 * len(workers))
    labels = LABELS | {"packets": "Packets", "percent": "%"}
    columns = [Column(name, label) for name, label in labels.items() if name in workers.columns]
    table = kit.table(request, workers, columns, name="workers", title="Workers")
    return kit.grid(kit.card(chart, title=title), table, column=480, stretch=True)


def difference_view(snapshot: Snapshot, request: Request, chosen: ChosenRuns) -> Child:
    """What each node costs in the run against its reference. If they cannot be compared, the run alone."""
    run = chosen.run
    ref = chosen.ref
    pickers = [
        _run_picker(request, "ref", "Reference", ref or run),
        _run_picker(request, "run", "Compared", run, chosen.selected),
    ]
    if not run["has_telemetry"]:
        return [pickers, _run_without_telemetry(run)]
    reason = "This test has no earlier run with telemetry"
    if ref:
        before = query.read_result(request.lake, snapshot, "costs", ref["result_index"])
        after = query.read_result(request.lake, snapshot, "costs", run["result_index"])
        if len(nodes := query.difference(before, after)):
            return [pickers, _other_place_notice(request, run, ref), _node_differences(request, nodes)]
        reason = "These runs have no costs per node in common"
    return [pickers, kit.notice(f"{reason}, so the compared run is shown alone."), _run_tables(snapshot, request, run)]


def _other_place_notice(request: Request, run: Row, ref: Row) -> Child:
    """Says that the two runs differ in more than their code; None if they have one testbed and one test id."""
    if all(ref[name] == run[name] for name in ("testbed", "test_id")):
        return None
    names = [place_name(ref), place_name(run)]
    if names[0] == names[1]:
        names = [ref["test_id"], run["test_id"]]
    places = f"The reference is of {names[0]}, and the compared run of {names[1]}."
    own = el(html.A, "Use the default reference", href=request.link(ref=None))
    return kit.notice([places, " A difference may come from that, and not from the code. ", own])


def _node_differences(request: Request, nodes: pl.DataFrame) -> Child:
    """The chart and the table of `query.difference`."""
    totals = nodes.group_by("hook", "rate").agg(pl.col("clocks_before", "clocks_after").sum()).sort("hook", "rate")
    note = "; ".join(f"{joined(hook, rate)}: {old:.1f} → {new:.1f} clocks" for hook, rate, old, new in totals.rows())
    # A node's name needs its DUT and load only if the runs have several.
    parts = ("node_name", "hook", "rate") if len(totals) > 1 else ("node_name",)
    drawn = nodes.head(NODES_DRAWN)
    names = pl.Series("node", [joined(*row) for row in drawn.select(parts).rows()])
    breakdown = Breakdown(drawn.with_columns(names), part="node", measures=MEASURE_LABELS, per="packet")
    title = "Cost per received packet, the largest differences first"
    chart = breakdown_chart(breakdown, title)
    legend = kit.legend(zip(SIDES.values(), ("Reference", "Compared"), (None, None), strict=True))
    columns = [
        *(Column(part, LABELS[part], wrap=part == "node_name") for part in parts),
        Column("difference", "Difference", _difference_badge),
        *(
            Column(f"{measure}_after", label, partial(before_and_after, measure))
            for measure, label in MEASURE_LABELS.items()
            if nodes[f"{measure}_after"].count()
        ),
    ]
    sortable = without_stale_sort(request, "difference", columns)
    table = kit.table(sortable, nodes, columns, name="difference", title="Nodes, per packet")
    return [kit.card(chart, title=title, note=note, aside=legend), table]


def _difference_badge(row: Row) -> Child:
    """A node's difference in clocks, coloured as good or bad unless it is small."""
    is_small = row["change_percent"] is not None and abs(row["change_percent"]) <= SMALL_PERCENT
    tone: kit.Tone = "neutral" if is_small else "bad" if row["difference"] > 0 else "good"
    hint = kit.compared_text(row["change_percent"], row["clocks_before"], row["clocks_after"])
    return kit.badge(f"{row['difference']:+.1f}", tone, hint=hint)


def _run_picker(request: Request, key: str, label: str, run: Row, offered: Mask | None = None) -> Child:
    """Two menus that set `key` in the address: one for where the test ran, and one for which of its runs there.

    They have `run` itself, and the results with telemetry. `offered` limits those.
    """
    snapshot = request.snapshot
    name = query.run_name(run)
    elsewhere = query.counterparts(snapshot, run, offered).filter(pl.col("test_index") != run["test_index"])
    places = [(query.run_name(row), place_name(row) or row["job"]) for row in (run, *elsewhere.to_dicts())]
    own = query.captured_results(snapshot, run["test_index"], offered)
    indexes = sorted({*own["result_index"], run["result_index"]}, reverse=True)
    runs = [(query.run_name(row), _run_label(row)) for row in snapshot.results[indexes].to_dicts()]
    return kit.row(
        el(html.Span, label, cls="telemetry-side"),
        kit.address_select(key, f"{label}: testbed", name, places),
        kit.address_select(key, label, name, runs),
        el(html.A, f"Build {run['build']}", href=link_to_build(run)),
        el(html.A, run["test"], href=link_to_test(run, **range_keys(request))),
    )


def _run_label(run: Row) -> str:
    return joined(
        kit.time_text(run["start_time"]), run["dut_version"], run["side"], None if run["passed"] else "failed"
    )
