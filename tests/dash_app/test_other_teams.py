"""Lakes without a trace of CSIT: TigerBeetle's public history (from nyrkio/nyrkio), and the samples of other tools."""

import json
import re
from urllib.parse import quote

import pytest

from benchlake.dash_app.pages.releases.views.density import NOT_THE_RELEASE
from benchlake.dash_app.views import Site
from benchlake.etl.formats import read_records
from benchlake.etl.queries import alert_texts
from benchlake.etl.triage.board import TriagedAlert
from benchlake.models.errors import UnknownFormatError
from benchlake.models.records import Origin
from benchlake.models.settings import Settings

REPOSITORY = "https://github.com/tigerbeetle/tigerbeetle"
JARGON = re.compile(
    r"CSIT|VPP|DUT|NIC\b|GHz|Normalise|MRR|mrr|[NP]DR|Gerrit|Any area|By host|No telemetry|[0-9a-f]{40}"
)
PAGES = (
    *("/", "/alerts", "/alerts?view=compliance", "/trending", "/trending?layout=grid", "/trending?layout=heatmap"),
    *("/comparisons", "/comparisons?pick=build", "/failures", "/failures?view=tests", "/jobs", "/build", "/test"),
    *("/releases", "/coverage", "/telemetry", "/search?q=bench"),
)


def plain(history):
    """One test with six metrics. Each run is known by its time and commit."""
    results = [
        {"test": "benchmark", "metric": metric["name"], "value": metric["value"], "unit": metric["unit"]}
        | {"time": run["timestamp"], "commit": run["attributes"]["git_commit"]}
        | {"branch": run["attributes"]["branch"], "repository": run["attributes"]["git_repo"]}
        for run in history
        for metric in run["metrics"]
    ]
    return {"benchlake": 1, "job": "tigerbeetle", "results": results}


@pytest.fixture(scope="module")
def history(shared):
    return json.loads((shared / "data/histories/tigerbeetle.json").read_text())


@pytest.fixture(scope="module")
def tigerbeetle(history, benchlake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tigerbeetle")
    (folder / "history.json").write_text(json.dumps(plain(history)))
    assert benchlake("ingest", "history.json", cwd=folder).returncode == 0
    return Site(Settings(lake=str(folder / "lake")), "127.0.0.1")


@pytest.fixture(scope="module")
def tools(shared, benchlake, tmp_path_factory):
    lake = tmp_path_factory.mktemp("tools") / "lake"
    for build, branch in ((1, "main"), (2, "faster")):
        labels = ("--job", "ci", "--build", build, "--branch", branch)
        done = benchlake("ingest", shared / "data/tool-outputs", *labels, "--lake", lake, "--json")
        # Two of the files have the tests of two others, which one build cannot hold.
        assert ["--replace" in each["cause"] for each in json.loads(done.stdout)["rejected_files"]] == [True, True]
    return Site(Settings(lake=str(lake)), "127.0.0.1")


def walk(node):
    if isinstance(node, dict):
        yield node
        for child in node["children"]:
            yield from walk(child)


def find(node, tag):
    return [each for each in walk(node) if each["type"] == tag]


def text(node):
    """Less the text to paste, which keeps whole hashes."""
    if not isinstance(node, dict):
        return str(node or "")
    return "" if node["type"] == "pre" else " ".join(map(text, node["children"])).strip()


def shown(site, address):
    view = site.view(address)
    assert view.status == 200, address
    return view.content


def addresses(node):
    return [link["props"].get("href") or "" for link in find(node, "a")]


def assert_at_home(site, address):
    page = shown(site, address)
    assert not JARGON.findall(text(page)), address
    for table in find(page, "table"):
        rows = [find(row, "td") for row in find(table, "tr")[1:]]
        for heading, *cells in zip(find(table, "th"), *rows, strict=False):
            # Notes are the reader's to write, and a check box has neither heading nor text.
            assert text(heading) in ("", "Note") or any(text(cell) or find(cell, "a") for cell in cells), (
                address,
                text(heading),
            )


def test_no_page_of_a_plain_history_has_jargon_or_an_empty_column(tigerbeetle):
    alert = tigerbeetle.snapshot().alerts["id"][0]
    for address in (*PAGES, f"/alerts/{alert}", "/test?test_id=benchmark", "/jobs?job=tigerbeetle"):
        assert_at_home(tigerbeetle, address)


def test_nor_has_any_page_of_other_tools_and_their_branch(tools):
    test = quote(tools.snapshot().tests["test_id"][0])
    of_branch = ("/trending?branch=faster", "/build?job=ci&build=2", "/comparisons?ref=branch=main&cmp=branch=faster")
    for address in (*PAGES, *of_branch, f"/test?test_id={test}", "/jobs?job=ci"):
        assert_at_home(tools, address)


def test_a_jobs_trends_leave_its_branches_out_until_one_is_named(tools):
    assert "ci@faster" not in text(shown(tools, "/trending?job=ci&test=fib_10"))
    assert "ci@faster" in text(shown(tools, "/trending?job=ci&test=fib_10&branch=faster"))


def test_pages_that_can_have_nothing_leave_the_navigation_bar(tigerbeetle):
    tabs = addresses(find(shown(tigerbeetle, "/"), "nav")[0])
    assert "/trending" in tabs
    assert not {"/releases", "/coverage", "/telemetry"} & set(tabs)
    assert "ingest --release" in text(shown(tigerbeetle, "/releases"))


def test_commit_links_name_real_commits(tigerbeetle, history):
    commits = {run["attributes"]["git_commit"] for run in history}
    alert = tigerbeetle.snapshot().alerts["id"][0]
    for address in ("/", "/alerts", f"/alerts/{alert}", "/trending", "/build", "/jobs?job=tigerbeetle"):
        outside = [each for each in addresses(shown(tigerbeetle, address)) if each.startswith("http")]
        assert outside, address
        for url in outside:
            assert set(re.fullmatch(f"{REPOSITORY}/(?:commit|compare)/(.+)", url)[1].split("...")) <= commits


def test_a_rise_in_time_is_red_and_a_rise_in_rate_is_green(tigerbeetle):
    for metric, rise, fall in (("duration", "bad", "good"), ("load_accepted", "good", "bad")):
        table = find(shown(tigerbeetle, f"/trending?metric={metric}"), "table")[0]
        badges = [each for each in find(table, "span") if text(each).endswith("%")]
        tones = {("+" in text(each), each["props"]["className"].split()[-1]) for each in badges}
        assert tones == {(True, rise), (False, fall)}


def test_each_metric_has_its_own_axis(tigerbeetle):
    for layout in ("overlay", "grid"):
        assert len(find(shown(tigerbeetle, f"/trending?layout={layout}"), "Chart")) == 6


def test_alerts_name_their_metrics_and_call_no_progression_bad(tigerbeetle):
    request = tigerbeetle.request("/", ())
    for alert in TriagedAlert.from_table(request.board.alerts):
        assert re.match(r"benchmark: (batch_p|transfer_p|duration|load_accepted)", alert.title)
        report = alert_texts.bug_report(request.snapshot, request.board, alert)
        assert ("First bad" in report) == (alert.direction == "regression")


def test_a_job_that_runs_through_releases_keeps_each_ones_values(benchlake, tmp_path):
    results = [
        {"test": "parse", "build": build, "time": f"2026-03-0{build}", "release": release, "value": value, "unit": "s"}
        for build, release, value in ((1, "1.0", 10), (2, "1.0", 12), (3, "2.0", 5))
    ]
    (tmp_path / "all.json").write_text(json.dumps({"benchlake": 1, "results": results}))
    assert benchlake("ingest", "all.json", cwd=tmp_path).returncode == 0
    site = Site(Settings(lake=str(tmp_path / "lake")), "127.0.0.1")
    assert text(find(shown(site, "/releases"), "h1")[0]) == "Release 2.0"
    for address in ("/releases?release=1.0,2.0", "/test?test_id=parse"):
        rows = [[text(cell) for cell in find(row, "td")] for row in find(shown(site, address), "tr")]
        assert [("11 s" in row, "5 s" in row) for row in rows if "1.0" in row] == [(True, False)]
        assert [("11 s" in row, "5 s" in row) for row in rows if "2.0" in row] == [(False, True)]
    for address in ("/releases", "/coverage", "/coverage?view=other", "/comparisons"):
        assert_at_home(site, address)


def test_a_bare_day_is_its_midnight():
    document = {"benchlake": 1, "time": "2026-03-26", "results": [{"test": "a", "value": 1, "unit": "s"}]}
    (result,) = read_records(json.dumps(document).encode(), Origin("a.json", "default", None))
    assert result.start_time.isoformat() == "2026-03-26T00:00:00+00:00"


def test_an_unknown_format_has_its_own_error():
    with pytest.raises(UnknownFormatError):
        read_records(b'{"name": "app"}', Origin("package.json", "default", None))


def test_the_report_links_commits_and_has_no_jargon(tigerbeetle, benchlake, tmp_path):
    assert benchlake("report", tmp_path / "site", "--lake", tigerbeetle.settings.lake).returncode == 0
    assert f"{REPOSITORY}/compare/" in (tmp_path / "site/index.html").read_text()
    for sheet in (tmp_path / "site").glob("*.html"):
        assert not re.findall(r"CSIT|VPP|DUT|GHz|No suspect|No telemetry", sheet.read_text()), sheet.name


def test_weekly_runs_that_stand_in_for_a_release_say_so_above_and_on_every_chart(benchlake, tmp_path):
    weekly = {"job": "csit-vpp-perf-mrr-weekly-master-2n-icx", "time": "2026-03-01", "version": "26.06-rc0~1-gabcdef1"}
    release = {"job": "csit-vpp-perf-report-iterative-2606-2n-icx", "time": "2026-03-09", "version": "26.06-release"}
    rate = {"metric": "mrr", "value": 5, "unit": "Mpps"}
    results = [weekly | rate | {"test": "eth-1ch-2vh-1vm1t-mrr"}, release | rate | {"test": "ip4"}]
    (tmp_path / "all.json").write_text(json.dumps({"benchlake": 1, "build": 1, "results": results}))
    assert benchlake("ingest", "all.json", cwd=tmp_path).returncode == 0
    page = shown(Site(Settings(lake=str(tmp_path / "lake")), "127.0.0.1"), "/releases?view=density")
    assert text(page).count(NOT_THE_RELEASE) == 1 + len(find(page, "Chart")) == 2
    assert weekly["version"] in text(find(page, "table")[0])
