"""One run's telemetry, and the difference between two runs."""

from functools import partial

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.breakdown import SIDES
from benchlake.dash_app.figures.telemetry import workers_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import joined, link_to_build, link_to_test, place_name
from benchlake.dash_app.pages.alerts.cause import before_and_after, breakdown_chart
from benchlake.dash_app.request import Request
from benchlake.etl.queries.telemetry import runs as query
from benchlake.etl.snapshot.tables import Snapshot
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


def run_view(snapshot: Snapshot, request: Request, run: Row) -> Child:
    """One run's counters by node and thread, and its packets per worker."""
    samples = query.read_result(request.lake, snapshot, "telemetry", run["result_index"])
    nodes = query.runtime(samples)
    columns = [Column(name, label) for name, label in LABELS.items() if nodes[name].count()]
    if PER_THREAD in nodes.columns:
        figures = [name for name in (*RUNTIME_COUNTERS, "vpp.inst_and_clock.ipc") if name in nodes.columns]
        columns += [Column(name, describe_counter(name).label) for name in figures]
        columns.append(Column(PER_THREAD, "% of thread"))
    else:
        columns += [Column(name, name) for name in nodes.columns if name not in LABELS and nodes[name].count()]
    table = kit.table(request, nodes, columns, name="runtime", title="Runtime")
    return [_run_picker(snapshot, "run", "Run", run), table, _workers_section(request, query.workers(samples))]


def _workers_section(request: Request, workers: pl.DataFrame) -> Child:
    if workers.is_empty():
        return None
    title = "Packets per worker"
    chart = kit.chart(workers_figure(workers.to_dicts()), title, height=60 + 24 * len(workers))
    labels = LABELS | {"packets": "Packets", "percent": "%"}
    columns = [Column(name, label) for name, label in labels.items() if name in workers.columns]
    table = kit.table(request, workers, columns, name="workers", title="Workers")
    return kit.grid(kit.card(chart, title=title), table, column=480, stretch=True)


def difference_view(snapshot: Snapshot, request: Request, run: Row) -> Child:
    """What each node costs in `run` against the run that `ref` names, or by default an earlier one."""
    ref = query.find_run(snapshot, name) if (name := request.get("ref")) else query.earlier_run(snapshot, run)
    pickers = [_run_picker(snapshot, "ref", "Reference", ref), _run_picker(snapshot, "run", "Compared", run)]
    before = query.read_result(request.lake, snapshot, "costs", ref["result_index"])
    after = query.read_result(request.lake, snapshot, "costs", run["result_index"])
    nodes = query.difference(before, after)
    if nodes.is_empty():
        advice = "Both runs need VPP's runtime counters, from the same DUT and load. Choose another run above."
        return [pickers, kit.empty_state("These runs have no node costs in common", advice)]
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
    table = kit.table(request, nodes, columns, name="difference", title="Nodes, per packet")
    return [pickers, kit.card(chart, title=title, note=note, aside=legend), table]


def _difference_badge(row: Row) -> Child:
    """A node's difference in clocks, coloured as good or bad unless it is small."""
    is_small = row["change_percent"] is not None and abs(row["change_percent"]) <= SMALL_PERCENT
    tone: kit.Tone = "neutral" if is_small else "bad" if row["difference"] > 0 else "good"
    return kit.badge(f"{row['difference']:+.1f}", tone, hint=kit.percent_text(row["change_percent"]))


def _run_picker(snapshot: Snapshot, key: str, label: str, run: Row) -> Child:
    """Two menus that set `key` in the address: one for where the test ran, and one for which of its runs there."""
    name = query.run_name(run)
    places = [
        (name if row["test_index"] == run["test_index"] else query.run_name(row), place_name(row) or row["job"])
        for row in query.counterparts(snapshot, run).to_dicts()
    ]
    runs = [
        (query.run_name(row), joined(kit.time_text(row["start_time"]), row["dut_version"], row["side"]))
        for row in query.captured_results(snapshot, run["test_index"]).reverse().to_dicts()
    ]
    return kit.row(
        el(html.Span, label, cls="telemetry-side"),
        kit.address_select(key, f"{label}: testbed", name, places),
        kit.address_select(key, label, name, runs),
        el(html.A, f"Build {run['build']}", href=link_to_build(run)),
        el(html.A, run["test"], href=link_to_test(run)),
    )
