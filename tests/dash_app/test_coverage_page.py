import io

import polars as pl
import pytest

from tests.dash_app.driving import components, reload, slow_answers, view_of, visit


def download(client, address):
    response = client.get(address)
    assert response.status_code == 200
    return pl.read_csv(io.BytesIO(response.data), infer_schema_length=None)


def test_the_matrix_leads_to_a_failed_test_and_its_file_has_it(site, page):
    visit(page, f"{site}/coverage")
    slow_answers(page)
    # Most of this cell's tests are of type MRR, and its failure is not.
    page.locator(".coverage-matrix tr", has_text="crypto").locator("a.bad").click()
    page.wait_for_url("**area=crypto**")
    page.settle()
    reload(page)
    assert page.locator("tbody .badge").all_inner_texts() == ["Failed"]
    page.get_by_role("link", name="NDR and PDR").click()
    page.get_by_role("columnheader", name="90% load").wait_for()
    page.settle()
    assert page.locator("tbody .badge.bad").all_inner_texts() == ["Failed"]
    with page.expect_download() as started:
        page.get_by_role("link", name="CSV").click()
    rows = pl.read_csv(started.value.path())
    assert len(rows) == page.locator("tbody tr").count()
    assert rows.filter(status="failed").select("area", "ndr").rows() == [("crypto", None)]

    page.goto(f"{site}/releases?view=density")
    page.settle()
    assert page.locator(".heatmap-label").filter(has_text=".").count() == page.locator("tbody tr").count() > 1


def test_the_tabs_together_hold_every_test_of_the_matrix(client):
    matrix = download(client, "/coverage?download=coverage-matrix.csv")
    views = ("ndrpdr", "mrr", "soak", "reconf", "hoststack", "device")
    tabs = [download(client, f"/coverage?view={view}&download=coverage-{view}.csv") for view in views]
    assert sum(map(len, tabs)) == matrix["tests"].sum()
    assert sum(tab["runs"].sum() for tab in tabs) == matrix["results"].sum()


def test_each_cell_with_a_fault_opens_all_of_its_failures(client):
    cells = components(view_of(client.get("/coverage?failed.q=nothing")), "A")
    faulty = [cell for cell in cells if cell.get("className") in ("bad", "warn") and "vanished" not in cell["href"]]
    opened = [download(client, f"{cell['href']}&download=coverage-failed.csv") for cell in faulty]
    assert [rows.select("area", "test_type", "status").rows() for rows in opened] == [
        [("container_memif", "mrr", "mixed")],
        [("crypto", "ndrpdr", "failed")],
        [("ip4", "device", "failed")],
    ]


@pytest.mark.parametrize(("query", "count"), [("", 2), ("view=failed", 0), ("release=2606", 0)])
def test_a_tile_leads_to_failures_only_if_there_are_some_elsewhere(client, query, count):
    links = components(view_of(client.get(f"/coverage?{query}")), "A")
    assert sum("tile" in each.get("className", "") and "view=failed" in each["href"] for each in links) == count


def test_a_time_range_is_shown_and_passed_on_and_an_order_may_go_stale(client):
    response = client.get("/coverage?view=soak&since=2020-01-01&soak.sort=dut_version")
    assert response.status_code == 200
    page = view_of(response)
    assert next(components(page, "DateInput"))["value"] == "2020-01-01"
    assert {"since=2020-01-01" in each["href"] for each in components(page, "A") if "/test?" in each["href"]} == {True}


def test_a_version_alone_chooses_its_release(client):
    rows = download(client, "/coverage?dut_version=26.06-release&view=soak&download=coverage-soak.csv")
    assert set(rows["release"]) == {2606}


@pytest.mark.parametrize(
    ("view", "column", "values"),
    [
        ("soak", "unit", {"pps"}),
        ("reconf", "metric", {"reconf_loss_time", "reconf_loss_packets"}),
        ("density", "functions", {1, 2, 4}),
        ("hoststack", "unit", {"bps", "cps", "rps", "s"}),
        ("gso", "area", {"gso"}),
        ("repeatability", "metric", {"mrr", "ndr", "pdr", "soak", "hoststack_rate", "hoststack_bandwidth"}),
        ("gaps", "lowest", {"ndr", "soak"}),
    ],
)
def test_a_view_of_two_releases_has_its_own_rows(client, view, column, values):
    rows = download(client, f"/releases?release=2606,2610&view={view}&download={view}.csv")
    assert set(rows[column]) == values
    assert set(rows["version"]) == {"26.06-release", "26.10-release"}
