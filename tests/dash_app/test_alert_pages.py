import gzip
import io
import json
import shutil
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from benchlake.dash_app.app import create_app
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.settings import Settings
from tests.dash_app.alert_lab import triaged_alerts_of
from tests.dash_app.driving import first_view, pick, point_at, traces, visit
from tests.raw_files import DAY_ZERO, RawFiles, ingest, mrr


@pytest.fixture
def lake(demo_lake, tmp_path):
    """A copy to write to."""
    return shutil.copytree(demo_lake, tmp_path / "lake")


def alert_for(lake, suspect):
    (alert,) = triaged_alerts_of(lake).alerts.filter(suspect=suspect, direction="regression").to_dicts()
    return alert


def client_for(lake):
    return create_app(Settings(lake=str(lake))).test_client()


def is_on_screen(page, text):
    box = page.get_by_text(text, exact=True).first.bounding_box()
    return box["x"] + box["width"] <= 1280 and 0 <= box["y"] <= 800 - box["height"]


def run_again(demo_raw, lake, folder):
    """Repeat each daily job's last run as a new build, a minute later."""
    runs = load_snapshot(LakeStore(str(lake))).runs.filter(pl.col("job").cast(pl.String).str.contains("mrr-daily"))
    for job, build in dict(runs.select("job", "build").rows()).items():
        for path in shutil.copytree(demo_raw / job / build, folder / job / str(int(build) + 1)).rglob("*.gz"):
            document = json.loads(gzip.decompress(path.read_bytes()))
            for name in ("start_time", "end_time"):
                document[name] = (datetime.fromisoformat(document[name]) + timedelta(minutes=1)).isoformat()
            path.write_bytes(gzip.compress(json.dumps(document).encode(), 1))
    ingest(lake, folder)


@pytest.mark.slow
def test_the_regression_is_one_click_away_and_stays_acknowledged(page, serve_lake, lake, demo_raw, tmp_path):
    alert, site = alert_for(lake, "ip6-lookup"), serve_lake(lake)
    answer = (alert["last_good"], alert["first_bad"], "ip6-lookup")
    visit(page, site)
    assert all(is_on_screen(page, text) for text in (*answer, "l2-learn", "Jobs that did not report", "Persistent"))
    page.get_by_role("link", name=alert["title"]).click()
    page.get_by_role("heading", name="Triage").wait_for()
    assert all(is_on_screen(page, text) for text in answer)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    page.get_by_role("button", name="Acknowledge").click()
    page.locator(".alert-header").get_by_text("Acknowledged").wait_for()

    runs = len(load_snapshot(LakeStore(str(lake))).runs)
    run_again(demo_raw, lake, tmp_path / "later")
    snapshot = load_snapshot(LakeStore(str(lake)))
    assert len(snapshot.runs) == runs + 3
    for _ in range(50):  # The server looks for a new snapshot now and then.
        visit(page, f"{site}/jobs?job={snapshot.runs['job'][-1]}")
        if page.get_by_role("link", name=snapshot.runs["build"][-1], exact=True).count():
            break
    else:
        pytest.fail("the page never showed the new runs")
    visit(page, site)
    assert "Acknowledged" in page.locator(".alert-row", has_text="ip6-lookup").inner_text()
    visit(page, f"{site}/alerts/{alert['id']}")
    assert "status: acknowledged" in page.get_by_label("History", exact=True).inner_text()


@pytest.mark.slow
def test_alerts_are_split_merged_and_triaged_together(page, serve_lake, lake):
    alert, site = alert_for(lake, "ip6-lookup"), serve_lake(lake)
    visit(page, f"{site}/alerts/{alert['id']}")
    page.context.grant_permissions(["clipboard-read"])
    page.get_by_label("Copy the bug report").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("## Regression of")
    pick(page.locator("[data-action=split]").get_by_role("textbox", name="Testbed"), "2n-spr")
    page.get_by_role("button", name="Split off").click()
    page.wait_for_url(lambda url: alert["id"] not in url)
    page.settle()  # leaving the page would cut off its request for the view
    part = page.url.rpartition("/")[2]

    def apply_to_both(button):
        for name in (alert["id"], part):
            page.get_by_label(f"Select {name}").check()
        page.get_by_role("button", name=button).click()

    visit(page, site + "/alerts")
    page.get_by_label("Owner").fill("<b>owner</b>")
    apply_to_both("Apply to selected")
    page.get_by_text("<b>owner</b>").nth(1).wait_for()
    page.settle()
    apply_to_both("Merge")
    page.get_by_text("<b>owner</b>").nth(1).wait_for(state="detached")
    page.settle()
    merged = triaged_alerts_of(lake).find(part)
    assert merged.series == alert["series"]
    visit(page, f"{site}/alerts/{merged.aliases[0]}")
    assert "was merged into this alert" in page.locator(".alert-header").inner_text()


@pytest.mark.slow
def test_trend_charts_show_notes_and_lead_from_an_unconfirmed_run_to_its_alert(page, serve_lake, lake):
    alert, text = alert_for(lake, "l2-learn"), "<b>firmware</b> %{x}"
    visit(page, f"{serve_lake(lake)}/alerts/{alert['id']}")
    page.locator(".multiples h2 a").first.click()
    page.get_by_label("What happened").fill(text)
    page.get_by_label("Date (UTC)").fill(f"{alert['start_time'] - timedelta(days=5):%Y-%m-%d}")
    page.get_by_role("button", name="Add the note").click()
    page.locator(".lab-notes").get_by_text(text).wait_for()
    page.get_by_role("link", name="Overlay").click()
    page.locator(".overlay .point").first.wait_for()
    page.evaluate("scrollTo(0, 0)")
    page.settle()
    assert traces(page, "unconfirmed")
    point_at(page, ".xy2 .trace:last-child .point")
    assert text in page.locator(".hovertext").text_content()
    ring = page.locator(".overlay .xy .trace:last-child .point").first.bounding_box()
    page.mouse.move(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
    page.locator(".hovertext", has_text="Unconfirmed regression").wait_for()
    page.mouse.down()
    page.mouse.up()
    page.get_by_role("link", name="Open the alert").click()
    page.wait_for_url(f"**/alerts/{alert['id']}")


def test_every_alert_has_a_page_and_a_row_in_the_csv(client, demo_lake):
    ids = triaged_alerts_of(demo_lake).alerts["id"]
    assert {client.get(f"/alerts/{name}").status_code for name in ids} == {200}
    listed = pl.read_csv(io.BytesIO(client.get("/alerts?status=all&download=alerts.csv").data))
    assert sorted(listed["id"]) == sorted(ids)
    assert listed["impact"].is_sorted(descending=True)


@pytest.mark.parametrize(
    ("address", "status", "advice"),
    [
        ("/alerts/r000000", 404, "No such alert"),
        ("/alerts?status=done", 400, "use one of: active"),
        ("/alerts?status=expected", 200, "Show every status"),
        ("/alerts?area=absent", 200, "No alerts match"),
        ("/alerts?view=compliance&area=absent", 200, "No rows match"),
        ("/alerts?view=compliance&area=ip6&compliance.sort=-regressions", 200, "Long term"),
        ("/?area=ip4", 200, "No open regressions"),
        ("/?area=absent", 200, "No trends yet"),
    ],
)
def test_views_with_little_to_show_say_why(client, address, status, advice):
    response = client.get(address)
    assert response.status_code == status
    assert advice in first_view(response)


@pytest.mark.parametrize(
    ("runs", "days_ago", "says", "does_not_say"),
    [
        (1, 0, "Too few runs", "All clear"),
        (8, 0, "All clear", "No recent"),
        (8, 90, "No recent runs", "did not report"),
    ],
)
def test_the_morning_of_a_quiet_lake(tmp_path, runs, days_ago, says, does_not_say):
    raw, last = RawFiles(tmp_path / "raw"), (datetime.now(UTC) - DAY_ZERO) / timedelta(days=1) - days_ago - 0.1
    for age in range(runs):
        raw.add(100 - age, day=last - age, result=mrr(1e7 + age % 3 * 1e3))
    raw.ingest(tmp_path / "lake")
    client = client_for(tmp_path / "lake")
    view = first_view(client.get("/"))
    assert says in view
    assert does_not_say not in view
    assert {client.get(address).status_code for address in ("/alerts", "/alerts?view=compliance")} == {200}
