"""Every interface shows the same state of an alert, and `/` marks what is new."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from benchlake import Lake, UsageError
from benchlake.dash_app import visits
from benchlake.dash_app.app import create_app
from benchlake.dash_app.views import Site
from benchlake.models.settings import Settings
from tests.archive_files import action_entry, bench, data_js, write
from tests.dash_app.driving import first_view, reload, visit
from tests.dash_app.reading import charts, shown, text
from tests.raw_files import DAY_ZERO, ingest

STEPS = {"early": 5, "middle": 10, "late": 20}


def add(lake, builds):
    """Each test is 30% slower from its step on."""
    rows = [
        {"test": test, "build": build, "time": DAY_ZERO + timedelta(days=build)}
        | {"value": (1.3 if build >= step else 1) + (build + step) % 3 / 500}
        for build in builds
        for test, step in STEPS.items()
    ]
    lake.add(rows, job="nightly", unit="s")


def id_of(lake, test):
    return lake.alerts(test=test)["id"].item()


@pytest.mark.slow
def test_a_lake_is_triaged_from_python_and_its_pages_follow(tmp_path, page, serve_lake, monkeypatch):
    lake = Lake(tmp_path / "lake")
    add(lake, range(16))
    early, middle = id_of(lake, "early"), id_of(lake, "middle")
    assert lake.triage(early, status="fixed", author="al") == [early]
    assert lake.triage(lake.alerts(status="open")["id"], status="acknowledged") == [middle]
    url = serve_lake(lake.url)
    visit(page, url)
    expect(page.get_by_role("link", name="1 fix awaits the next runs")).to_be_visible()
    expect(page.get_by_text("New", exact=True)).to_have_count(0)

    add(lake, range(16, 26))
    late = id_of(lake, "late")
    for _ in range(2):
        reload(page)
        expect(page.locator(".alert-row", has=page.get_by_text("New", exact=True))).to_contain_text("late")
    expect(page.locator(".alert-row", has_text="the fix failed")).to_contain_text("early")

    client = create_app(Settings(lake=lake.url)).test_client()
    new_ones = first_view(client.get(page.locator(".new-alerts a").get_attribute("href")))
    assert late in new_ones and middle not in new_ones
    found = lake.alerts().set_index("id")["found"]
    assert lake.alerts(found_since=found[late])["id"].tolist() == [late]
    rows = client.get("/api/v1/alerts", query_string={"found_since": found[late].isoformat()}).json["rows"]
    assert [row["id"] for row in rows] == [late]
    assert 'benchlake_fixes{state="failed"} 1.0' in client.get("/metrics").text
    with monkeypatch.context() as next_day:
        (cookie,) = (each for each in page.context.cookies() if "seen" in each["name"])
        client.set_cookie(cookie["name"], cookie["value"])
        assert "New since your last visit: 1 regression" in first_view(client.get("/"))
        next_day.setattr(visits, "VISIT_GAP", timedelta(0))
        assert "New since" not in first_view(client.get("/"))
    page.get_by_role("button", name="Mark as seen").click()
    expect(page.get_by_text("New", exact=True)).to_have_count(0)

    assert lake.merge([middle, late]) == middle
    visit(page, f"{url}/alerts/{middle}")
    page.get_by_role("button", name="Split back").last.click()
    page.wait_for_url(f"**/alerts/{late}")
    page.locator(".history li", has_text="split 1 series").get_by_role("button", name="Undo").click()
    expect(page.locator(".window")).to_have_count(2)
    assert lake.split(middle, test="late") == late
    assert lake.undo(lake.history(early)["edit"].iloc[-1]) == "Undid “status: fixed”"
    assert lake.alerts().set_index("id")["status"].to_dict() == {early: "open", middle: "acknowledged", late: "open"}

    note = lake.note("New runners", time=DAY_ZERO, author="al")
    assert lake.notes()[["id", "time", "author"]].to_numpy().tolist() == [[note, DAY_ZERO, "al"]]
    lake.remove_note(note)
    assert lake.notes().empty
    with pytest.raises(UsageError, match="no alert has the id"):
        lake.triage("r000000", status="fixed")


def test_an_alert_of_a_history_that_moved_in_names_its_commits_subject_and_charts_its_rare_runs(tmp_path):
    entries = [action_entry(20 * run, bench(value=(13 if run >= 8 else 10) + run % 3 / 50)) for run in range(14)]
    entries[8]["commit"]["message"] = "Copy <b>every</b> buffer\n\nIt is safer."
    ingest(tmp_path / "lake", write(tmp_path / "data.js", data_js(Linux=entries)))
    lake = Lake(tmp_path / "lake")
    (alert,) = lake.alerts().itertuples()
    assert alert.first_bad_subject == "Copy <b>every</b> buffer"
    site = Site(Settings(lake=lake.url), "127.0.0.1")
    for address in ("/", f"/alerts/{alert.id}", f"/build?job=codec&build={alert.first_bad[:10]}"):
        assert alert.first_bad_subject in text(shown(site, address))
    ((_, figure),) = charts(shown(site, f"/alerts/{alert.id}"))
    assert max(len(trace["y"]) for trace in figure["data"] if trace["mode"] == "markers") == 14
