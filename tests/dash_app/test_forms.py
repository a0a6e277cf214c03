"""What was typed is saved, and only that: in a browser, and through `POST /actions/NAME`."""

import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from benchlake.dash_app.app import create_app
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.lab_notes import NOTES
from benchlake.etl.triage.records import TRIAGE
from benchlake.etl.triage.retirements import RETIREMENTS
from benchlake.etl.triage.row_notes import ROW_NOTES
from benchlake.models.settings import Settings
from tests.dash_app.alert_lab import fields_of, make_lab, triaged_alerts_of
from tests.dash_app.driving import KEY_DELAY_MS, reload, slow_answers, type_in, visit, wait_for_address
from tests.raw_files import id_of

BUG = "http://b/1"
TOKEN = "a-token-only-for-tests"
UNTOUCHED = {"status": "open", "owner": "", "bug": "", "note": ""}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    return make_lab(folder, folder / "lake", wide_tests=17)  # An alert's table has 15 rows a page.


@pytest.fixture
def lake(original, tmp_path):
    return shutil.copytree(original, tmp_path / "lake")


@pytest.fixture(scope="module")
def ids(original):
    wide, lone = triaged_alerts_of(original).alerts["id"]
    return wide, lone


@pytest.fixture
def post(lake):
    """`post(action, **fields)`, as someone else than the browser's user."""
    app = create_app(Settings(lake=str(lake), write_token=TOKEN))
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return lambda action, **fields: app.test_client().post(f"/actions/{action}", json=fields, headers=headers)


def edited(was, **changes):
    """What a form sends that started from `was`."""
    return was | changes | {f"was.{name}": text for name, text in was.items()}


def records(lake):
    return TRIAGE.read(LakeStore(str(lake)))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def wait_for_message(page, text):
    page.locator(".outcome-done", has_text=text).last.wait_for()
    page.settle()


def test_every_button_saves_its_form(page, serve_lake, lake, ids):
    wide, lone = ids
    site = serve_lake(lake)
    visit(page, f"{site}/alerts/{wide}")
    slow_answers(page)
    type_in(page.get_by_label("Owner"), "al")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    page.get_by_label("Bug link").click()
    page.keyboard.type(BUG, delay=2 * KEY_DELAY_MS)  # The outcome and the next view come among these keys.
    wait_for_message(page, f"Saved {wide}")
    type_in(page.get_by_label("Note"), "hm")
    assert records(lake)[0].status is None  # Enter is not Acknowledge.
    press(page, "Acknowledge")
    page.locator(".alert-header").get_by_text("Acknowledged").wait_for()
    reload(page)
    assert [page.get_by_label(label).input_value() for label in ("Owner", "Bug link", "Note")] == ["al", BUG, "hm"]
    assert [record.owner for record in records(lake)].count("al") == 1

    visit(page, site + "/alerts")
    slow_answers(page, 300)
    page.get_by_label(f"Select {wide}").check()
    type_in(page.get_by_label("Owner"), "bo")
    page.get_by_role("link", name=re.compile("^Open ")).click()
    wait_for_address(page, "status=open")
    page.get_by_label(f"Select {lone}").check()
    expect(page.locator(".has-ticks")).to_have_text(f"2 selected, 1 not in the rows above:{wide}")
    type_in(page.get_by_label("Bug link"), "x")
    press(page, "Merge")
    page.get_by_text("not a web address").wait_for()
    page.get_by_label("Bug link").fill("")
    press(page, "Merge")
    wait_for_message(page, f"Merged into {wide}")
    visit(page, f"{site}/alerts/{lone}")
    assert "was merged into this alert" in page.locator(".alert-header").inner_text()
    assert fields_of(lake, lone) == ("open", "bo", BUG, "hm")


def test_two_people_keep_each_other_s_changes_and_see_a_conflict(page, serve_lake, lake, ids, post):
    wide, lone = ids
    visit(page, f"{serve_lake(lake)}/alerts/{lone}")
    slow_answers(page, 300)
    post("triage", id=lone, status="expected", owner="al", bug=BUG)
    type_in(page.get_by_label("Note"), "hm")
    press(page, "Save")
    wait_for_message(page, f"Saved {lone}")
    assert fields_of(lake, lone) == ("expected", "al", BUG, "hm")
    expect(page.get_by_label("Owner")).to_have_value("al")

    type_in(page.get_by_label("Owner"), "bo")
    post("merge", id=[wide, lone], owner="cy", status="expected")
    press(page, "Save")
    expect(page.locator(".form-error")).to_contain_text("token set the owner to “cy”")
    assert fields_of(lake, lone)[1] == "cy"
    press(page, "Save")
    page.get_by_label("History", exact=True).get_by_text("owner: bo").wait_for()

    type_in(page.get_by_label("Note"), "no")
    post("triage", id=lone, note="theirs")
    press(page, "Save")
    expect(page.locator(".form-error")).to_contain_text("theirs")
    press(page, "Discard changes")
    expect(page.get_by_label("Note")).to_have_value("theirs")
    expect(page.locator(".triage .form-status >> nth=0")).to_have_text("")
    reload(page)
    assert page.get_by_label("Owner").input_value() == "bo"
    assert fields_of(lake, lone) == ("expected", "bo", BUG, "theirs")


def test_a_press_during_a_save_sends_what_the_form_held_at_the_press(page, serve_lake, lake, ids):
    wide, lone = ids
    visit(page, f"{serve_lake(lake)}/alerts")
    slow_answers(page, 1500)
    for alert_id, owner in ((wide, "al"), (lone, "bo")):
        page.get_by_label(f"Select {alert_id}").check()
        page.get_by_label("Owner").fill(owner)
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        page.get_by_label(f"Select {alert_id}").uncheck()
    page.get_by_label(f"Select {wide}").check()
    page.get_by_label("Note").fill("a draft")
    expect(page.locator(".bulk .form-status")).to_have_text("Not saved yet", timeout=20_000)
    assert [(record.ids[0], record.owner, record.note) for record in records(lake)] == [
        (wide, "al", None),
        (lone, "bo", None),
    ]


def test_a_save_that_fails_while_the_page_is_being_left_says_so(page, serve_lake, lake, ids):
    visit(page, f"{serve_lake(lake)}/alerts/{ids[1]}")
    slow_answers(page)
    page.get_by_label("Bug link").fill("B-1")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator(".outcome-failed")).to_contain_text("not a web address", timeout=20_000)
    page.go_back()
    expect(page.get_by_label("Bug link")).to_have_value("B-1", timeout=20_000)


@pytest.mark.slow
def test_ticks_on_two_pages_are_split_off_and_a_draft_outlasts_that(page, serve_lake, lake, ids):
    wide, _ = ids
    visit(page, f"{serve_lake(lake)}/alerts/{wide}")
    slow_answers(page, 300)
    type_in(page.get_by_label("Owner"), "al")
    boxes = page.locator("tbody").get_by_role("checkbox")
    first, dropped = (boxes.nth(row).get_attribute("value") for row in range(2))
    boxes.nth(0).check()
    boxes.nth(1).check()
    page.get_by_label("Next page").click()
    wait_for_address(page, "series.page=2")
    second = boxes.first.get_attribute("value")
    boxes.first.check()
    page.get_by_label(f"Untick {dropped}").click()
    expect(page.locator(".has-ticks")).to_have_text(f"2 selected, 1 not in the rows above:{first}")
    press(page, "Split off")
    page.wait_for_url(lambda url: wide not in url)
    page.settle()
    assert page.get_by_label("Owner").input_value() == ""
    page.go_back()
    expect(page.get_by_label("Owner")).to_have_value("al")
    assert page.locator(".has-ticks").count() == 0
    page.go_forward()
    reload(page)
    assert {box.get_attribute("value") for box in boxes.all()} == {first, second}


@pytest.mark.slow
def test_a_note_outlasts_a_silent_server_and_an_ended_sign_in(page, serve_lake, lake):
    site = serve_lake(lake, write_token=TOKEN)

    def sign_in(opener):
        page.get_by_role("button", name=opener, exact=True).click()
        type_in(page.get_by_label("Your name"), "al")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        page.get_by_role("dialog").wait_for(state="detached")
        page.get_by_label("Signed in as al").wait_for()
        page.settle()

    visit(page, site + "/jobs")
    sign_in("Sign in to retire")
    state = "JSON.stringify([store.getState().layout, [...benchlake.forms.values()].map((form) => [...form.fields])])"
    assert TOKEN not in page.evaluate(state)
    page.get_by_role("button", name="Retire").hover()
    for clicks in (1, 2):  # A double click, whose second half meets the next view's button.
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        page.get_by_role("button", name="Bring back").wait_for()

    visit(page, f"{site}/trending?test_id={id_of('lone')}")
    text = page.get_by_label("What happened")
    type_in(text, "fan")
    page.evaluate(
        "() => { const real = fetch; fetch = () => { fetch = real; return Promise.reject(Error('away')); }; }"
    )
    page.keyboard.press("Enter")
    expect(page.locator(".form-error")).to_contain_text("the server did not answer")
    page.context.clear_cookies()
    page.keyboard.press("Enter")
    expect(page.locator(".form-error")).to_contain_text("Sign in with the dashboard's token")
    sign_in("Sign in")
    assert (text.input_value(), page.locator(".form-error").count()) == ("fan", 0)
    text.press("Enter")
    page.locator(".lab-notes").get_by_text("fan").wait_for()
    expect(text).to_have_value("")

    page.get_by_label("Signed in as al").click()
    press(page, "Sign out")
    page.get_by_role("button", name="Sign in to make changes").wait_for()
    reload(page)
    page.get_by_role("button", name="Sign in", exact=True).wait_for()
    assert [(note.author, note.text) for note in NOTES.read(LakeStore(str(lake)))] == [("al", "fan")]
    assert [record.retired for record in RETIREMENTS.read(LakeStore(str(lake)))] == [True]
    page.problems[:] = [problem for problem in page.problems if "did not respond" not in problem]


def test_a_conflict_writes_nothing_and_names_each_field(lake, ids, post):
    _, lone = ids
    post("triage", id=lone, status="fixed", owner="al", bug=BUG)
    refused = post("triage", id=lone, **edited(UNTOUCHED, status="acknowledged", owner="bo", bug=BUG, note="hm"))
    assert refused.status_code == 409
    assert "token set the status to “fixed” and token set the owner to “al”; save again" in refused.json["error"]
    assert fields_of(lake, lone) == ("fixed", "al", BUG, None)


@pytest.mark.parametrize(
    ("was", "owner", "written"),
    [("", "", []), ("", " al", []), ("al ", "bo", ["bo"]), ("al", "", [""]), ("cy", "cy ", [])],
)
def test_only_a_changed_field_is_written(lake, ids, post, was, owner, written):
    post("triage", id=ids[1], owner="al")
    assert post("triage", id=ids[1], **edited(UNTOUCHED | {"owner": was}, owner=owner)).status_code == 200
    assert [(record.status, record.owner) for record in records(lake)[1:]] == [(None, text) for text in written]


def test_of_edits_at_the_same_moment_one_wins(lake, ids, post):
    owners = ["al", "bo", "cy", "di"]
    post("triage", id=ids[0], note="The server has read the lake")
    together = threading.Barrier(len(owners))

    def save(owner):
        together.wait()
        return post("triage", id=ids[1], **edited(UNTOUCHED, owner=owner)).status_code

    with ThreadPoolExecutor(len(owners)) as threads:
        statuses = list(threads.map(save, owners))
    assert sorted(statuses) == [200, 409, 409, 409]
    assert [record.owner for record in records(lake)[1:]] == [owners[statuses.index(200)]]


def test_ticks_that_have_gone_are_refused(lake, ids, post):
    wide, lone = ids
    assert "no longer in" in post("split", id=wide, ticked=[id_of("wide00"), id_of("lone")]).json["error"]
    assert "no longer there" in post("triage", ticked=[wide, "r000000"], status="fixed").json["error"]
    post("merge", id=[wide, lone])
    assert f"merged into {wide}" in post("triage", ticked=[lone], status="fixed").json["error"]
    assert len(records(lake)) == 1
    assert post("triage", id=lone, status="fixed").status_code == 200


def test_a_row_s_note_is_not_replaced_unseen(lake, post):
    def save(was, text, keys="a1"):
        return post("row_note", versions="1 2", row="a1", keys=keys, **edited({"text": was}, text=text))

    save("", "first")
    assert "token set the note to “first”" in save("", "second").json["error"]
    statuses = [save(*sent).status_code for sent in [("", ""), ("", "first"), ("", "", "b2,a1")]]
    assert statuses == [200, 200, 409]
    save("first", "first", "b2,a1")
    stored = [(note.keys, note.text) for note in ROW_NOTES.read(LakeStore(str(lake)))]
    assert stored == [(("a1",), "first"), (("b2", "a1"), "first")]
