"""The testbeds page on the simulated lab, whose story is known."""

import csv
import io

import pytest

from benchlake.etl.testbed.simulator import story


def test_the_overview_finds_the_slower_sibling(client):
    text = client.get("/testbeds?download=testbeds.csv").text.removeprefix("\ufeff")
    gaps = {row["testbed"]: row["sibling_percent"] for row in csv.DictReader(io.StringIO(text))}
    assert float(gaps.pop(story.SIBLINGS_TESTBED)) == pytest.approx(100 * (1 - story.SLOWER_SIBLING_SPEED), abs=0.4)
    assert set(gaps.values()) == {""}


def test_a_testbed_shows_its_calibration_and_what_changed(page, site):
    page.goto(f"{site}/testbeds")
    page.get_by_role("link", name=story.TRANSIENT_FAULT.testbed, exact=True).click()
    page.get_by_role("heading", name="Memory bandwidth").wait_for()
    page.settle()
    assert page.get_by_role("cell", name="The frequency governor changed from performance to powersave.").count() == 1


def test_the_alert_names_the_change_of_environment(client):
    assert (
        "governor changed from performance to powersave" in client.get("/alerts?download=alerts.csv&status=fixed").text
    )
