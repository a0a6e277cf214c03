"""/failures, /jobs and /build, on one small lab."""

import io
import shutil

import polars as pl
import pytest

from benchlake.dash_app.app import create_app
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.triage.known_issues import add_issue, set_closed
from benchlake.etl.workflows.maintenance.withdrawal import set_withdrawn
from benchlake.models.settings import Settings
from tests.raw_files import DAILY, RawFiles, id_of, ingest, mrr

OTHER = DAILY.replace("3n", "2n")
HISTORIES = {
    "slower": "............",
    "new": "...........F",
    "persistent": "........FFFF",
    "flaky": ".......F.F..",
    "fixed": "........FF..",
    "gone": "..........  ",
    "old": ".F..........",
}
NAMES = {id_of(name): name for name in HISTORIES}
MARKUP = "=1+1 <img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failures")
    raw = RawFiles(folder / "raw")
    for host, (name, history) in enumerate(HISTORIES.items()):
        message = MARKUP if name == "fixed" else f"No answer from 10.0.0.{host}"
        for build, mark in enumerate(history, 1):
            value = (5e6 if (name, build) == ("slower", 12) else 1e7) + 1e4 * (build % 3)
            if mark != " ":
                raw.add(build, name, passed=mark == ".", message=message * (mark == "F"), result=mrr(value))
    raw.add(12, job=OTHER)
    raw.put(f"{DAILY}/11/tests/torn.info.json.gz", b"torn")
    ingest(folder / "lake", raw.url)
    return folder / "lake"


@pytest.fixture
def own_lake(lake, tmp_path):
    return shutil.copytree(lake, tmp_path / "lake")


def getter(lake):
    return create_app(Settings(lake=str(lake))).test_client().get


@pytest.fixture(scope="module")
def get(lake):
    return getter(lake)


def csv(get, address, name):
    response = get(f"{address}&download={name}.csv")
    assert response.status_code == 200
    return pl.read_csv(io.BytesIO(response.data))


def states(get, query=""):
    rows = csv(get, f"/failures?{query}", "failures")
    return {NAMES[test_id]: state for test_id, state in rows.select("test_id", "state").rows()}


def test_failures_open_on_the_last_week(get):
    week = {name: name for name in ("new", "persistent", "flaky", "fixed")} | {"gone": "not_run"}
    assert states(get) == states(get, "view=tests") == week
    assert states(get, "period=all") == week | {"old": "fixed"}
    assert states(get, "state=flaky") == {"flaky": "flaky"}
    assert states(get, "build=2") == {"old": "new"}
    assert set(states(get, "message=No answer from <address>")) == {"new", "persistent", "flaky"}


def test_a_message_is_no_formula(get):
    assert csv(get, "/failures?state=fixed", "failures")["message"].item() == f"'{MARKUP}"


def test_the_command_agrees_with_the_page(get, lake, benchlake):
    printed = benchlake("failures", "--lake", lake, "--format", "csv").stdout
    assert pl.read_csv(io.StringIO(printed)).equals(csv(get, "/failures?period=all", "failures"))


def test_known_issues_say_whether_they_occur(own_lake):
    lake = LakeStore(str(own_lake))
    add_issue(lake, "tester", "stands", test="PERSISTENT", message="no * from 10.0")
    add_issue(lake, "tester", "mended", message="=1+1 <img")
    add_issue(lake, "tester", "never", test="new", message="another message")
    set_closed(lake, "tester", add_issue(lake, "tester", "shut", test="flaky").id, True)
    get = getter(own_lake)
    assert csv(get, "/failures?view=known", "known_issues").select("title", "status", "failed").rows() == [
        ("stands", "occurs", 4),
        ("mended", "no longer occurs", 2),
        ("never", "not seen", 0),
        ("shut", "closed", 2),
    ]
    assert csv(get, "/failures?", "failures")["known_title"].drop_nulls().to_list() == ["stands", "mended"]
    for address in ("/", "/failures", f"/build?job={DAILY}", f"/jobs?job={DAILY}&run=12"):
        assert "Known: stands" in get(address).text, address


def test_a_jobs_runs_rejected_files_and_ingests(get):
    runs = csv(get, f"/jobs?job={DAILY.upper()}&since=2026-01-11", "runs")
    assert runs.select("build", "passed", "failed", "rejected").rows() == [(12, 4, 2, 0), (11, 5, 1, 1), (10, 4, 3, 0)]
    assert runs["ci_url"][0].endswith("/12")
    assert csv(get, "/jobs?view=rejected", "rejected")["key"].item().endswith("torn.info.json.gz")
    assert csv(get, "/jobs?view=ingests", "ingests").select("status", "rejected").rows() == [("rejected", 1)]


def test_a_build_is_judged_against_the_trend(get):
    worse = csv(get, f"/build?job={DAILY}&build=12", "results").filter(verdict="worse")
    assert worse.select("test_id", pl.col("change_percent").round()).rows() == [(id_of("slower"), -50)]


def test_a_withdrawn_run_stays_listed(own_lake):
    set_withdrawn(LakeStore(str(own_lake)), Settings(), RunId(DAILY, "12"), "loose cable")
    get = getter(own_lake)
    assert "new" not in states(get)
    for address in (f"/jobs?job={DAILY}&since=2026-01-11", f"/build?job={DAILY}&build=12"):
        assert "loose cable" in get(address).text, address


@pytest.mark.parametrize(
    ("address", "status", "text"),
    [
        ("/failures?state=odd", 400, "use one of"),
        ("/failures?message=nothing", 200, "No failures match"),
        ("/failures?testbed=none&view=known", 200, "No known issues"),
        ("/failures?page=99", 200, "No answer from"),
        ("/jobs?job=none", 200, "No jobs match"),
        (f"/jobs?job={DAILY}&since=2030-01-01&run=none", 200, "No rows match"),
        ("/build?job=none", 404, "No such job"),
        (f"/build?job={DAILY}&build=99", 404, "No such build"),
        ("/build?build=12", 200, "2 jobs have this build"),
        (f"/build?job={DAILY}&against=parent", 200, "against build 11"),
        (f"/build?job={DAILY}&area=none", 200, "No measurements to judge"),
        (f"/build?job={DAILY}&build=9", 200, "New failures"),
        (f"/build?job={OTHER}", 200, "Nothing to judge"),
    ],
)
def test_odd_addresses_say_what_happened(get, address, status, text):
    response = get(address)
    assert (response.status_code, text in response.text) == (status, True)


def test_last_weeks_failures_are_one_click_away_and_can_be_explained(page, serve_lake, own_lake):
    page.goto(serve_lake(own_lake))
    page.get_by_role("navigation").get_by_role("link", name="Failures").click()
    page.get_by_role("heading", name="3 messages from 5 tests").wait_for()
    assert page.locator(".failure-group img").count() == 0
    page.get_by_role("link", name="No answer from <address>").click()
    page.get_by_label("Title").fill("Flat battery")
    page.get_by_role("button", name="Record as known").click()
    page.locator("tbody").get_by_role("link", name="Known: Flat battery").nth(2).click()
    page.get_by_text("Occurs", exact=True).wait_for()
    page.get_by_role("button", name="Close", exact=True).click()
    page.get_by_role("button", name="Reopen").wait_for()
    page.go_back()
    page.get_by_role("button", name="Record as known").wait_for()


def test_a_late_job_is_retired_and_a_bar_leads_to_its_build(page, serve_lake, own_lake):
    page.goto(serve_lake(own_lake) + "/jobs")
    row = page.locator("tr", has_text=DAILY)
    row.get_by_role("button", name="Retire").click()
    page.get_by_text("2 jobs · 1 late · 1 retired").wait_for()
    row.get_by_role("link", name=DAILY).click()
    page.get_by_role("button", name="Bring back").wait_for()
    page.locator(".barlayer .point").first.wait_for(state="attached")
    page.settle()
    box = page.locator(".barlayer .point").last.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.locator(".hovertext").first.wait_for()
    page.mouse.down()
    page.mouse.up()
    page.get_by_text("Build 12: 4 passed, 2 failed").wait_for()
    page.get_by_role("link", name="Open the build").click()
    assert "slower" in page.locator("tr", has=page.get_by_text("worse", exact=True)).inner_text()
    page.get_by_role("link", name="Previous", exact=True).click()
    page.get_by_text("torn.info.json.gz").first.wait_for()
