"""The dashboard by keyboard: the focus stays where it was, and can be seen."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.dash_app.driving import KEY_DELAY_MS, slow_answers, visit

TOKEN = "0123456789abcdef0123"
_RING = "(element) => getComputedStyle(element).outlineStyle"


def press(page, key, on=None):
    """Press a key, `on` an element or where the focus is, and wait for the view that it asks for."""
    if on:
        on.focus()
    page.evaluate("window.isShown = false; addEventListener('viewshown', () => (isShown = true), { once: true })")
    page.keyboard.press(key)
    page.wait_for_function("() => isShown")


def test_the_focus_keeps_its_place_among_tabs_tables_and_filters(page, site):
    visit(page, f"{site}/testbeds")
    main = page.get_by_role("main")
    page.keyboard.press("Tab")
    skip = page.get_by_role("link", name="Skip to the content")
    expect(skip).to_be_focused()
    expect(skip).to_be_in_viewport(ratio=1)
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="7d", exact=True)).to_be_focused()
    assert page.url == f"{site}/testbeds"

    press(page, "Enter", page.get_by_label("Pages").get_by_role("link", name="Jobs"))
    expect(main).to_be_focused()

    heading = page.get_by_role("link", name="Duration")
    press(page, "Enter", heading)
    press(page, "Enter")
    assert page.url.endswith("sort=-duration")
    expect(heading).to_be_focused()
    assert heading.evaluate(_RING) == "solid"

    slow_answers(page)
    menu = page.locator(".facet[data-key=testbed] > button")
    menu.press("Enter")
    field = page.locator(".facet").get_by_label("Testbed", exact=True)
    expect(field).to_be_focused()
    page.keyboard.type("3n", delay=KEY_DELAY_MS)
    press(page, "Enter")
    assert page.url.endswith("testbed=3n-icx")
    expect(field).to_be_focused()
    page.keyboard.press("Escape")
    expect(field).to_have_count(0)
    expect(menu).to_be_focused()
    page.keyboard.press("Enter")
    expect(field).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator(".facet[data-key=testbed] + .facet > button")).to_be_focused()
    expect(field).to_have_count(0)

    press(page, "Enter", page.locator("[data-filter=testbed]"))
    assert "testbed" not in page.url
    expect(page.get_by_role("link", name="CSV")).to_be_focused()  # It is the next control that is not a field.

    press(page, "Enter", page.get_by_role("link", name="csit-vpp-perf-hoststack-daily-master-2n-spr"))
    forward = page.get_by_label("Next page")
    press(page, "Enter", forward)
    press(page, "Enter")
    expect(forward).to_be_disabled()
    expect(forward).to_be_focused()
    page.keyboard.press("Shift+Tab")
    expect(page.get_by_label("Previous page")).to_be_focused()


@pytest.mark.slow
def test_the_focus_comes_back_from_a_drawer_a_dialog_and_a_saved_form(page, serve_lake, demo_lake, tmp_path):
    site = serve_lake(shutil.copytree(demo_lake, tmp_path / "lake"), write_token=TOKEN)
    visit(page, f"{site}/comparisons?area=gso&pick=release")
    drawer = page.locator(".drawer")
    close = drawer.get_by_label("Close")
    expect(close).to_be_focused()
    press(page, "Escape")
    expect(page.get_by_role("main")).to_be_focused()  # No link had opened this one.

    opener = page.get_by_role("link", name="Choose sides")
    for key in ("Escape", "Enter"):
        press(page, "Enter", opener)
        expect(close).to_be_focused()
        if key == "Escape":
            tab = drawer.get_by_label("Choose by").get_by_role("link", name="Version")
            press(page, "Enter", tab)
            expect(tab).to_be_focused()
        press(page, key)
        expect(drawer).to_have_count(0)
        expect(opener).to_be_focused()

    switch = page.get_by_role("switch", name="Drop outliers")
    press(page, "Space", switch)
    expect(switch).to_be_checked()
    expect(switch).to_be_focused()

    account = page.locator("#account button")
    account.press("Enter")
    name = page.get_by_label("Your name")
    expect(name).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(account).to_be_focused()
    page.keyboard.press("Enter")
    expect(name).to_be_focused()
    page.keyboard.type("ann")
    page.keyboard.press("Tab")
    page.keyboard.type(TOKEN)
    press(page, "Enter")
    expect(account).to_have_text("ann")
    expect(account).to_be_focused()

    press(page, "Enter", page.get_by_label("Pages").get_by_role("link", name="Alerts"))
    press(page, "Enter", page.locator(".alert-title").first)
    expect(page.get_by_role("main")).to_be_focused()
    owner = page.get_by_label("Owner")
    owner.press_sequentially("ann", delay=KEY_DELAY_MS)
    press(page, "Enter")
    expect(owner).to_be_focused()
    save = page.get_by_role("button", name="Save", exact=True)
    page.keyboard.type("e")
    press(page, "Enter", save)
    expect(save).to_be_focused()
    press(page, "Enter", page.get_by_role("button", name="Acknowledge"))
    expect(page.locator("main :is(a, button):focus")).to_be_in_viewport()
