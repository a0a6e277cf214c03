import io
import random
import re
import shutil
from urllib.parse import parse_qsl, urlsplit

import polars as pl
import pytest

from benchlake import Lake
from benchlake.dash_app.actions import ACTIONS
from benchlake.dash_app.app import create_app
from benchlake.etl.ingest.context.labels import Labels
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons import DOWNLOADS, Question, compare
from benchlake.etl.queries.comparisons.explanations import alerts_between
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.triage.decisions import triage
from benchlake.etl.triage.row_notes import ROW_NOTES
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from tests.dash_app.driving import (
    components,
    first_view,
    point_at,
    reload,
    slow_answers,
    type_in,
    view_of,
    visit,
    wait_for_address,
)
from tests.dash_app.page_requests import request_to
from tests.parameterised_lakes import write_build
from tests.raw_files import RawFiles, id_of, ingest, mrr

RELEASES = {"2602": ("26.02-release", 10), "2606": ("26.06-release", 10), "2610": ("26.10-release", 8)}
STEP_BUILD = 13


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Two tests lose a fifth in the last release. Only `ip4base` has a trend, which shows that step."""
    folder, noise = tmp_path_factory.mktemp("releases"), random.Random(1)
    raw = RawFiles(folder / "raw")

    def add(build, name, level, **fields):
        raw.add(build, name, result=mrr(level * 1e6 * noise.gauss(1, 0.002)), **fields)

    for release, (version, level) in RELEASES.items():
        job = f"csit-vpp-perf-report-iterative-{release}-3n-icx"
        for build in range(1, 5):
            for name in ("ip4base", "l2base", *(["skipped"] if release != "2606" else [])):
                add(build, name, level, job=job, day=40 + build, dut_version=version)
    for build in range(1, 25):
        add(build, "ip4base", 10 if build < STEP_BUILD else 8, dut_version=f"26.10-rc0~{build}-g{build:09x}")
    raw.ingest(folder / "lake")
    return folder / "lake"


@pytest.fixture
def lake(history, tmp_path):
    return LakeStore(str(shutil.copytree(history, tmp_path / "lake")))


def comparison_of(lake, ref, cmp):
    request = request_to(lake)
    return compare(request.snapshot, Question.parse(request.snapshot, [ref], [cmp], Selection()), Settings())


def explained(lake, ref="release=2606", cmp="release=2610"):
    rows = Review(request_to(lake), comparison_of(lake, ref, cmp)).explained_rows
    return {row["test"].removeprefix("ethip4-"): row for row in rows.to_dicts()}


@pytest.mark.parametrize(
    ("ref", "cmp", "worsens"),
    [
        ("release=2606", "release=2610", [True]),
        ("release=2610", "release=2606", [False]),
        ("release=2602", "release=2606", []),
        ("commit=00000000c", "commit=00000000d", [True]),
        ("commit=00000000d", "commit=00000000e", []),
        ("commit=00000000b", "commit=00000000c", []),
    ],
)
def test_an_alert_counts_only_between_the_two_versions(history, ref, cmp, worsens):
    lake = LakeStore(str(history))
    comparison = comparison_of(lake, ref, cmp)
    assert len(comparison.rows)
    assert alerts_between(comparison, request_to(lake).triaged, comparison.rows)["worsens"].to_list() == worsens


def test_a_regression_is_explained_by_its_note_or_by_a_triaged_alert(lake):
    triaged = request_to(lake).triaged
    (alert,) = triaged.alerts["id"]
    rows = explained(lake)
    assert [(rows[name]["alert"], rows[name]["unexplained"]) for name in ("ip4base", "l2base")] == [
        (alert, True),
        (None, True),
    ]

    triage(lake, triaged, "tester", [alert], note="A new check")
    Lake(lake.url).annotate("Accepted", key=rows["l2base"]["key"])
    rows = explained(lake)
    assert (rows["ip4base"]["alert_note"], rows["l2base"]["note"]) == ("A new check", "Accepted")
    assert not any(row["unexplained"] for row in rows.values())
    assert explained(lake, "release=2602", "release=2606")["l2base"]["note"] is None

    Lake(lake.url).annotate("", key=rows["l2base"]["key"])
    triage(lake, triaged, "tester", [alert], status="false_alarm")
    assert all(row["unexplained"] for row in explained(lake).values())


def test_a_note_stays_with_the_versions_that_it_was_written_for(lake):
    sides = ("commit=00000000c", "commit=00000000d")
    Lake(lake.url).annotate("Known", ref=sides[0], cmp=sides[1], match="ip4base")
    assert explained(lake, *sides)["ip4base"]["note"] == "Known"
    assert explained(lake, sides[0], "commit=00000000e")["ip4base"]["note"] is None


@pytest.mark.parametrize(
    "fields", [{"text": "no row"}, {"keys": "<b>", "text": "x"}, {"keys": "ab", "text": "x" * 99_999}]
)
def test_a_bad_note_is_refused(lake, fields):
    with pytest.raises(UsageError):
        ACTIONS["row_note"](request_to(lake, "/", tuple(fields.items())), "tester")
    assert ROW_NOTES.read(lake) == []


def test_three_releases_stand_side_by_side_and_keep_a_test_that_one_skipped(history):
    client = create_app(Settings(lake=str(history))).test_client()
    rows = pl.read_csv(client.get("/comparisons?view=releases&download=releases.csv").data)
    assert rows["test_id"].unique(maintain_order=True).to_list() == list(map(id_of, ("ip4base", "l2base", "skipped")))
    base, _, skipped = rows.filter(metric="mrr").to_dicts()
    assert (base["2606 verdict"], base["2610 verdict"]) == ("no clear change", "worse")
    assert base["2610 change_percent"] == pytest.approx(-20, abs=1)
    assert [skipped[f"{release} n"] for release in RELEASES] == [4, None, 4]


def test_downloads_have_the_rows_of_the_screen_in_their_order(client):
    address = "/comparisons?verdict=worse&family=throughput&q=2n-icx&sort=-cmp_mean"
    shown = re.findall(r"row=([0-9a-f]+)", first_view(client.get(address)))
    rows = pl.read_csv(
        io.BytesIO(client.get(f"{address}&download=comparison.csv").data), schema_overrides={"key": pl.String}
    )
    assert len(shown) > 3
    assert rows["key"].head(25).to_list() == shown
    assert rows["cmp_mean"].is_sorted(descending=True)
    assert rows.select("verdict", "testbed").unique().rows() == [("worse", "2n-icx")]
    for download in DOWNLOADS.values():
        answer = client.get(f"{address}&download={download.filename}")
        assert (answer.status_code, answer.mimetype) == (200, download.mimetype)


@pytest.mark.parametrize(
    ("query", "status", "advice"),
    [
        ("ref=release=2606&cmp=release=2606", 200, "both sides select the same"),
        ("ref=release=1999&cmp=release=2610", 200, "Nothing pairs up"),
        ("ref=relese=2606", 200, "did you mean"),
        ("ref=2606", 400, "KEY=VALUE"),
        ("least=much", 400, "not a percentage"),
        ("row=gone", 200, "No such row"),
        ("view=releases&releases=1999", 400, "there is no release"),
        ("view=unpaired", 200, "Vanished"),
        ("pick=build", 200, "Last run"),
        ("ref.since=2020-01-01&pick=dates", 200, "since=2020-01-01"),
        ("ref.since=2020-13-45&pick=dates", 400, "Left out of this view"),
    ],
)
def test_every_address_gets_an_answer(client, query, status, advice):
    answer = client.get(f"/comparisons?{query}")
    assert answer.status_code == status
    assert advice in first_view(answer)


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """Two releases of pytest's, Go's and other tools' results. Everything takes twice as long in the second."""
    folder = tmp_path_factory.mktemp("tools")
    for build in (1, 2):
        files = write_build(folder / str(build), slowdown=build)
        ingest(folder / "lake", files, job="ci", build=str(build), labels=Labels(release=f"{build}.0"))
    return create_app(Settings(lake=str(folder / "lake"))).test_client()


def links_to_itself(view, address):
    """The links that lead to this address, apart from the chosen one among tabs or segments."""

    def place(href):
        return urlsplit(href).path, sorted(parse_qsl(urlsplit(href).query))

    links = [link for link in components(view, "A") if "href" in link and not link.get("aria-current")]
    return [link["children"] for link in links if place(link["href"]) == place(address)]


@pytest.mark.parametrize(
    "address",
    [
        *("/releases", "/releases?view=other", "/releases?release=1.0", "/releases?release=3.0", "/releases?test=x"),
        *("/comparisons", "/comparisons?verdict=too_few", "/comparisons?view=unpaired", "/comparisons?test=x"),
        *("/comparisons?view=releases", "/comparisons?suite=tests/test_io.py&family=other"),
        "/comparisons?ref=release=1.0&cmp=release=2.0&pick=release",
    ],
)
def test_other_tools_get_no_words_of_a_network_lab_and_no_link_to_the_same_view(tools, address):
    answer = tools.get(address)
    assert answer.status_code == 200
    assert re.findall(r"\b(?:NIC|[Tt]raffic generator|[Ll]ab|GHz|[Aa]rea)\b", texts(view_of(answer))) == []
    assert links_to_itself(view_of(answer), address) == []


def texts(view):
    children = (child for props in components(view) for child in props.get("children") or ())
    return " ".join(child for child in children if isinstance(child, str))


def test_one_build_has_nothing_to_compare_and_no_button_that_returns_to_it(tmp_path):
    ingest(tmp_path / "lake", write_build(tmp_path / "raw"), job="ci", build="1")
    view = view_of(create_app(Settings(lake=str(tmp_path / "lake"))).test_client().get("/comparisons"))
    assert "Nothing to compare" in texts(view)
    assert links_to_itself(view, "/comparisons") == []


def test_quick_clicks_and_typing_with_slow_answers_give_what_was_asked(page, serve_lake, history):
    def sides():
        return sorted(pair for pair in parse_qsl(urlsplit(page.url).query) if pair[0] in ("ref", "cmp"))

    visit(page, serve_lake(history) + "/comparisons?view=rows")
    slow_answers(page, 400)
    page.get_by_label("Swap sides").click()
    page.get_by_role("link", name="Choose sides").click()
    page.settle()
    assert sides() == [("cmp", "release=2606"), ("ref", "release=2610")]
    for label in ("Reference: 2606", "Compared: 2610", "Reference: 2602"):
        page.get_by_label(label, exact=True).click()
    page.settle()
    assert sides() == [("cmp", "release=2610"), ("ref", "release=2602")]

    page.get_by_role("link", name="Dates").click()
    type_in(page.get_by_label("Reference until"), "2026-01-12")
    wait_for_address(page, "ref.until=2026-01-12")
    page.get_by_label("Close").click()
    type_in(page.get_by_label("Least change"), "25")
    wait_for_address(page, "least=25")
    reload(page)
    assert page.get_by_role("heading", level=1).inner_text() == "Release 2610 against until 2026-01-12"
    assert page.get_by_label("Least change").input_value() == "25"
    assert set(page.locator(".comparison-rows .badge").all_inner_texts()) == {"No clear change"}  # The fall is 20%.


def test_two_clicks_from_the_root_download_what_the_command_writes(page, site, demo_lake, benchlake, tmp_path):
    visit(page, site + "/")
    page.get_by_role("link", name="Comparisons", exact=True).click()
    with page.expect_download() as download:
        page.get_by_title("Download comparison.csv").click()
    written = tmp_path / "comparison.csv"
    assert benchlake("compare", "--lake", demo_lake, "-o", written).returncode == 0
    assert download.value.path().read_bytes() == written.read_bytes()
    assert "worse" in pl.read_csv(written, infer_schema=False)["verdict"]


def test_sides_are_chosen_and_swapped_and_a_regression_is_explained(page, serve_lake, lake):
    def click(label):
        page.get_by_label(label, exact=True).click()
        page.settle()

    visit(page, serve_lake(lake.storage.url) + "/comparisons?unexplained=on&family=throughput")
    page.get_by_role("link", name="Choose sides").click()
    click("Reference: 2602")
    page.keyboard.press("Escape")
    page.get_by_role("dialog").wait_for(state="detached")
    click("Swap sides")
    page.get_by_role("heading", name="Release 2602 against release 2610").wait_for()
    click("Swap sides")
    page.get_by_role("heading", name="Release 2610 against release 2602").wait_for()
    page.settle()
    page.mouse.click(*point_at(page, ".scatterlayer .point"))
    page.locator(".drawer .boxlayer .point").nth(7).wait_for()
    page.get_by_label("Why it changed").fill("<b>accepted</b>")
    page.get_by_role("button", name="Save note").click()
    page.locator(".row-section p", has_text="<b>accepted</b>").wait_for()
    assert page.locator(".comparison-rows tbody tr").count() == 2
