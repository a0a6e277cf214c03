"""The testbeds page on the simulated lab, whose story is known."""

import csv
import io
from urllib.parse import parse_qsl, urlsplit

import pytest

from benchlake.etl.testbed.simulator import story
from tests.dash_app.driving import components, reload, slow_answers, view_of, visit


def test_the_overview_finds_the_slower_sibling(client):
    text = client.get("/testbeds?download=testbeds.csv").text.removeprefix("\ufeff")
    gaps = {row["testbed"]: row["sibling_percent"] for row in csv.DictReader(io.StringIO(text))}
    assert float(gaps.pop(story.SIBLINGS_TESTBED)) == pytest.approx(100 * (1 - story.SLOWER_SIBLING_SPEED), abs=0.4)
    assert set(gaps.values()) == {""}


def test_a_testbed_shows_its_calibration_and_what_changed(page, site):
    visit(page, f"{site}/testbeds")
    slow_answers(page)
    page.get_by_role("link", name="90d", exact=True).click()
    page.get_by_role("link", name=story.TRANSIENT_FAULT.testbed, exact=True).click()
    page.get_by_role("heading", name="Memory bandwidth").wait_for()
    page.settle()
    assert page.get_by_role("cell", name="The frequency governor changed from performance to powersave.").count() == 1
    page.get_by_role("link", name="All testbeds").click()
    page.get_by_role("heading", name="Testbeds", exact=True).wait_for()
    reload(page)
    assert page.locator(".segmented [aria-current]").all_inner_texts() == ["90d"]


def test_links_keep_the_time_range_and_the_filters(client):
    asked = {"testbed": "3n-icx", "area": "ip4", "since": "2020-01-01", "until": "2100-01-01"}
    # The list of testbeds can be sorted by a column that one testbed's table lacks.
    response = client.get("/testbeds", query_string=asked | {"changes.sort": "testbed"})
    assert response.status_code == 200
    links = [urlsplit(each.get("href", "")) for each in components(view_of(response), "A")]
    queries = {each.path: dict(parse_qsl(each.query)) for each in links}
    assert queries["/trending"] == queries["/alerts"] == asked
    del queries["/test"]["test_id"], asked["area"]
    assert queries["/test"] == asked


def test_the_alert_names_the_change_of_environment(client):
    assert (
        "governor changed from performance to powersave" in client.get("/alerts?download=alerts.csv&status=fixed").text
    )
