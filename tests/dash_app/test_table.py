import csv
import io
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import polars as pl
import pytest
from dash import html

from benchlake.dash_app.kit import Column, badge, el, percent_text, table, table_filter
from benchlake.dash_app.kit.table_filter import matching_rows, shown_text
from benchlake.dash_app.pages import PAGES
from benchlake.models.units import format_value
from tests.dash_app.driving import reload, slow_answers, type_in, visit, wait_for_address
from tests.dash_app.page_requests import request_to

FRAME = pl.DataFrame({"name": ["IP4 base", "ip6 base", "ip4 (scale)", None], "size": [10, 9, None, 100]})


def find(node, kind):
    return [each for each in node._traverse() if isinstance(each, kind)]


@pytest.mark.parametrize(
    ("query", "shown", "downloaded"),
    [
        ("", ["10", "9"], [10, 9, None, 100]),
        ("t.sort=size", ["9", "10"], [9, 10, 100, None]),
        ("t.sort=-size&t.page=2", ["9", ""], [100, 10, 9, None]),
        ("t.q=BASE+ip4", ["10"], [10]),
        ("t.q=(sc&t.page=7", [""], [None]),
        ("t.q=absent", [], []),
    ],
)
def test_the_download_has_every_page_of_what_is_shown(query, shown, downloaded):
    request = request_to(None, "/page", tuple(parse_qsl(query)))
    drawn = table(request, FRAME, [Column("name", "Name"), Column("size", "Size")], name="t", page_size=2)
    assert [shown_text(cell) for cell in find(drawn, html.Td)][1::2] == shown
    assert request.downloads["t.csv"]()["size"].to_list() == downloaded


def measurements(count):
    """Rows with a name each, of which only number 7 has lost packets, a rate in Mpps, a fall and a remark."""
    number = pl.int_range(count)
    is_odd_one = number == 7
    return pl.select(
        number=number,
        name=pl.format("test-{}x", number),
        host=pl.format("host-{}y", number).cast(pl.Categorical),
        address=pl.format("hidden-{}z", number),
        metric=pl.when(is_odd_one).then(pl.lit("loss")).otherwise(pl.lit("mrr")),
        value=pl.when(is_odd_one).then(12_340_000).otherwise(1000 + number / 100),
        percent=pl.when(is_odd_one).then(-20.04).otherwise(number / 1e4),
        is_new=is_odd_one,
        remark=pl.when(is_odd_one).then(pl.lit("cable")),
        time=pl.lit(datetime(2026, 3, 1, tzinfo=UTC)) - pl.duration(days=is_odd_one.cast(int)),
    )


COLUMNS = [
    Column("name", "Test", lambda row: [el(html.A, row["name"], href=row["address"]), el(html.Small, row["host"])]),
    Column("metric", "Metric", lambda row: {"loss": "Lost packets", "mrr": "Rate"}[row["metric"]]),
    Column("value", "Value", lambda row: format_value(row["value"], "pps")),
    Column("percent", "Change", lambda row: percent_text(row["percent"])),
    Column("is_new", "State", lambda row: badge(["Fresh: ", row.get("remark")]) if row["is_new"] else None),
    Column("is_new", "New"),
    Column("time", "Day", lambda row: f"{row['time']:%b %d}"),
]


@pytest.mark.parametrize("count", [10, 50_000])
def test_each_kind_of_word_that_a_row_shows_finds_it(count):
    rows = measurements(count)
    for text in ("LOST packets", "loss", "host-7y", "mpps", "fresh cable", "yes", "feb 28", "lost 12.34 -20.0%"):
        assert matching_rows(rows, COLUMNS, text)["number"].to_list() == [7], text
    assert len(matching_rows(rows, COLUMNS, "rate kpps")) == count - 1
    assert matching_rows(rows, COLUMNS, "hidden").is_empty()


def test_few_cells_of_a_large_table_are_drawn():
    drawn = []
    counted = [Column(each.name, "", lambda row, each=each: drawn.append(1) or each.draw(row)) for each in COLUMNS]
    assert len(matching_rows(measurements(50_000), counted, "lost packets")) == 1
    assert len(drawn) < 300


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (Column("metric", "", lambda row: "Alice" if row["name"] == "test-501x" else "Nobody"), "alice"),
        (Column("name", "", lambda row: row["name"][::-1]), "x105-tset"),
        (Column("name", "", lambda row: "{host}".format(**row)), "host-501y"),
        (Column("percent", "", lambda row: percent_text(row["percent"] * 1e4)), "+501.0%"),
    ],
)
def test_a_text_that_is_not_stored_is_found_among_many(column, text):
    assert matching_rows(measurements(1000), [column], text)["number"].to_list() == [501]


@pytest.fixture(scope="module")
def demo_tables(client):
    """The rows and columns of each table on the demo's pages, on their tabs, and on the first page of each subject."""
    site = client.application.extensions["site"]
    tables = {}

    def note(frame, columns, _text):
        if len(frame):
            tables.setdefault(tuple((column.name, column.label) for column in columns), (frame, columns))
        return frame

    addresses = [page.path for page in PAGES if not page.variable and page.path != "/docs"]
    seen = {(address, ()) for address in addresses}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(table.__globals__, "matching_rows", note)
        for address in addresses:
            path, _, query = address.partition("?")
            for each in find(site.view(path, parse_qsl(query)).content, html.A):
                target, _, keys = (getattr(each, "href", None) or "").partition("#")[0].partition("?")
                pairs = dict(parse_qsl(keys))
                page = "/alerts/" if target.startswith("/alerts/") else target
                subject = sorted(pairs.keys() & {"job", "testbed", "test_id", "ref", "run"})
                kind = (page, (*subject, *filter(None, [pairs.get("view")])))
                if (
                    target.startswith("/")
                    and not target.startswith("/docs")
                    and "download" not in pairs
                    and kind not in seen
                ):
                    seen.add(kind)
                    addresses.append(f"{target}?{keys}")
    return list(tables.values())


@pytest.mark.parametrize("most_drawn", [table_filter.MOST_DRAWN, 20], ids=["as they are", "as if they were large"])
def test_the_words_that_a_row_shows_find_it_in_every_table_of_the_demo(demo_tables, monkeypatch, most_drawn):
    monkeypatch.setattr(table_filter, "MOST_DRAWN", most_drawn)
    assert len(demo_tables) >= 25
    for frame, columns in demo_tables:
        rows = frame.with_row_index("position")
        row = rows.row(most_drawn * 7 % len(rows), named=True)
        text = " ".join(shown_text(column.draw(row)) for column in columns)
        assert row["position"] in matching_rows(rows, columns, text)["position"], text


def test_a_typed_label_filters_a_comparison_and_its_download(page, site):
    visit(page, f"{site}/comparisons?view=rows")
    slow_answers(page)
    type_in(page.locator(".comparison-rows").get_by_label("Filter").first, "mean 90%")
    wait_for_address(page, "q=mean+90%25")
    reload(page)
    rows = page.locator(".comparison-rows").first
    assert {"Mean latency" in text and "90%" in text for text in rows.locator("tbody tr").all_inner_texts()} == {True}
    address = rows.get_by_role("link", name="CSV").first.get_attribute("href")
    downloaded = list(csv.DictReader(io.StringIO(page.request.get(site + address).text())))
    assert rows.locator(".pager").inner_text().split(" of ")[-1].split()[0] == str(len(downloaded))
