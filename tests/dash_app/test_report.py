"""The static report: its HTML, its notes, where it is written, and how it opens and prints."""

import csv
import json
import re
from html import unescape
from html.parser import HTMLParser

import boto3
import polars as pl
import pytest
from dash import html
from hypothesis import given
from hypothesis import strategies as st

from benchlake.dash_app import kit
from benchlake.dash_app.kit import el
from benchlake.dash_app.pages.releases.views.gallery import gallery
from benchlake.dash_app.report.markup import Markup
from benchlake.dash_app.report.outline import Outline, Section, read_outline
from benchlake.dash_app.report.publishing import MANIFEST_FILE, publish
from benchlake.dash_app.report.site import report_files
from benchlake.dash_app.report.subject import ReportSubject
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.releases.notes import release_alerts, release_issues, unexplained_failures
from benchlake.etl.storage import open_storage
from benchlake.etl.triage.known_issues import KNOWN_ISSUES, add_issue
from benchlake.models.errors import StorageError, UsageError
from benchlake.models.selection import Selection
from tests.dash_app.page_requests import request_to
from tests.dash_app.screen_checks import PHONE, axe_faults, layout_faults
from tests.raw_files import RawFiles, mrr

MARKUP = "</script><img src=x onerror=alert(1)>"


def request_for(folder):
    return request_to(LakeStore(str(folder)), static=True)


def files_of(folder, outline=None, trends=False, **filters):
    subject = ReportSubject.of(
        request_for(folder), outline or Outline(), Selection(tuple(filters.items())), trends=trends
    )
    return report_files(subject)


def rows_of(data):
    return list(csv.DictReader(data.decode("utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def report(demo_lake, benchlake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    done = benchlake("report", folder, "--lake", demo_lake, "-w", "testbed=3n-icx", "-w", "area=ip4")
    assert (done.returncode, done.stdout) == (0, f"{folder}/index.html\n"), done.stderr
    return folder


@pytest.fixture(scope="module")
def small_lake(tmp_path_factory):
    """Each test is named for what becomes of it. Build 2 is a release candidate."""
    folder = tmp_path_factory.mktemp("small")
    raw = RawFiles(folder / "raw")
    runs = [
        ("2606", "26.06-release", {"old", "mended", "dropped"}),
        ("2610", "26.10-rc1", {"old", "mended", "candidate"}),
        ("2610", "26.10-release", {"old", "fresh", "mystery"}),
    ]
    for build, (release, version, failing) in enumerate(runs, 1):
        for name in {"steady", "old", "mended", "fresh", "mystery", "candidate"} | failing:
            outcome = {"passed": False, "message": f"{name} {MARKUP}"} if name in failing else {"result": mrr(5e6)}
            job = f"csit-vpp-perf-report-iterative-{release}-3n-icx"
            raw.add(build, name, job=job, dut_version=version, tags=[name.upper(), "ALL"], **outcome)
    raw.ingest(folder / "lake")
    for name in ("old", "mended", "dropped", "fresh", "candidate"):
        add_issue(LakeStore(str(folder / "lake")), "tester", f"{name} {MARKUP}", message=name)
    return folder / "lake"


@given(st.text(st.sampled_from("<>&\"'/= a;#")))
def test_text_stays_text(text):
    seen = []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attrs):
            seen.append((tag, attrs))

    written = Markup(lambda _: None).html(el(html.P, text, title=text))
    Reader().feed(written)
    assert seen == [("p", [("title", text)])]
    assert unescape(written.partition(">")[2].removesuffix("</p>")) == text


def test_controls_are_left_out_and_tables_are_whole(small_lake):
    request = request_for(small_lake)
    tree = [
        kit.card(kit.form(request, "note", kit.text_input("text", "Text")), title="A form"),
        kit.row(kit.toggle(request, "trials", "Trials"), kit.button("Elsewhere", "/jobs")),
        kit.table(request, pl.DataFrame({"n": range(60)}), [kit.Column("n", "N")]),
    ]
    written = Markup(lambda _: None).html(tree)
    assert written.count("<td") == 60
    assert not re.search("A form|Trials|Elsewhere|<input|<a", written)


def test_every_page_of_charts_is_kept_in_one_place(small_lake):
    rows = pl.DataFrame({"test": list("abcdefg")}).with_columns(
        testbed=pl.lit("t"), area=pl.lit("a"), edition=pl.lit("e"), runs=2
    )
    found = gallery(request_for(small_lake), rows, ["test"], ["test"], most=1, per_page=3)
    assert ([chart[0]["test"] for chart in found.charts], found.pager) == (list("abcdefg"), None)


def test_known_issues_are_new_previous_fixed_or_not_retested(small_lake):
    request = request_for(small_lake)
    asked = request.snapshot, "2610", Selection(), KNOWN_ISSUES.read(request.lake)
    found = {title.split()[0]: standing for title, standing in release_issues(*asked)["title", "standing"].rows()}
    assert found == {"old": "previous", "mended": "fixed", "dropped": "not retested", "fresh": "new"}
    assert [pattern.split()[0] for pattern in unexplained_failures(*asked)["pattern"]] == ["mystery"]


def test_a_release_has_the_alerts_of_the_versions_that_led_to_it(demo_lake):
    request = request_for(demo_lake)
    versions = request.triaged.alerts.filter("confirmed")["first_bad"]
    found = release_alerts(request.snapshot, request.triaged, "2610", Selection())["first_bad"]
    assert sorted(found) == sorted(version for version in versions if version.startswith("26.10-"))
    assert 0 < len(found) < len(versions)


def test_it_records_its_builds_and_escapes_what_people_wrote(small_lake):
    files = files_of(small_lake)
    assert [(row["build"], row["used"]) for row in rows_of(files["data/builds-builds.csv"])] == [("3", "6")]
    assert [row["build"] for row in rows_of(files["data/builds-previous.csv"])] == ["1"]
    assert b"&lt;/script&gt;&lt;img" in files["release-notes.html"]
    assert not [name for name, data in files.items() if name.endswith(".html") and b"<img src=x" in data]


def test_sections_are_chosen_by_tag_expression(small_lake):
    sections = (Section("../Chosen", "steady or mended", ("throughput",)),)
    files = files_of(small_lake, Outline(chapters=("charts",), sections=sections))
    assert {name for name in files if name.endswith(".html")} == {"index.html", "charts.html", "builds.html"}
    tests = {row["test"] for row in rows_of(files["data/charts-throughput.csv"])}
    assert tests == {"ethip4-steady", "ethip4-mended"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("title = ", "report.toml: Invalid value"),
        ("colour = 1", "unknown field `colour`"),
        ('chapters = ["chart"]', "use some of: summary"),
        ('tags = "not stedy"', "did you mean steady"),
        ('[[section]]\ntitle = "A"\ntags = "dropped"', "section 'A'"),
        ('[[section]]\ntitle = "A"\ntags = "all"\nviews = ["pie"]', "the view 'pie'"),
    ],
)
def test_a_mistake_in_the_settings_is_named(small_lake, tmp_path, text, cause):
    (tmp_path / "report.toml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        files_of(small_lake, read_outline(tmp_path / "report.toml"))


def test_a_lake_without_releases_gets_every_trend(tmp_path):
    raw = RawFiles(tmp_path / "raw")
    for build in (1, 2):
        for number in range(14):
            raw.add(build, f"test{number}", result=mrr(5e6 + build))
    raw.ingest(tmp_path / "lake")
    files = files_of(tmp_path / "lake")
    assert files["trends.html"].count(b"data-chart=") == 14
    assert "release-notes.html" not in files


def test_a_sheet_has_one_title_and_no_control_or_empty_wrapper(report, demo_lake):
    sheets = {path.name: path.read_text() for path in report.glob("*.html")}
    alerts = files_of(demo_lake, Outline(chapters=("alerts",)), area="crypto")
    sheets |= {name: data.decode() for name, data in alerts.items() if name.startswith("alert")}
    assert any("clearest series" in text for text in sheets.values())
    for name, text in sheets.items():
        content = text.partition("<main")[2].partition("</main>")[0]
        assert content.count("<h1") == 1, name
        controls = r'<(?:input|button|form|select|textarea|label|nav)\b|role="(?:switch|group)"'
        assert re.findall(rf'{controls}|<div class="(?:row|stack)"></div>', content) == [], name


def test_each_table_of_a_sheet_has_its_own_csv(demo_lake):
    files = files_of(demo_lake, Outline(chapters=("trends",)), trends=True, testbed="3n-icx", test="eth-l2xcbase")
    tables = re.findall(r'href="(data/trends-changes[^"]*)"', files["trends.html"].decode())
    assert [rows_of(files[name])[0]["metric"] for name in tables[:2]] == ["mrr", "mrr_bandwidth"]


def test_a_sample_keeps_its_hover(tmp_path, page):
    raw = RawFiles(tmp_path / "raw")
    for build in (41, 42):
        raw.add(build)
    raw.ingest(tmp_path / "lake")
    for name, data in files_of(tmp_path / "lake").items():
        (file := tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    page.goto((tmp_path / "site/trends.html").as_uri())
    page.locator(".scatterlayer .point").last.hover(force=True)
    assert "Build  42" in page.locator(".hovertext").text_content().replace("\N{NO-BREAK SPACE}", " ")


def test_only_the_reports_own_files_are_replaced_or_removed(tmp_path):
    storage = open_storage(str(tmp_path))
    (tmp_path / "CNAME").write_text("mine")
    publish(storage, {"index.html": b"1", "stale.html": b"1", "edited.html": b"1"})
    (tmp_path / "edited.html").write_text("mine")
    publish(storage, {"index.html": b"2"})
    kept = {path.name: path.read_text() for path in tmp_path.iterdir() if path.name != MANIFEST_FILE}
    assert kept == {"CNAME": "mine", "edited.html": "mine", "index.html": "2"}
    with pytest.raises(UsageError, match=r"edited\.html: no report wrote"):
        publish(storage, {"index.html": b"3", "edited.html": b"3"})
    assert {name: (tmp_path / name).read_text() for name in kept} == kept


def test_an_interrupted_report_is_mended_by_the_next(tmp_path):
    storage = open_storage(str(tmp_path))
    publish(storage, {"index.html": b"1", "a.html": b"1"})
    (tmp_path / "index.html").unlink()
    (tmp_path / "index.html").mkdir()
    with pytest.raises(StorageError):
        publish(storage, {"index.html": b"2", "a.html": b"2", "b.html": b"2"})
    (tmp_path / "index.html").rmdir()
    publish(storage, {"index.html": b"3", "a.html": b"3"})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.html", MANIFEST_FILE, "index.html"]
    assert (tmp_path / "a.html").read_text() == "3"


def test_a_bucket_serves_it_with_content_types(bucket, s3_endpoint):
    storage = open_storage(f"s3://{bucket}/site")
    publish(storage, {"index.html": b"1", "stale.html": b"1"})
    publish(storage, {"index.html": b"2", "assets/report.css": b"2"})
    client = boto3.Session().client("s3", endpoint_url=s3_endpoint)
    types = {
        each.key: client.head_object(Bucket=bucket, Key=f"site/{each.key}")["ContentType"] for each in storage.walk()
    }
    assert types == {"index.html": "text/html", "assets/report.css": "text/css", MANIFEST_FILE: "application/json"}


def test_every_link_leads_to_a_file_and_every_file_is_linked(report):
    pages = "".join(path.read_text() for path in report.glob("*.html"))
    targets = {each for each in re.findall(r' (?:href|src)="([^"]*)"', pages) if not each.startswith("https://")}
    assert targets == set(json.loads((report / MANIFEST_FILE).read_text())["files"])


def test_its_comparison_equals_the_commands(report, demo_lake, benchlake):
    where = ("-w", "testbed=3n-icx", "-w", "area=ip4")
    printed = benchlake("compare", "--lake", demo_lake, *where, "--format", "csv").stdout
    assert len(rows_of(printed.encode())) > 10
    assert rows_of((report / "data/index-comparison.csv").read_bytes()) == rows_of(printed.encode())


@pytest.mark.slow
def test_it_fits_a_phone_and_passes_axe(report, page):
    page.set_viewport_size(PHONE)
    for theme, rules in (("light", None), ("dark", ["color-contrast"])):
        page.emulate_media(color_scheme=theme)
        page.goto((report / "index.html").as_uri())
        assert layout_faults(page) + axe_faults(page, rules=rules) == []
    page.get_by_role("link", name="Charts", exact=True).click()
    page.get_by_role("link", name="Throughput", exact=True).click()
    page.wait_for_selector(".chart .annotation")
    assert layout_faults(page) + axe_faults(page) == []


def test_it_opens_from_disk_and_prints_every_chart(report, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.emulate_media(color_scheme="dark")
    page.goto((report / "index.html").as_uri())
    page.get_by_role("link", name="Charts", exact=True).click()
    page.get_by_role("link", name="Throughput", exact=True).click()
    page.wait_for_selector(".chart [data-drawn=dark]")
    charts = page.locator(".chart").count()
    assert page.locator(".chart .main-svg:first-child").count() < charts
    page.evaluate(
        """addEventListener("beforeprint", () => window.printed = [
            document.documentElement.dataset.theme,
            document.querySelectorAll(".chart .main-svg:first-child").length])"""
    )
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("printed") == ["light", charts]
    page.wait_for_selector(".chart [data-drawn=dark]")
    assert [url for url in asked if not url.startswith(report.as_uri())] == []
