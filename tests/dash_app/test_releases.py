"""/releases on a small made-up lab whose figures can be worked out by hand."""

import io
import json
import re

import numpy as np
import polars as pl
import pytest

from benchlake.dash_app.app import create_app
from benchlake.models.csit.test_names import scale_family
from benchlake.models.settings import Settings
from tests.dash_app.driving import components, first_view, reload, slow_answers, view_of, visit
from tests.etl.formats import documents
from tests.raw_files import RawFiles, id_of, mrr

JOB = "csit-vpp-perf-report-iterative-{}-{}"
ONE_CORE = [9e6, 9.5e6, 10e6, 11.5e6]
MARKUP = "<b>%{x}"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    raw = RawFiles(folder / "raw")

    def add(build, result, test_id, release="2610", testbed="3n-icx", version="26.10-release"):
        raw.add(build, job=JOB.format(release, testbed), test_id=test_id, result=result, dut_version=version)

    add(1, mrr(1e6), id_of(), version="26.10-rc1~3-gabcdef123")
    add(1, mrr(8e6), id_of(), release="2606", version="26.06-release")
    for build, value in enumerate(ONE_CORE, 2):
        add(build, mrr(value), id_of())
    add(2, mrr(26e6), id_of(cores="2c"))
    add(2, mrr(39e6), id_of(cores="4c"))
    add(2, mrr(50e6), id_of("l2patch", area="l2", cores="2c"))
    add(2, mrr(117e6), id_of("l2patch", area="l2", cores="4c"))
    for name, value in {"20k": 8e6, "2m": 6e6, "2m-rnd": 5e6}.items():
        add(2, mrr(value), id_of(f"ip4scale{name}"))
    # Two suites whose ids share every parsed column but the suite.
    for prefix, value in {"2n1l-": 4e6, "": 2e6}.items():
        for name, share in {"20k": 1, "2m": 0.5}.items():
            add(2, mrr(value * share), id_of(f"ip6scale{name}", area="ip6").replace(".100ge", f".{prefix}100ge"))
    for build, average in {2: 40, 3: 60}.items():
        add(build, documents.ndrpdr(avg=average), id_of(test_type="ndrpdr", area="lb"))
    add(1, mrr(7e6), id_of(MARKUP), testbed="2n-new")
    add(2, mrr(0.0), id_of("dead", area="zero"))
    add(2, mrr(0.0), id_of("dead", area="zero", cores="2c"))
    for cores, value in {"1c": 40e6, "2c": 58.4e6}.items():
        for name in ("nat44ed", "nat44ed-udir"):
            add(2, mrr(value), id_of(name, area="nat", cores=cores))
    add(1, mrr(1e6), id_of("nat44ed", area="nat"), release="2606", version="26.06-release")
    for build, name in ((2, "broken"), (3, "nat44ed")):
        place = {"job": JOB.format("2610", "3n-icx"), "dut_version": "26.10-release"}
        raw.add(build, test_id=id_of(name, area="srv6" if build == 2 else "nat"), passed=False, message="No", **place)
    raw.ingest(folder / "lake")
    return create_app(Settings(lake=str(folder / "lake"))).test_client()


def table(lab, view, query=""):
    response = lab.get(f"/releases?view={view}&{query}&download={view}.csv")
    assert response.status_code == 200, response.text
    return pl.read_csv(io.BytesIO(response.data))


def nodes(lab, query, wanted):
    response, found = lab.get(f"/releases?{query}"), []
    assert response.status_code == 200
    view = re.search(r'id="first-view"[^>]*>(.*?)</script>', response.text)[1]
    json.loads(view, object_hook=lambda node: (wanted(node) and found.append(node)) or node)
    return found


BASE = "test=ethip4-ip4base&area=ip4"


def test_a_box_has_the_runs_of_the_newest_version(lab):
    (row,) = table(lab, "throughput", f"{BASE}&cores=1c").to_dicts()
    assert (row["release"], row["version"], row["runs"]) == (2610, "26.10-release", 4)
    assert [row[name] for name in ("min", "q1", "median", "q3", "max")] == [9e6, 9.375e6, 9.75e6, 10.375e6, 11.5e6]
    assert (row["mean"], row["stdev"]) == pytest.approx((10e6, np.std(ONE_CORE, ddof=1)))
    (dots,) = nodes(lab, f"{BASE}&cores=1c", lambda node: node.get("meta") == "runs")
    assert dots["x"] == [9, 9.5, 10, 11.5]
    assert dots["text"][-1].endswith("Build 5: 11.5 Mpps")


@pytest.mark.parametrize(
    ("query", "means"),
    [("release=2606,2610", [8e6, 10e6]), ("dut_version=26.10-release,26.10-rc1~3-gabcdef123", [1e6, 10e6])],
)
def test_releases_and_versions_stand_side_by_side(lab, query, means):
    assert table(lab, "throughput", f"{BASE}&cores=1c&{query}")["mean"].to_list() == means
    older, newer = nodes(lab, f"{BASE}&cores=1c&{query}", lambda node: node.get("type") == "box")
    assert -0.5 < older["y"][0] < newer["y"][0] < 0.5


def test_normalising_lowers_rates_and_raises_latency_of_a_fast_testbed(lab):
    assert table(lab, "throughput", f"{BASE}&cores=1c&normalise=on")["mean"].item() == pytest.approx(10e6 * 2 / 2.6)
    assert table(lab, "percentiles", "normalise=on")["avg"].item() == pytest.approx(50e-6 * 2.6 / 2)
    assert table(lab, "throughput", "testbed=2n-new&normalise=on")["mean"].item() == 7e6
    assert "Not normalised: 2n-new" in lab.get("/releases?normalise=on").text


def test_speedup_is_against_one_core_and_perfect_scaling_against_the_best(lab):
    rows = table(lab, "speedup", BASE)
    assert rows["speedup"].to_list() == pytest.approx([1, 2.6, 3.9])
    assert rows["perfect"].to_list() == pytest.approx([13e6, 26e6, 52e6])
    assert rows["of_perfect_percent"][2] == pytest.approx(75)
    assert rows.select("nic_limit", "link_limit", "pcie_limit").row(0) == pytest.approx(
        (117e6, 297_619_048, 148_809_524)
    )


def test_speedup_needs_a_run_on_one_core_and_draws_only_near_limits(lab):
    assert table(lab, "speedup", "area=l2").select("speedup", "at_limit").rows() == [(None, False), (None, True)]
    limits = nodes(lab, "view=speedup&area=l2", lambda node: node.get("xref") == "paper")
    assert [limit["label"]["text"] for limit in limits] == ["NIC limit", "PCIe limit"]


def test_a_one_way_test_has_a_chart_and_limits_of_its_own(lab):
    rows = table(lab, "speedup", "area=nat").filter(cores="2c").sort("test")
    assert rows.select("nic_limit", "at_limit").rows() == [(117e6, False), (58.5e6, True)]
    charts = nodes(lab, "view=speedup&area=nat", lambda node: "shapes" in node)
    assert [[shape["y0"] for shape in chart["shapes"]] for chart in charts] == [[58.5], [117]]
    assert "One-way limits: NIC 58.5 Mpps" in first_view(lab.get("/releases?view=speedup&area=nat"))


def links(lab, address):
    """The words of each link that has an address, by that address."""
    tree = view_of(lab.get(address))
    return {link["href"]: " ".join(words(link["children"])) for link in components(tree, "A") if "href" in link}


def words(children):
    for child in children:
        if isinstance(child, dict):
            yield from words(child["props"].get("children") or [])
        elif child:
            yield child


def test_the_overview_counts_each_cell_and_leads_to_its_charts(lab):
    cells = {href.partition("?")[2]: text for href, text in links(lab, "/releases").items()}
    assert cells["area=ip4&testbed=3n-icx&view=throughput"] == "+25.0% 6 tests"
    assert cells["area=nat&testbed=3n-icx&view=throughput"].endswith("4 tests 1 mixed")
    assert cells["area=ip4&testbed=2n-new&view=throughput"] == "1 test"
    assert cells["release=2610&area=srv6&testbed=3n-icx&view=failed"] == "1 test 1 failed"
    assert cells["release=2610"] == "Tests 21 19 passed in every run"
    assert "No earlier release ran these tests" in first_view(lab.get("/releases?release=2606"))
    candidate = links(lab, "/releases?view=overview&dut_version=26.10-rc1~3-gabcdef123")
    assert "\N{MINUS SIGN}87.5% 1 test" in candidate.values()


@pytest.mark.parametrize("query", ["", "testbed=3n-icx&cores=1c"])
def test_the_overview_s_verdicts_are_those_of_the_comparison_that_it_links_to(client, query):
    found = links(client, f"/releases?view=overview&{query}")
    for verdict in ("worse", "better"):
        in_cells = sum(map(int, re.findall(rf"(\d+) metrics? {verdict}", " ".join(found.values()))))
        tiles = [href for href in found if href.endswith(f"verdict={verdict}")]
        rows = [len(pl.read_csv(client.get(f"{href}&download=comparison.csv").data)) for href in tiles]
        assert rows == ([in_cells] if in_cells else [])
    assert in_cells > 0


@pytest.mark.parametrize(
    ("query", "tab"),
    [
        ("", "Overview"),
        ("release=2610", "Overview"),
        ("testbed=3n-icx", "Overview"),
        ("area=srv6", "Overview"),
        ("area=ip4&view=overview", "Overview"),
        ("area=ip4", "Throughput"),  # Four charts
        ("area=lb", "Throughput"),
        ("release=2606,2610", "Throughput"),
        ("page=2", "Throughput"),
        ("normalise=on", "Throughput"),
        ("rows.sort=mean", "Throughput"),
    ],
)
def test_an_address_without_a_view_opens_on_charts_if_it_means_them(lab, query, tab):
    shown = components(view_of(lab.get(f"/releases?{query}")), "A")
    assert [link["children"] for link in shown if link.get("aria-current")] == [[tab]]


def test_the_links_and_the_download_of_charts_need_no_view_in_the_address(lab):
    assert "/releases?view=throughput" in links(lab, "/releases?normalise=on")
    assert pl.read_csv(lab.get("/releases?download=throughput.csv").data).equals(table(lab, "throughput"))


def test_scale_joins_only_tests_of_one_family(lab):
    assert table(lab, "scale", "area=ip4").select("scale", "change_percent").rows() == [(20_000, 0), (2_000_000, -25)]
    lines = nodes(lab, "view=scale&area=ip6", lambda node: node.get("meta") == "measured")
    assert sorted(line["y"] for line in lines) == [[2, 1], [4, 2]]


@pytest.mark.parametrize(
    ("test", "family"),
    [
        ("ethip4ipsec10000tnlsw-ip4base-int-aes256gcm", "ethip4ipsec*tnlsw-ip4base-int-aes256gcm"),
        ("eth-l2bdscale1mmaclrn", "eth-l2bdscale*maclrn"),
        ("ethip4tcp-nat44ed-h1024-p63-s64512-cps", "ethip4tcp-nat44ed-h*-p63-s*-cps"),
    ],
)
def test_scale_families(test, family):
    assert scale_family(test) == family


def test_cycles_per_packet_never_guess_a_frequency(lab):
    assert table(lab, "efficiency", BASE)["cycles_per_packet"].to_list() == pytest.approx([260, 200, 800 / 3])
    assert table(lab, "efficiency", "testbed=2n-new").is_empty()
    assert "Left out: 2n-new" in lab.get("/releases?view=efficiency&testbed=2n-new").text


def test_paging_reaches_every_row_once(lab):
    pages = [nodes(lab, f"page={page}", lambda node: node.get("type") == "box") for page in (1, 2, 3)]
    assert sum(len(box["y"]) for page in pages for box in page) == len(table(lab, "throughput"))


def test_views_without_data_are_not_offered(lab):
    (tabs,) = nodes(lab, "view=speedup&area=ip6", lambda node: node.get("props", {}).get("aria-label") == "view")
    titles = {tab["children"][0]: "aria-current" in tab for tab in components(tabs, "A")}
    assert titles["Throughput"]
    assert "Scale" in titles
    assert not {"Speedup", "Latency", "Percentiles"} & set(titles)
    assert "No measurements match" in lab.get("/releases?release=1999").text


@pytest.mark.parametrize("view", ["throughput", "speedup", "efficiency"])
def test_a_rate_of_zero_divides_nothing(lab, view):
    download = lab.get(f"/releases?view={view}&area=zero&download={view}.csv")
    assert (download.status_code, download.mimetype) == (200, "text/csv")
    assert not re.search(r"\b(NaN|inf)\b", download.text)
    assert lab.get(f"/releases?view={view}&area=zero").status_code == 200


def test_names_stay_text_in_charts(lab):
    (axis,) = nodes(lab, "testbed=2n-new", lambda node: "ticktext" in node)
    assert axis["ticktext"] == ["ethip4-&lt;b&gt;&#37;{x}"]


@pytest.mark.slow
def test_a_cell_of_the_overview_leads_to_every_kind_of_chart(site, page):
    visit(page, f"{site}/releases")
    assert page.locator(".chart").count() == 0
    slow_answers(page)
    page.locator(".release-overview a[href*='area=ip4&testbed=3n-icx']").click()
    page.get_by_role("link", name=re.compile("^Beside")).click()
    page.settle()
    reload(page)
    assert page.get_by_role("heading", level=1).inner_text() == "Releases 2606, 2610"
    assert {title[:12] for title in page.locator(".gallery h2").all_inner_texts()} == {"3n-icx · ip4"}
    assert page.locator(".chart .box").count() > 1
    marks = {"Percentiles": ".js-line", "Speedup": ".point", "Efficiency": ".bars .point"}
    for title, mark in marks.items():
        page.locator("nav[aria-label=view]").get_by_role("link", name=title, exact=True).click()
        page.locator("nav[aria-label=view] [aria-current]", has_text=title).wait_for()
        page.settle()
        assert page.locator(f".chart {mark}").count() > 1
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert pl.read_csv(download.value.path())["release"].n_unique() == 2
