"""Lakes without a trace of CSIT: a project's history, and the output of other tools.

Each is simulated, and also real where the reference data is present: TigerBeetle's public history (from nyrkio/nyrkio),
and public samples of the tools.
"""

import json
import re
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from random import Random
from urllib.parse import quote

import pytest
from dash import dcc, html

from benchlake import Lake
from benchlake.dash_app.pages import PAGES
from benchlake.dash_app.pages.releases.views.density import NOT_THE_RELEASE
from benchlake.dash_app.views import Site
from benchlake.etl.formats import read_records
from benchlake.etl.queries import alert_texts
from benchlake.etl.queries.contents import contents
from benchlake.etl.triage.triaged_alerts import TriagedAlert
from benchlake.models.errors import UnknownFormatError
from benchlake.models.records import Origin
from benchlake.models.settings import Settings
from benchmarks.tool_outputs import WRITERS
from tests.dash_app.reading import addresses, find, shown, text, with_class

JARGON = re.compile(
    r"CSIT|VPP|DUT|NIC\b|GHz|Normalise|MRR|mrr|[NP]DR|Gerrit|Any area|By host|No telemetry|[0-9a-f]{40}"
)
ADDRESSES = (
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
    return {"benchlake": 1, "job": "project", "results": results}


def simulated_history():
    """Sixty runs in the real history's form. The first and the last fifteen are 30% slower than the rest."""
    random = Random(0)
    times = ("batch_p50", "batch_p100", "transfer_p50", "transfer_p100", "duration")
    runs = []
    for number in range(60):
        slowness = 1 if 15 <= number < 45 else 1.3
        levels = [*((name, 40 * slowness, "ms") for name in times), ("load_accepted", 9000 / slowness, "tx/s")]
        metrics = [{"name": name, "value": level * random.gauss(1, 0.01), "unit": unit} for name, level, unit in levels]
        commit = sha1(b"%d" % number).hexdigest()
        attributes = {"git_commit": commit, "branch": "main", "git_repo": "https://github.com/example/simulated"}
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)
        runs.append({"timestamp": time.isoformat(), "metrics": metrics, "attributes": attributes})
    return runs


@pytest.fixture(scope="module", params=["simulated", "real"])
def history(request):
    if request.param == "simulated":
        return simulated_history()
    return json.loads((request.getfixturevalue("shared") / "data/histories/tigerbeetle.json").read_text())


@pytest.fixture(scope="module")
def repository(history):
    return history[0]["attributes"]["git_repo"]


@pytest.fixture(scope="module")
def project(history, benchlake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "history.json").write_text(json.dumps(plain(history)))
    assert benchlake("ingest", "history.json", cwd=folder).returncode == 0
    return Site(Settings(lake=str(folder / "lake")), "127.0.0.1")


def write_tool_outputs(folder):
    """One file of each tool, each with a test of its own. The first has `fib_10`, as the real samples do."""
    folder.mkdir()
    for number, (tool, write) in enumerate(WRITERS.items()):
        suffix = {"plain CSV": "csv", "Go": "txt"}.get(tool, "json")
        test = f"Case{number}" if number else "fib_10"
        (folder / f"{number}.{suffix}").write_text(write({test: [0.010, 0.011, 0.012]}, "2026-03-01T00:00:00+00:00"))
    return folder


@pytest.fixture(scope="module", params=["simulated", "real"])
def tools(request, benchlake, tmp_path_factory):
    lake = tmp_path_factory.mktemp("tools") / "lake"
    is_real = request.param == "real"
    source = (
        request.getfixturevalue("shared") / "data/tool-outputs"
        if is_real
        else write_tool_outputs(lake.with_name("raw"))
    )
    for build, branch in ((1, "main"), (2, "faster")):
        labels = ("--job", "ci", "--build", build, "--branch", branch)
        done = benchlake("ingest", source, *labels, "--lake", lake, "--json")
        # Two of the real files have the tests of two others, which one build cannot hold.
        refused = ["--replace" in each["cause"] for each in json.loads(done.stdout)["rejected_files"]]
        assert refused == ([True, True] if is_real else [])
    return Site(Settings(lake=str(lake)), "127.0.0.1")


def assert_at_home(site, address):
    page = shown(site, address)
    assert not JARGON.findall(text(page)), address
    for table in find(page, html.Table):
        headings, *rows = (find(row, html.Th, html.Td) for row in find(table, html.Tr))
        # A row that spans columns is left out, or the columns beyond its last cell would go unchecked.
        rows = [cells for cells in rows if len(cells) == len(headings)]
        for heading, *cells in zip(headings, *rows, strict=True):
            # Notes are the reader's to write, and a check box has neither heading nor text.
            assert text(heading) in ("", "Note") or any(text(cell) or find(cell, html.A) for cell in cells), (
                address,
                text(heading),
            )


def test_no_page_of_a_plain_history_has_jargon_or_an_empty_column(project):
    alert = project.snapshot().alerts["id"][0]
    for address in (*ADDRESSES, f"/alerts/{alert}", "/test?test_id=benchmark", "/jobs?job=project", "/testbeds"):
        assert_at_home(project, address)


def test_nor_has_any_page_of_other_tools_and_their_branch(tools):
    test = quote(tools.snapshot().tests["test_id"][0])
    of_branch = ("/trending?branch=faster", "/build?job=ci&build=2", "/comparisons?ref=branch=main&cmp=branch=faster")
    for address in (*ADDRESSES, *of_branch, f"/test?test_id={test}", "/jobs?job=ci"):
        assert_at_home(tools, address)


def test_a_jobs_trends_leave_its_branches_out_until_one_is_named(tools):
    assert "ci@faster" not in text(shown(tools, "/trending?job=ci&test=fib_10"))
    assert "ci@faster" in text(shown(tools, "/trending?job=ci&test=fib_10&branch=faster"))


def test_pages_that_can_have_nothing_leave_the_navigation_bar(project):
    tabs = {page.path for page in PAGES if page.applies(contents(project.snapshot()))}
    assert "/trending" in tabs
    assert not {"/releases", "/coverage", "/telemetry"} & tabs
    assert "ingest --release" in text(shown(project, "/releases"))


def test_commit_links_name_real_commits(project, history, repository):
    commits = {run["attributes"]["git_commit"] for run in history}
    alert = project.snapshot().alerts["id"][0]
    for address in ("/", "/alerts", f"/alerts/{alert}", "/trending", "/build", "/jobs?job=project"):
        outside = [each for each in addresses(shown(project, address)) if each.startswith("http")]
        assert outside, address
        for url in outside:
            assert set(re.fullmatch(f"{repository}/(?:commit|compare)/(.+)", url)[1].split("...")) <= commits


def test_a_rise_in_time_is_red_and_a_rise_in_rate_is_green(project):
    for metric, rise, fall in (("duration", "bad", "good"), ("load_accepted", "good", "bad")):
        table = find(shown(project, f"/trending?metric={metric}"), html.Table)[0]
        badges = [each for each in with_class(table, "badge") if text(each).endswith("%")]
        tones = {("+" in text(each), each.className.split()[-1]) for each in badges}
        assert tones == {(True, rise), (False, fall)}


def test_each_metric_has_its_own_axis(project):
    for layout in ("overlay", "grid"):
        assert len(find(shown(project, f"/trending?layout={layout}"), dcc.Graph)) == 6


def test_alerts_name_their_metrics_and_call_no_progression_bad(project):
    request = project.request("/", ())
    for alert in TriagedAlert.from_table(request.triaged.alerts):
        assert re.match(r"benchmark: (batch_p|transfer_p|duration|load_accepted)", alert.title)
        report = alert_texts.bug_report(request.snapshot, request.triaged, alert)
        assert ("First bad" in report) == (alert.direction == "regression")


def test_a_job_that_runs_through_releases_keeps_each_ones_values(benchlake, tmp_path):
    results = [
        {"test": "parse", "build": build, "time": f"2026-03-0{build}", "release": release, "value": value, "unit": "s"}
        for build, release, value in ((1, "1.0", 10), (2, "1.0", 12), (3, "2.0", 5))
    ]
    (tmp_path / "all.json").write_text(json.dumps({"benchlake": 1, "results": results}))
    assert benchlake("ingest", "all.json", cwd=tmp_path).returncode == 0
    site = Site(Settings(lake=str(tmp_path / "lake")), "127.0.0.1")
    assert text(find(shown(site, "/releases"), html.H1)[0]) == "Release 2.0"
    for address in ("/releases?release=1.0,2.0", "/test?test_id=parse"):
        rows = [[text(cell) for cell in find(row, html.Td)] for row in find(shown(site, address), html.Tr)]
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


def test_the_report_links_commits_and_has_no_jargon(project, repository, benchlake, tmp_path):
    assert benchlake("report", tmp_path / "site", "--lake", project.settings.lake).returncode == 0
    assert f"{repository}/compare/" in (tmp_path / "site/index.html").read_text()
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
    assert text(page).count(NOT_THE_RELEASE) == 1 + len(find(page, dcc.Graph)) == 2
    assert weekly["version"] in text(find(page, html.Table)[0])


@pytest.mark.parametrize("testbeds", [["linux"], ["linux", "macos"]])
def test_a_build_names_the_testbed_of_each_result_if_it_has_several(testbeds, tmp_path):
    measured = {"test": "parse", "value": 5, "unit": "ms", "time": "2026-03-01", "build": 1}
    Lake(tmp_path / "lake").add([measured | {"testbed": testbed} for testbed in testbeds], job="ci")
    [table] = find(shown(Site(Settings(lake=str(tmp_path / "lake")), "127.0.0.1"), "/build"), html.Table)
    assert re.findall("linux|macos", text(find(table, html.Td))) == (testbeds if len(testbeds) > 1 else [])
