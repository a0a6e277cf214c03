"""The drawer with one point's details."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.percentiles import Curve, load_curves, load_legend, percentile_figure
from benchlake.dash_app.figures.trend import BASES
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.naming import full_name, joined, link_to_build, link_to_job, link_to_test, place_name
from benchlake.dash_app.pages.alerts.parts import alert_href
from benchlake.dash_app.pages.failures.parts import issue_link
from benchlake.dash_app.pages.flame_card import FLAME_KEYS, flame_card
from benchlake.dash_app.pages.telemetry.links import link_to_telemetry
from benchlake.dash_app.pages.trending.details import alerts_by_point, with_known_issues
from benchlake.dash_app.pages.trending.lens import range_and_lens, range_keys
from benchlake.dash_app.pages.trending.scope import ChartScope
from benchlake.dash_app.request import Request
from benchlake.etl.queries.alert_texts import headline
from benchlake.etl.queries.flame import run_of_result
from benchlake.etl.queries.samples import histograms, trials
from benchlake.etl.queries.trends.series import Trend, find_point, trends
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR
from benchlake.models.csit.jobs import logs_url, run_url
from benchlake.models.csit.metrics import DIRECTIONS
from benchlake.models.csit.normalisation import normalised, unknown_testbeds
from benchlake.models.errors import BenchlakeError
from benchlake.models.metrics import describe
from benchlake.models.rows import Row
from benchlake.models.selection import Selection
from benchlake.models.units import format_value
from benchlake.models.versions import commit_url


def point_drawer(scope: ChartScope, drawn: Sequence[Trend]) -> Child:
    """The drawer for the point that the address names, a notice if the lake lacks it, or None if it names none."""
    if not (wanted := scope.request.get("point")):
        return None
    for trend in chain(drawn, _trends_off_the_charts(scope, wanted)):
        for point in (*trend.points, *trend.failures):
            if point["point"] == wanted:
                return _drawer(scope, trend, point)
    dismiss = el(html.A, "Dismiss", href=scope.request.link(point=None))
    return el(
        html.P, "The sample that this link names is not in the lake. ", dismiss, cls="trend-notice", role="status"
    )


def _trends_off_the_charts(scope: ChartScope, point: str) -> Iterator[Trend]:
    """Yields the whole history of the point's series. It is read only if no chart has the point.

    So an old link still opens its point after new runs have moved it to another page, or out of the time range.
    """
    if found := find_point(scope.snapshot, point):
        _, series = found
        yield from trends(scope.snapshot, Selection(), series, scope.display._replace(percent=False))


def _drawer(scope: ChartScope, trend: Trend, point: Row) -> Child:
    request = scope.request
    series = trend.series
    result = scope.snapshot.results.row(point["result_index"], named=True)
    values: list[float] = []
    latency: Child = None
    read_error: Child = None
    # Trials and histograms come from the lake's files. If those cannot be read, the rest is still shown.
    try:
        stored = trials(request.lake, scope.snapshot, [point["result_index"]])
        values = stored.get((point["result_index"], series["metric"]), [])
        latency = _latency_section(scope, trend, point, result)
    except BenchlakeError as error:
        read_error = el(html.P, f"Trials and latency cannot be read now: {error}", cls="trend-notice")
    trials_text = ", ".join(format_value(value * series["clock_factor"], series["measured_unit"]) for value in values)
    cause = _alert_note(request, point) if "value" in point else _known_issue_link(scope, point)
    read_profile = partial(run_of_result, request.lake, scope.snapshot, point["result_index"])
    flame = flame_card(request, read_profile, in_drawer=True) if result["has_profile"] else None
    body = [_outcome(trend, point), cause, read_error, latency, _run_facts(request, result, trials_text), flame]
    is_wide = latency is not None or flame is not None
    return kit.drawer("point", series["test"], body, wide=is_wide, own_keys=FLAME_KEYS)


def _outcome(trend: Trend, point: Row) -> Child:
    """The sample's value, trend and change, or for a failure, which has no value, its message."""
    if "value" not in point:
        return [kit.row(kit.badge("Failed", "bad")), el(html.P, point["message"], cls="mono message")]
    change = kit.change_badge(point["change_percent"], point["direction"]) if point["direction"] else None
    unconfirmed = kit.badge("Unconfirmed", "warn") if point["direction"] and not point["confirmed"] else None
    series = trend.series
    unit = series["measured_unit"]
    value = format_value(trend.absolute(point["value"]), unit)
    relative = format_value(point["value"], series["unit"]) if series["is_relative"] else None
    level = f"Trend {format_value(trend.absolute(point['trend']), unit)}" if point["trend"] is not None else None
    measured = f"Measured {format_value(point['value'] / series['factor'], unit)}"
    return el(
        html.Div,
        el(html.P, joined(describe(series["metric"]).label, BASES.get(series["normalised"])), cls="muted"),
        kit.row(el(html.Span, value, cls="point-value"), change, unconfirmed),
        el(html.P, joined(relative, level, measured if series["clock_factor"] != 1 else None), cls="muted"),
    )


def _known_issue_link(scope: ChartScope, failure: Row) -> Child:
    result = scope.snapshot.results.slice(failure["result_index"], 1)
    row = with_known_issues(scope.request, result).row(0, named=True)
    return issue_link(row["known_issue"], row["known_title"], row["known_bug"]) if row["known_issue"] else None


def _alert_note(request: Request, point: Row) -> Child:
    """For a point at which a change starts: its alert, or why it has none."""
    if not point["direction"]:
        return None
    if not (alert_id := alerts_by_point(request, [point]).get(point["point_index"])):
        return el(
            html.P, "This change is in no alert: its series is not watched, or chance may explain it.", cls="muted"
        )
    button = kit.button("Open the alert", alert_href(alert_id), primary=True)
    return el(html.Div, el(html.P, headline(request.triaged.require(alert_id))), button, cls="point-alert")


def _latency_section(scope: ChartScope, trend: Trend, point: Row, result: Row) -> Child:
    """A percentile plot for each direction, with the run that `over` names dotted. None without histograms."""
    request = scope.request
    if not (curves := _curves_by_direction(scope, result, "solid")):
        return None
    other, _ = find_point(scope.snapshot, request.get("over")) or (None, None)
    dotted = _curves_by_direction(scope, other, "dot") if other else {}
    note: Child = None
    if other and dotted:
        note = _dotted_run_note(scope, other)
    elif request.get("over"):
        note = "The other run has no latency histograms in this lake. Choose another."
    charts = [
        [el(html.H3, f"Latency, {direction}"), kit.chart(figure, f"Latency percentiles, {direction}", height=200)]
        for direction in DIRECTIONS
        if (figure := percentile_figure([*curves.get(direction, []), *dotted.get(direction, [])]))["data"]
    ]
    legend = load_legend(chain.from_iterable(curves.values()))
    buttons = _overlay_buttons(request, trend, point)
    return el(html.Div, buttons, el(html.P, note, cls="muted"), charts, legend, cls="point-latency")


def _dotted_run_note(scope: ChartScope, result: Row) -> Child:
    frequencies = scope.display.frequencies
    lacks_frequency = frequencies is not None and unknown_testbeds([result["testbed"]], frequencies)
    build = el(html.A, f"build {result['build']}", href=link_to_build(result))
    facts = joined(result["dut_version"], full_name(result), BASES[False] if lacks_frequency else "")
    return ["Dotted: ", build, " · ", facts]


def _curves_by_direction(scope: ChartScope, result: Row, dash: str) -> dict[str, list[Curve]]:
    """The result's latency curves, normalised like the charts. A direction without histograms is left out."""
    (found,) = histograms(scope.request.lake, scope.snapshot, [result["result_index"]]).values()
    factor = 1.0
    if scope.display.frequencies is not None:
        # `normalised` goes by the metric. All latencies scale alike, so any one of them gives the factor.
        latency = pl.DataFrame({"testbed": [result["testbed"]], "metric": ["latency_forward_50_avg"]})
        factor = latency.select(normalised(pl.lit(1.0), scope.display.frequencies)).item()
    run = f"build {result['build']}"
    return {
        direction: curves
        for direction in DIRECTIONS
        if (curves := load_curves(found, direction, run, dash=dash, factor=factor))
    }


def _overlay_buttons(request: Request, trend: Trend, point: Row) -> Child:
    """Buttons that choose the run whose latency is laid over this one's."""
    earlier = [other for other in trend.points if other["result_index"] < point["result_index"]]
    offers = {}
    if earlier:
        offers["Previous run"] = earlier[-1]
    if len(earlier) > 1:
        offers["First run"] = earlier[0]
    return kit.row(
        el(html.Span, "Lay over", cls="muted"),
        [kit.button(label, request.link(over=other["point"])) for label, other in offers.items()],
        kit.button("Any run on the charts", request.link(over=point["point"], point=None)),
        kit.button("None", request.link(over=None)) if request.get("over") else None,
    )


def _run_facts(request: Request, result: Row, trial_values: str) -> Child:
    job = result["job"]
    build = result["build"]
    logs = logs_url(job, build)
    run = run_url(job, build)
    telemetry = link_to_telemetry(result)
    test = el(html.A, result["test_id"], href=link_to_test(result, **range_and_lens(request)))
    return kit.facts(
        {
            "Test": result["test_id"] if request.path == "/test" else test,
            "Setup": place_name(result),
            "Started": kit.time_text(result["start_time"]),
            "Trials": trial_values,
            "Version": result["dut_version"],
            "Generator": joined(result["tg_type"], result["tg_version"]),
            "Commit": kit.external_link(result["commit"], commit_url(result["repository"], result["commit"])),
            "Subject": result["commit_subject"],
            "Job": el(html.A, job, href=link_to_job(result, **range_keys(request))),
            "Build": el(html.A, build, href=link_to_build(result)),
            "CI": kit.external_link("Open the run", run) if run else None,
            "Logs": kit.external_link("Open the logs", logs) if logs else None,
            "Telemetry": el(html.A, "Open this run's telemetry", href=telemetry) if result["has_telemetry"] else None,
            "Hosts": (result["hosts"] or "").replace(LIST_SEPARATOR, ", "),
        }
    )
