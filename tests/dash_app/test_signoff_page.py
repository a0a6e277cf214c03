"""Findings and their sign-off on the page and in the report."""

import io
import json
import re
import shutil

import boto3
import polars as pl
import pytest
from dash import html

from benchlake import Lake
from benchlake.dash_app.views import Site
from benchlake.models.settings import Settings
from tests.dash_app.driving import open_view, type_in, visit, wait_for_address
from tests.dash_app.reading import addresses, charts, find, shown, text, with_class
from tests.raw_files import ingest, mrr
from tests.release_files import add_builds, add_device_run, job_of, with_candidate

LONG_NOTE = "The lookup now checks the scope of each address. " * 5 + "<b>Agreed</b> in review."
SET_UP_FAILED = "Parent suite setup failed:\nVPP failed to start"


def site_of(lake):
    return Site(Settings(lake=str(lake)), "127.0.0.1")


@pytest.fixture(scope="module")
def demo(demo_lake):
    return site_of(demo_lake)


def test_the_demos_release_is_signed_off_from_the_root_in_under_ten_clicks(page, serve_lake, demo_lake, tmp_path):
    clicks = []

    def click(target):
        clicks.append(target)
        target.click()
        page.settle()

    visit(page, serve_lake(shutil.copytree(demo_lake, tmp_path / "lake")) + "/")
    click(page.get_by_role("link", name="Sign off release 2610"))
    undecided = page.locator(".finding", has=page.locator(".badge", has_text="Undecided"))
    for left in reversed(range(undecided.count())):
        click(undecided.first.get_by_label("Reason"))
        page.keyboard.insert_text(f"Reason <{left}>")
        page.keyboard.press("Enter")
        undecided.nth(left).wait_for(state="detached")
    click(page.get_by_role("button", name="Approve", exact=True))
    page.get_by_role("heading", name="Approved").wait_for()
    with page.expect_download() as download:
        click(page.get_by_role("link", name="Record"))
    record = download.value.path().read_text()
    assert len(clicks) < 10
    assert re.search(r"Status: approved\.\n\n\S+ approved 26\.10-release", record)
    assert re.search(r"\| accepted \| all of container_memif.* \| memif-input \| \S+ \| Reason \\<\d\\> \|", record)


def test_it_opens_on_findings_with_their_alerts_and_their_rows_one_click_below(demo):
    view = shown(demo, "/comparisons")
    worse, *_, better = with_class(view, "finding")
    assert "memif-input went from" in text(worse)
    (alert,) = with_class(better, "linked-alert")
    assert "8 commits" in text(alert)
    rows = shown(demo, addresses(worse)[0])
    assert set(re.findall("Worse|Better|No clear", text(find(rows, html.Td)))) == {"Worse"}
    assert "26.10-release against 26.06-release; not counted: 26.10-rc1" in text(view)


def test_the_plot_has_at_first_only_the_rows_with_a_verdict(demo):
    def drawn(address):
        ((_, figure),) = charts(shown(demo, address))
        return [bool(trace["x"]) for trace in figure["data"]]

    assert drawn("/comparisons") == [False, False, True, True]
    assert drawn("/comparisons?marks=all")[1:] == [True] * 3


@pytest.mark.parametrize(
    "query", ["kind=daily", "job=csit-vpp-perf-mrr-daily-master-2n-icx", "test=ethip6-ip6scale2m&kind=weekly"]
)
def test_a_filter_never_changes_the_sides(demo, query):
    view = shown(demo, f"/comparisons?{query}")
    assert text(find(view, html.H1)) == "Release 2610 against release 2606"
    (other,) = (link for link in find(view, html.A) if text(link).startswith("Compare "))
    assert "Nothing pairs up" not in text(shown(demo, other.href))


def test_the_subtitle_the_tiles_and_markdown_count_the_same_rows(demo, client):
    address = "/comparisons?family=throughput&verdict=worse"
    view = shown(demo, address)
    worse, _, better, unclear, too_few, _ = (
        int(text(tile).replace(",", "")) for tile in with_class(view, "tile-value")
    )
    assert f"{worse + better + unclear + too_few:,} rows of" in text(with_class(view, "page-header"))
    assert f"{better} better, {worse} worse, {unclear:,} no" in client.get(f"{address}&download=comparison.md").text


def test_rows_say_their_stream_and_that_they_are_normalised_and_failures_are_no_blanks(demo, client):
    streams = "/comparisons?ref=metric=ndr&cmp=metric=pdr&test=ethip4-ip4base&testbed=2n-icx&view=rows"
    names = [text(row.children[0]) for row in find(find(shown(demo, streams), html.Tbody)[-1], html.Tr)]
    assert len(set(names)) == len(names) > 2
    for query, wanted in (("", {False}), ("&normalise=on", {True})):
        for name in ("comparison.csv", "comparison-raw.csv", "releases.csv&view=releases"):
            rows = pl.read_csv(io.BytesIO(client.get(f"/comparisons?area=gso{query}&download={name}").data))
            assert set(rows["normalised"]) == wanted
    failing = shown(demo, "/comparisons?view=releases&test=ethip4ipsec10000tnlsw-ip4base-int-aes256gcm&metric=pdr")
    assert "Failed 1 run" in text(find(failing, html.Td))


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """The device job did not run for the final. One suite's set-up failed with files, and one's without any."""
    folder = tmp_path_factory.mktemp("troubled")
    raw = with_candidate(folder / "raw")
    add_device_run(raw, "2606")
    raw.add(1, "lost", job=job_of("2606"), dut_version="26.06-release", result=mrr(1e7))
    set_up = {"version": "1.5.1", "start_time": "2026-01-16T12:00:00Z", "suite_name": "lost", "hosts": []}
    raw.put(f"{job_of('2610')}/5/tests/vpp/perf/ip4/lost/setup.info.json", json.dumps(set_up).encode())
    add_builds(raw, "2610", range(5, 8), ip6=9, areas=["ip6"])
    add_builds(raw, "2610", range(5, 8), areas=["ip4"], passed=False, message=SET_UP_FAILED)
    raw.ingest(folder / "lake")
    lake = Lake(folder / "lake")
    lake.annotate("Will be fixed", cmp={"dut_version": "26.10-rc1"}, ref={"release": "2606"}, match="base6")
    lake.annotate(LONG_NOTE, match="acl6")
    lake.decide(lake.compare(findings=True)["id"], "blocks", reason="Far too slow", author="first reviewer")
    lake.approve(note="For one customer only", author="second reviewer")
    return folder


def test_coverage_keeps_a_testbed_whose_job_did_not_run(troubled):
    site = site_of(troubled / "lake")
    matrix = with_class(shown(site, "/coverage"), "coverage-matrix")
    assert "1n-spr" in text(matrix)
    (cell,) = (href for href in addresses(matrix) if "1n-spr" in href)
    assert "ethip4-ip4base-scapy" in text(find(shown(site, cell), html.Td))


@pytest.mark.parametrize(
    ("words", "kind"), [("agreed+review", "note"), ("too+slow", "decision"), ("customer", "approval")]
)
def test_a_search_leads_to_what_was_said(troubled, words, kind):
    site = site_of(troubled / "lake")
    cells = find(shown(site, f"/search?q={words}"), html.Td)
    assert text(cells[0]) == kind
    assert words.split("+")[0] in text(shown(site, addresses(cells)[0])).lower()


def test_notes_are_offered_again_and_removed_from_all_their_rows_and_a_date_is_cleared(
    page, serve_lake, troubled, tmp_path
):
    lake = Lake(shutil.copytree(troubled / "lake", tmp_path / "lake"))
    keys = {name: lake.compare(match=name)["key"][0] for name in ("base6", "acl6")}
    visit(page, f"{serve_lake(lake.url)}/comparisons?view=rows&row={keys['base6']}")
    page.get_by_role("button", name="Use it again").click()
    page.locator(".comparison-rows").get_by_text("Will be fixed").nth(1).wait_for()
    open_view(page, f"/comparisons?view=rows&row={keys['acl6']}")
    page.get_by_label("Why it changed").fill("")
    page.get_by_role("button", name="Save note").click()
    page.get_by_text("Removed the note of 2 rows").wait_for()
    assert set(lake.compare()["note"].dropna()) == {"Will be fixed"}

    open_view(page, "/comparisons?ref=release=2610&cmp=until=2026-01-10&view=rows&pick=dates")
    type_in(page.get_by_label("Compared until"), "")
    page.keyboard.press("Backspace")
    page.keyboard.press("Enter")
    wait_for_address(page, "cmp.until=any")
    assert "until" not in page.get_by_role("heading", level=1).inner_text()


def test_the_report_of_a_lake_on_s3_opens_with_the_decision_and_says_which_set_up_failed(
    troubled, bucket, s3_endpoint, benchlake
):
    lake = f"s3://{bucket}/lake"
    ingest(lake, troubled / "raw")
    Lake(lake).annotate(LONG_NOTE, match="acl6")
    Lake(lake).approve(note="For one customer only", author="second reviewer")
    for destination in ("site", "signed/2610.html"):
        done = benchlake("report", f"s3://{bucket}/{destination}", "--lake", lake)
        assert done.returncode == 0, done.stderr
    client = boto3.Session().client("s3", endpoint_url=s3_endpoint)

    def words(key):
        stored = client.get_object(Bucket=bucket, Key=key)
        assert stored["ContentType"] == "text/html"
        return re.sub("<[^>]+>", " ", stored["Body"].read().decode().partition("<main")[2])

    index = words("site/index.html")
    wanted = ["second reviewer approved 26.10-release", "with 3 still open", "Regressions", "missing job: "]
    wanted += ["newly failing: ", "Parent suite setup failed", "vanished: ethip4-lost", "Tested"]
    assert sorted(wanted, key=index.index) == wanted
    assert LONG_NOTE.replace("<", "&lt;").replace(">", "&gt;") in words("site/release-notes.html")
    assert "ethip4-lost" in words("site/coverage-all-testbeds-vanished.html")
    assert "Agreed" in words("signed/2610.html")


def test_one_file_needs_no_other_and_prints_and_replaces_only_a_report(troubled, benchlake, page, tmp_path):
    file = tmp_path / "2610.html"
    file.write_text("mine")
    assert benchlake("report", file, "--lake", troubled / "lake").returncode == 2
    file.unlink()
    for _ in range(2):
        assert benchlake("report", file, "--lake", troubled / "lake").returncode == 0
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(file.as_uri())
    page.evaluate(
        """addEventListener("beforeprint", () => window.drawn = document.querySelectorAll(".main-svg").length)"""
    )
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) >= page.locator(".report-sheet").count() == 3
    assert page.evaluate("drawn") > 0
    assert [url for url in asked if not url.startswith("data:")] == [file.as_uri()]
    assert "Far too slow" in page.locator(".finding").first.inner_text()


def test_a_report_of_trends_begins_where_since_says(tmp_path, benchlake):
    lake = Lake(tmp_path / "lake")
    rows = [{"build": day, "time": f"2026-03-{day:02}", "value": 1 + (day > 6) + day % 2 / 99} for day in range(1, 25)]
    lake.add([row | {"test": "parse", "unit": "s"} for row in rows], job="ci")
    assert len(lake.alerts()) == 1
    assert (
        benchlake("report", tmp_path / "site", "--lake", lake.url, "--trends", "--since", "2026-03-15").returncode == 0
    )
    assert sorted(pl.read_csv(tmp_path / "site/data/builds-builds.csv")["build"]) == list(range(15, 25))
    trends = (tmp_path / "site/trends.html").read_text()
    assert ("2026-03-20" in trends, "2026-03-10" in trends) == (True, False)
    assert list((tmp_path / "site").glob("alert*")) == []


def test_a_decision_made_meanwhile_is_shown_with_the_typed_reason_still_in_view(page, serve_lake, tmp_path):
    with_candidate(tmp_path / "raw").ingest(tmp_path / "lake")
    lake = Lake(tmp_path / "lake")
    visit(page, serve_lake(tmp_path / "lake") + "/comparisons")
    page.get_by_label("Reason").fill("Fine")
    lake.decide(lake.compare(findings=True)["id"], "blocks", reason="Not fine", author="other")
    page.get_by_role("button", name="Accept").click()
    page.get_by_text("other said that it blocks").wait_for()
    page.locator(".finding").get_by_text("meanwhile other decided").wait_for()
    assert page.get_by_label("Reason").input_value() == "Fine"
