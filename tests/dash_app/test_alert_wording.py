"""An alert's size, title, charts and links agree, wherever it is shown."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from dash import html

from benchlake import Lake
from benchlake.dash_app.app import create_app
from benchlake.dash_app.kit.text import compared_text
from benchlake.dash_app.pages.alerts import parts
from benchlake.dash_app.views import Site
from benchlake.etl.queries import alert_texts
from benchlake.etl.triage.triaged_alerts import TriagedAlert
from benchlake.etl.workflows.notify.digest import alert_facts
from benchlake.models.settings import Settings
from tests.dash_app.driving import reload, slow_answers, visit
from tests.dash_app.reading import charts, find, shown, text, with_class

MINUS = "\N{MINUS SIGN}"
OPPOSITE = "load: throughput, while latency rose"
FROM_ZERO = "scan: allocations (0 → 13 allocs)"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    """From build 21 on, `load` has more latency and less throughput, with more noise. From 26 on, `scan` allocates."""
    random = Random(0)
    results = []
    for build in range(1, 31):
        slowness = 1.25 if build >= 21 else 1
        measured = [
            ("load", "latency", 8 * slowness * random.gauss(1, 0.0001), "ms", "lower"),
            ("load", "throughput", 1000 / slowness + (-1) ** build * 5, "req/s", "higher"),
            ("scan", "allocations", 13 if build >= 26 else 0, "allocs", "lower"),
            ("scan", "time", random.gauss(5, 0.01), "ms", "lower"),
        ]
        run = {"build": build, "time": (datetime(2020, 3, 1, tzinfo=UTC) + timedelta(days=build)).isoformat()}
        results += [
            run | dict(zip(("test", "metric", "value", "unit", "better"), row, strict=True)) for row in measured
        ]
    folder = tmp_path_factory.mktemp("wording") / "lake"
    Lake(folder).add(results, job="ci")
    return folder


@pytest.fixture(scope="module")
def team(lake):
    return Site(Settings(lake=str(lake)), "127.0.0.1")


@pytest.fixture(scope="module")
def alerts(team):
    return {alert.title: alert for alert in TriagedAlert.from_table(team.request("/", ()).triaged.alerts)}


def first_and_last(figure):
    [values] = [trace["y"] for trace in figure["data"] if trace["meta"] == "samples"]
    return values[0], values[-1]


def test_the_size_stays_a_percentage_of_the_metric_that_the_title_names(alerts):
    sizes = {title: alert.change_percent for title, alert in alerts.items()}
    assert sizes == {OPPOSITE: pytest.approx(-20, abs=0.05), FROM_ZERO: None}


def test_lists_and_headings_have_the_same_size_and_title(team, alerts):
    for title, size in ((OPPOSITE, f"{MINUS}20.0%"), (FROM_ZERO, "from 0")):
        for address in ("/", "/alerts", f"/alerts/{alerts[title].id}"):
            assert f"{size} {title}" in text(shown(team, address)), address


def test_the_first_chart_moves_the_way_of_the_size(team, alerts):
    [row] = [row for row in with_class(shown(team, "/"), "alert-row") if OPPOSITE in text(row)]
    for view in (row, shown(team, f"/alerts/{alerts[OPPOSITE].id}")):
        first, last = first_and_last(charts(view)[0][1])
        assert last / first == pytest.approx(0.8, abs=0.02)


def test_the_feed_and_the_bug_report_say_the_same(lake, team, alerts):
    feed = create_app(Settings(lake=str(lake))).test_client().get("/alerts.atom").text
    assert f"Regression of -20.0%: {OPPOSITE}" in feed
    assert f"Regression from 0: {FROM_ZERO}" in feed
    request = team.request("/", ())
    report = alert_texts.bug_report(request.snapshot, request.triaged, alerts[OPPOSITE])
    assert report.index("`throughput`") < report.index("`latency`")


def test_a_rise_from_zero_is_said_in_every_table(team, alerts):
    for address in (
        *("/alerts?view=compliance&test=scan", f"/alerts/{alerts[FROM_ZERO].id}", "/test?test_id=scan"),
        *("/trending?test=scan", "/build?job=ci&build=26", "/comparisons?ref=build=25&cmp=build=26&view=rows"),
    ):
        cells = text(find(shown(team, address), html.Td))
        assert ("from 0" in cells, "n/a" in cells) == (True, False), address


@pytest.mark.parametrize(
    ("percent", "before", "after", "written"),
    [(None, 0, 13, "from 0"), (None, 0, 0, "+0.0%"), (None, None, 13, "\N{EN DASH}"), (1200, 1, 13, "+1,200.0%")],
)
def test_only_a_change_from_zero_is_called_one(percent, before, after, written):
    assert compared_text(percent, before, after) == written


def test_a_date_has_its_year_unless_it_is_recent(team):
    assert "since Mar 22, 2020" in text(shown(team, "/"))
    assert "," not in parts.day_text(datetime.now(UTC) - timedelta(days=30))


def test_a_drift_is_not_said_to_start_on_the_day_that_it_ended(alerts):
    drift = replace(alerts[OPPOSITE], drift=True)
    assert parts.start_text(drift) == "by Mar 22, 2020"
    assert alert_facts(drift)[0].endswith("2 series, by 2020-03-22")


def test_the_morning_pages_links_open_the_alerts_that_they_name(team):
    links = {text(link): link.href for link in find(shown(team, "/"), html.A)}
    assert links["All alerts"] == "/alerts?status=all"
    assert links["Open regressions 2 0 acknowledged"] == "/alerts?status=open&direction=regression"


def test_a_reader_goes_from_the_morning_page_to_an_alert_and_its_build(page, serve_lake, lake):
    visit(page, serve_lake(lake))
    slow_answers(page)
    page.get_by_role("link", name=OPPOSITE).click()
    page.get_by_role("heading", name=f"{MINUS}20.0% {OPPOSITE}").wait_for()
    assert "throughput" in page.locator(".multiples .card").first.inner_text()
    page.get_by_role("link", name="build 21", exact=True).click()
    page.wait_for_url("**/build?job=ci&build=21")
    reload(page)
    assert "21" in page.locator("h1").inner_text()
