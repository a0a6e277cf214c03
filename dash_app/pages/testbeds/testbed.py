"""/testbeds?testbed=T: one testbed's machines, calibration, noise and changes."""

from collections.abc import Iterable, Mapping

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.machines import MOST_POINTS, machines_figure
from benchlake.dash_app.kit import Child, Column, SeriesStyle, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_build
from benchlake.dash_app.pages.address_keys import without_stale_sort
from benchlake.dash_app.pages.trending.lens import range_keys
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.lab.machines import machine_runs
from benchlake.etl.queries.lab.testbeds import Testbeds
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.environments import CPU, label_of
from benchlake.models.rows import Row
from benchlake.models.selection import Selection
from benchlake.models.units import scale_for

NOISIEST_SHOWN = 8
"""The rows on one page of the noisiest series. The static report has only these."""
MIN_SHOWN_DIFFERENCE = 0.05
"""In percent. A smaller difference between machines rounds to 0.0%, and is called the same."""
DASH = "\N{EN DASH}"
MachineStyles = Mapping[str, SeriesStyle]


def testbed_view(snapshot: Snapshot, request: Request, selection: Selection, found: Testbeds) -> Child:
    """The page of the one testbed in `found`."""
    testbed = found.overview().row(0, named=True)
    name = testbed["testbed"]
    styles = {machine: kit.series_style(position) for position, machine in enumerate(found.machines["machine"])}
    summary = joined(kit.count_text(testbed["runs"], "run"), f"the last on {kit.time_text(testbed['last_run'])}")
    heading = [
        kit.page_header(f"Testbed {name}" if name else "No testbed", summary),
        _range_and_links(snapshot, request, selection, name),
        filter_chips(request, selection) if selection.without("testbed").filters else None,
    ]
    return [
        None if request.static else heading,
        _tiles(testbed),
        _machines_card(found, styles),
        _calibration_charts(request, found, styles),
        _deviations_chart(found, styles),
        events_table(request, found),
        _noisiest_table(request, found),
    ]


def _range_and_links(snapshot: Snapshot, request: Request, selection: Selection, name: str) -> Child:
    """The time range, and the links that take it to other pages."""
    filters = request.without("testbed").filters
    # With no other testbed in the time range, the list of them would be this page.
    has_others = len(Testbeds(snapshot, Selection(since=selection.since, until=selection.until)).names) > 1
    return kit.row(
        time_range_control(snapshot, request),
        el(html.Span, cls="spacer"),
        kit.button("Trends", link("/trending", filters, testbed=name or None)),
        kit.button("Alerts", link("/alerts", filters, testbed=name or None)),
        kit.button("All testbeds", link("/testbeds", **range_keys(request))) if has_others else None,
    )


def filter_chips(request: Request, selection: Selection) -> Child:
    """A chip for each filter, and what those for tests mean here."""
    meaning = el(html.P, "Filters choose the testbeds. The figures are of all their tests.", cls="muted")
    return [kit.filter_bar(request, {}, "tests"), meaning if selection.without("testbed").filters else None]


def time_range_control(snapshot: Snapshot, request: Request) -> Child:
    """The control that chooses a time range; None if no testbed has a run."""
    times = machine_runs(snapshot)["start_time"]
    return kit.time_range(request, times) if len(times) else None


def noise_text(percent: float | None) -> str:
    """A percentage with two decimals, or with none from 10% on; a dash if it is unknown."""
    if percent is None:
        return DASH
    return f"{percent:.2f}%" if percent < 10 else f"{percent:.0f}%"


def events_table(request: Request, found: Testbeds) -> Child:
    """The table "What changed when": changes that runs recorded, and people's notes on those that no run shows."""
    notes = request.triaged.notes.filter(pl.col("testbed").is_null() | pl.col("testbed").is_in(found.names))
    noted = found.in_period(notes.select("testbed", "text", start_time="time", what=pl.lit("note")))
    rows = pl.concat([found.events, noted], how="diagonal").sort("start_time", descending=True, maintain_order=True)
    if rows.is_empty():
        has_generator = contents(request.snapshot).network_metrics
        kinds = "environment, hosts or traffic generator" if has_generator else "environment or hosts"
        nothing = f"No change of {kinds} was recorded in this time."
        return kit.card(el(html.P, nothing, cls="muted"), title="What changed when")

    def what(row: Row) -> Child:
        return [[kit.badge("Note"), " "] if row["build"] is None else None, row["text"]]

    columns = [
        Column("start_time", "Seen (UTC)"),
        *([Column("testbed", "Testbed")] if len(found.names) > 1 else []),
        Column("text", "Change", what, wrap=True),
        Column("machine", "Machine", wrap=True),
        Column("build", "First build", lambda row: row["build"] and el(html.A, row["build"], href=link_to_build(row))),
    ]
    sortable = without_stale_sort(request, "changes", columns)
    return kit.table(sortable, rows, columns, name="changes", title="What changed when", page_size=10)


def _tiles(testbed: Row) -> Child:
    series = f"the median of {testbed['series']:,} series" if testbed["series"] else "no watched series has a trend yet"
    machines = kit.count_text(testbed["machines"], "machine")
    changed = f"{testbed['last_changed']:%Y-%m-%d}" if testbed["last_changed"] else DASH
    return kit.grid(
        kit.stat_tile("Typical noise", noise_text(testbed["noise_percent"]), series),
        kit.stat_tile("Noisiest tenth", noise_text(testbed["high_noise_percent"]), "nine series in ten are quieter"),
        kit.stat_tile("Siblings differ by", noise_text(testbed["sibling_percent"]), machines),
        kit.stat_tile("Last change", changed, None if testbed["last_changed"] else "none was recorded"),
        column=180,
        stretch=True,
    )


def _machines_card(found: Testbeds, styles: MachineStyles) -> Child:
    """A table with a column for each machine, so that a difference between siblings can be read across."""
    machines = found.machines.to_dicts()
    facts = found.environments()
    lines = [_table_row("Runs", styles, [f"{each['runs']:,}" for each in machines])]
    if len(machines) > 1:
        others = [each["difference_percent"] for each in machines[1:]]
        lines.append(_table_row("Results", styles, ["The reference", *map(_difference_text, others)]))
        lines.append(_table_row("Typical noise", styles, [noise_text(each["noise_percent"]) for each in machines]))
    cpu_first = facts.sort(pl.col("key") != CPU, "key")
    for (key,), of_key in cpu_first.group_by("key", maintain_order=True):
        values = dict(of_key.select("machine", "value").rows())
        label = label_of(str(key))
        badge: Child = [" ", kit.badge("Differs", "warn")] if of_key["value"].n_unique() > 1 else None
        lines.append(
            _table_row([label[:1].upper() + label[1:], badge], styles, [values.get(name, DASH) for name in styles])
        )
    heads = [el(html.Th, kit.legend([(style, name, None)]), scope="col") for name, style in styles.items()]
    table = el(
        html.Table, el(html.Thead, el(html.Tr, el(html.Td), heads)), el(html.Tbody, lines), cls="stacking matrix"
    )
    note = "As last seen." if len(facts) else "No run has recorded its environment; the agent does."
    body = el(html.Div, table, cls="table-scroll")
    return el(html.Div, kit.card(body, title="Machines", note=note, flush=True), cls="table machines")


def _table_row(label: Child, machines: Iterable[str], texts: list[str]) -> Child:
    cells = [el(html.Td, text, cls="wrap", data_label=name) for name, text in zip(machines, texts, strict=True)]
    return el(html.Tr, el(html.Th, label, scope="row"), cells)


def _difference_text(percent: float | None) -> str:
    if percent is None:
        return "Never took turns with it"
    if abs(percent) >= MIN_SHOWN_DIFFERENCE:
        return f"{abs(percent):.1f}% {'better' if percent > 0 else 'worse'}"
    return "The same"


def _calibration_charts(request: Request, found: Testbeds, styles: MachineStyles) -> Child:
    """A chart for each calibration metric, with a download of them all; None if there are none."""
    cards = []
    calibrations = found.calibrations.sort("metric", maintain_order=True)
    for (metric, unit, better), measured in calibrations.group_by("metric", "unit", "better", maintain_order=True):
        divisor, label = scale_for(measured.select(pl.col("value").median()).item(), str(unit))
        figure = machines_figure(measured.with_columns(pl.col("value") / divisor), label, styles, found.events)
        title = str(metric).replace("_", " ").capitalize().replace("Mlc ", "MLC ")
        chart = kit.chart(figure, f"{title} in each run", height=190, zooms_time=True)
        note = joined(f"{str(better).capitalize()} is better", _limit_note(measured))
        cards.append(kit.card(chart, title=title, note=note))
    if not cards:
        return None
    is_cut = any(map(_limit_note, calibrations.partition_by("metric", "unit", "better")))
    label = "CSV of all runs" if is_cut else "CSV"
    download = kit.download_button(request, "calibration.csv", lambda: found.calibrations, label)
    return [kit.row(el(html.H2, "Calibration"), el(html.Span, cls="spacer"), download), kit.grid(cards, column=340)]


def _limit_note(rows: pl.DataFrame) -> str | None:
    """Says so if `machines_figure` leaves some of these rows out."""
    is_cut = rows.select(pl.len().over("machine").max()).item() > MOST_POINTS
    return f"Each machine's newest {MOST_POINTS} runs" if is_cut else None


def _deviations_chart(found: Testbeds, styles: MachineStyles) -> Child:
    if (runs := found.run_deviations()).is_empty():
        return None
    figure = machines_figure(runs.rename({"deviation": "value"}), "%", styles, found.events)
    legend = kit.legend((style, name, None) for name, style in styles.items()) if len(styles) > 1 else None
    meaning = "A run's median series. Above zero is better; a lasting change moves the trend instead."
    return kit.card(
        kit.chart(figure, "Each run against the trend", height=220, zooms_time=True),
        title="Each run against the trend",
        note=joined(meaning, _limit_note(runs)),
        aside=legend,
    )


def _noisiest_table(request: Request, found: Testbeds) -> Child:
    if found.noise.is_empty():
        return None

    def test(row: Row) -> Child:
        href = link("/test", test_id=row["test_id"], testbed=row["testbed"] or None, **range_keys(request))
        return el(html.A, row["test_id"], href=href)

    columns = [
        Column("test_id", "Test", test, wrap=True),
        Column("metric", "Metric"),
        Column("runs", "Runs"),
        Column("noise_percent", "Noise", lambda row: noise_text(row["noise_percent"])),
    ]
    rows = found.noise.head(NOISIEST_SHOWN) if request.static else found.noise
    return kit.table(request, rows, columns, name="noise", title="The noisiest series", page_size=NOISIEST_SHOWN)
