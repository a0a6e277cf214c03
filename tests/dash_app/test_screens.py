"""Every page on a phone and a tablet, and what axe-core finds in it in both themes."""

import pytest
from playwright.sync_api import expect

from benchlake.dash_app.pages import PAGES
from tests.dash_app.driving import filter_menu, open_view, visit
from tests.dash_app.screen_checks import PHONE, TABLET, axe_faults, layout_faults

# The filters keep lists short, and so axe-core quick.
WALK = (
    "/",
    "/trending?test=ethip6-ip6scale2m&testbed=3n-icx&cores=1c",
    "/comparisons",
    "/comparisons?area=gso&view=rows",
    "/comparisons?view=rerun",
    "/releases?area=crypto",
    "/releases?view=percentiles&test=ethip4-ip4base&testbed=2n-icx&cores=1c&driver=avf",
    "/coverage?area=crypto",
    "/telemetry?view=diff",
    "/failures",
    "/jobs?q=hoststack",
    "/testbeds?testbed=1n-spr",
    "/build?q=ip6scale2m",
    "/test?q=ip6scale2m",
    "/search?q=gso",
    "/docs",
    "/docs/search",
    "/alerts",
)
_SET_THEME = "(theme) => { document.documentElement.dataset.theme = theme; }"


def faults(page, within=None):
    """The faults of the layout, and those that axe-core finds. Only colours differ in the dark theme."""
    found = layout_faults(page) + axe_faults(page, within)
    page.evaluate(_SET_THEME, "dark")
    found += axe_faults(page, within, rules=["color-contrast", "link-in-text-block"])
    page.evaluate(_SET_THEME, "light")
    return found


def assert_none(found):
    lines = [f"{place}: {fault}" for place, of_place in found.items() for fault in of_place]
    assert not lines, "\n".join(lines)


def test_the_walk_has_every_page():
    assert {address.partition("?")[0] for address in WALK} >= {each.path for each in PAGES if "<" not in each.path}


@pytest.mark.slow
def test_every_page_fits_a_phone_and_a_tablet_and_passes_axe(page, site):
    page.set_viewport_size(PHONE)
    visit(page, f"{site}/docs")
    tabs = page.get_by_label("Pages").get_by_role("link").all()
    assert len(tabs) == sum(each.in_navigation for each in PAGES)
    for tab in tabs:
        expect(tab).to_be_in_viewport(ratio=1)
    assert faults(page, ".topbar") == []

    found = {}
    for address in WALK:
        open_view(page, address)
        found[address] = faults(page, "main")
        page.set_viewport_size(TABLET)
        found[address] += layout_faults(page)
        page.set_viewport_size(PHONE)
    page.get_by_role("link", name="First seen").click()
    page.settle()
    days = page.locator("td[data-label='First seen']").all_inner_texts()
    assert len(days) > 1
    assert days == sorted(days)

    page.locator(".alert-title").first.click()
    page.settle()
    found["an alert"] = faults(page)
    open_view(page, "/alerts?area=ip6")
    page.locator("a[href^='/commits/']").first.click()
    page.settle()
    found["a commit"] = faults(page, "main")
    assert_none(found)


def test_menus_drawers_and_dialogs_fit_a_phone_and_pass_axe(page, serve_lake, demo_lake):
    page.set_viewport_size(PHONE)
    visit(page, serve_lake(demo_lake, write_token="0123456789abcdef0123") + "/telemetry?view=diff")
    found = {}

    def check(name, selector):
        opened = page.locator(selector)
        expect(opened).to_have_css("opacity", "1")
        page.wait_for_function("() => document.getAnimations().length === 0")
        found[name] = faults(page, f"{selector}, :focus")
        page.keyboard.press("Escape")

    filter_menu(page, "Test")
    check("a filter menu", ".mantine-MultiSelect-dropdown")
    page.locator(".address-select input").first.click()
    check("a menu", ".mantine-Select-dropdown")
    page.get_by_label("until").click()
    check("a calendar", "[data-dates-dropdown]")
    page.locator("#search").fill("gso")
    page.locator(".suggestions a").first.wait_for()
    check("suggestions", ".suggestions")
    page.get_by_role("button", name="Sign in", exact=True).click()
    page.get_by_label("Token").wait_for()
    check("the sign-in", ".mantine-Modal-content")
    found["the search box, after use"] = axe_faults(page, ".search-box")
    open_view(page, "/comparisons?area=gso&pick=release")
    check("a drawer", ".drawer")
    assert_none(found)


def test_a_chart_has_its_names_above_its_rows_only_on_a_phone(page, site):
    visit(page, f"{site}/releases?view=throughput&area=ip4&testbed=2n-icx&cores=1c")
    chart = page.locator(".chart").first
    names = chart.locator(".ytick").all_text_contents()
    assert len(names) > 1
    page.set_viewport_size(PHONE)
    expect(chart.locator(".annotation")).to_have_text(names)
    expect(chart.locator(".ytick")).to_have_count(0)
    page.wait_for_function("() => document.querySelector('.chart .nsewdrag').getBoundingClientRect().width < 390")
    assert chart.locator(".nsewdrag").bounding_box()["width"] > 300
