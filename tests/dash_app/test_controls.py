"""Controls keep what was typed and clicked, however late the answers come."""

from datetime import date, timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.dash_app.driving import (
    filter_menu,
    open_view,
    pick,
    point_at,
    reload,
    slow_answers,
    traces,
    type_in,
    visit,
    wait_for_address,
)

ONE_CHART = "/trending?testbed=3n-icx&area=ip6&metric=mrr"


def query(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def chosen(page):
    """The chosen time range, and way of showing values."""
    return [
        page.get_by_role("group", name=name).locator("[aria-current]").inner_text() for name in ("Time range", "values")
    ]


@pytest.mark.parametrize("delay", [pytest.param(0, marks=pytest.mark.slow), 600])
def test_a_typed_end_date_gives_its_range_and_nothing_in_between(page, site, delay):
    visit(page, site + ONE_CHART)
    page.get_by_role("link", name="30d", exact=True).click()
    page.settle()
    since = query(page)["since"]
    until = str(date.fromisoformat(since) + timedelta(days=12))
    slow_answers(page, delay)
    visited = []
    page.on("framenavigated", lambda frame: visited.append(frame.url))
    type_in(page.get_by_label("until"), until)
    wait_for_address(page, f"&since={since}&until={until}")
    assert visited == [page.url]
    reload(page)
    assert page.get_by_label("until").input_value() == until
    days = {time[:10] for trace in traces(page, "samples") for time in trace["x"]}
    assert len(days) > 5
    assert since <= min(days) <= max(days) <= until


@pytest.mark.slow
def test_a_wrong_date_keeps_the_page_and_can_be_corrected(page, site):
    visit(page, site + ONE_CHART)
    until = page.get_by_label("until")
    newest = until.input_value()
    type_in(until, "2026-13-45")
    wait_for_address(page, "until=2026-13-45")
    assert "until=2026-13-45" in page.locator(".notice").inner_text()
    assert until.input_value() == "2026-13-45"
    assert page.locator(".filter-bar [data-filter]").count() == 3
    assert traces(page, "samples")
    reload(page)
    page.problems.remove("Failed to load resource: the server responded with a status of 400 (BAD REQUEST)")
    assert (until.input_value(), until.get_attribute("placeholder")) == ("", "2026-13-45")
    type_in(until, newest)
    wait_for_address(page, f"{ONE_CHART}&until={newest}")
    assert page.locator(".notice").count() == 0


def test_a_day_from_the_calendar_is_used_at_once(page, site):
    visit(page, site + ONE_CHART)
    month = page.get_by_label("since").input_value()[:8]
    page.get_by_label("since").click()
    page.locator(".mantine-DateInput-day:not([data-outside])").get_by_text("28", exact=True).click()
    wait_for_address(page, f"{ONE_CHART}&since={month}28")


def test_clicks_before_the_answer_add_up(page, site):
    visit(page, site + ONE_CHART)
    slow_answers(page)
    for name in ("30d", "% of baseline"):
        page.get_by_role("link", name=name, exact=True).click()
    assert chosen(page) == ["All", "Values"]  # No answer has come yet.
    page.settle()
    reload(page)
    assert chosen(page) == ["30d", "% of baseline"]

    slow_answers(page)
    for name in ("7d", "Values", "30d"):  # The last is what the stale view shows as chosen.
        page.get_by_role("link", name=name, exact=True).click()
    page.settle()
    assert chosen(page) == ["30d", "Values"]


@pytest.mark.slow
def test_a_switch_a_pager_and_a_link_go_on_from_the_view_that_is_on_the_way(page, site):
    visit(page, site + "/test")
    slow_answers(page, 400)
    for _ in range(3):
        page.get_by_label("Next page").click()
    wait_for_address(page, "/test?tests.page=4")

    open_view(page, ONE_CHART)
    page.get_by_role("switch", name="Trials").dblclick()
    wait_for_address(page, ONE_CHART)
    page.get_by_role("link", name="7d", exact=True).click()
    page.locator(".legend a").first.click()
    page.wait_for_url("**/test?*")
    assert "since" in query(page)


def test_a_download_waits_for_what_has_just_been_typed(page, site):
    visit(page, site + "/search?q=ip4")
    slow_answers(page)
    page.get_by_label("Filter", exact=True).first.press_sequentially("2n-spr 4c")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").first.click()
    _, *rows = download.value.path().read_text().splitlines()
    assert 0 < len(rows) == page.locator(".table").first.locator("tbody tr").count()
    assert all("2n-spr" in row for row in rows)


def test_ticks_and_removed_chips_add_up(page, site):
    visit(page, site + "/failures?area=ip4,ip6,l2")
    slow_answers(page)
    for value in ("ip4", "l2"):
        page.locator(f".chip[data-value={value}]").click()
    pick(filter_menu(page, "Area"), "crypto")
    page.keyboard.type("memi", delay=250)  # The answer comes among these keys.
    page.settle()
    assert filter_menu(page, "Area").input_value() == "memi"
    assert query(page) == {"area": "ip6,crypto"}


def test_an_answer_does_not_overwrite_a_table_s_filter(page, site):
    visit(page, site + "/test")
    slow_answers(page, 300)
    box = page.get_by_label("Filter", exact=True)
    box.press_sequentially("ip6 2", delay=260)  # Each key is sent, and each answer comes after the next key.
    box.press_sequentially("m", delay=0)
    wait_for_address(page, "tests.q=ip6+2m")
    assert box.input_value() == "ip6 2m"
    page.go_back()
    wait_for_address(page, "/test")
    assert box.input_value() == ""


def test_a_tag_expression_with_a_comma_is_one_chip(page, site):
    visit(page, site + "/failures?tag=(1C,2C) and not IP6FWD&area=ip4,ip6")
    assert [chip.get_attribute("data-value") for chip in page.locator("[data-filter]").all()] == [
        "(1C,2C) and not IP6FWD",
        "ip4",
        "ip6",
    ]
    page.locator("[data-filter=tag]").click()
    wait_for_address(page, "/failures?area=ip4,ip6")


def test_a_drawer_closes_and_opens_again(page, site):
    visit(page, site + ONE_CHART)
    for close in (lambda: page.keyboard.press("Escape"), lambda: page.get_by_label("Close").click()):
        page.mouse.click(*point_at(page, ".scatterlayer .point"))
        page.get_by_role("dialog").wait_for()
        page.settle()
        assert "point" in query(page)
        close()
        wait_for_address(page, ONE_CHART)
        assert page.get_by_role("dialog").count() == 0
