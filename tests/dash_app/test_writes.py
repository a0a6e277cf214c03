import json
import os
import shutil

import pytest

from benchlake.dash_app.app import create_app
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.lab_notes import NOTES
from benchlake.models.errors import UsageError
from benchlake.models.settings import Settings
from tests.signing_in import as_owner

TOKEN = "a-token-only-for-tests"
PROXY = {"user_header": "X-User", "trusted_proxies": "192.0.2.0/28", "allowed_hosts": ("perf.example",)}
LOCAL, EVERYWHERE = "127.0.0.1", "0.0.0.0"
OWNER = {"Authorization": "stands for the token of the user who runs the server"}


def client_for(lake, host=LOCAL, **settings):
    """In this process: nothing listens, and the addresses are only labels."""
    return create_app(Settings(lake=str(lake), **settings), host).test_client()


def authors(lake):
    return [note.author for note in NOTES.read(LakeStore(str(lake)))]


@pytest.mark.parametrize(
    ("host", "settings", "headers", "environ", "allowed"),
    [
        (LOCAL, {}, {}, {}, False),
        (LOCAL, {}, {"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}, {}, False),
        (LOCAL, {}, OWNER | {"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}, {}, True),
        (LOCAL, {"read_only": True}, OWNER, {}, False),
        (EVERYWHERE, {}, {}, {}, False),
        (EVERYWHERE, {}, OWNER, {"REMOTE_ADDR": "192.0.2.1"}, True),
        (LOCAL, {}, OWNER | {"Origin": "http://localhost:3000"}, {}, False),
        (LOCAL, {}, OWNER | {"Origin": "null"}, {}, False),
        (LOCAL, {}, OWNER | {"Sec-Fetch-Site": "same-site"}, {}, False),
        (LOCAL, {}, OWNER | {"Host": "other.example", "Origin": "http://other.example"}, {}, False),
        (LOCAL, {"write_token": TOKEN}, OWNER, {}, False),
        (LOCAL, PROXY, OWNER, {}, False),
        (LOCAL, {"write_token": TOKEN}, {}, {}, False),
        (EVERYWHERE, {}, {"Authorization": "Bearer "}, {}, False),
        (EVERYWHERE, {"write_token": TOKEN}, {"Authorization": f"Bearer {TOKEN}"}, {}, True),
        (EVERYWHERE, {"write_token": TOKEN}, {"Authorization": "Bearer é"}, {}, False),
        (EVERYWHERE, {"write_token": TOKEN}, {"Authorization": f"Bearer {TOKEN}", "Host": "other.example"}, {}, False),
        (EVERYWHERE, PROXY, {"X-User": "one", "Origin": "https://perf.example"}, {"REMOTE_ADDR": "192.0.2.1"}, True),
        (EVERYWHERE, PROXY, {"X-User": "one", "Origin": "https://other.example"}, {"REMOTE_ADDR": "192.0.2.1"}, False),
        (EVERYWHERE, PROXY, {"X-User": "one"}, {"REMOTE_ADDR": "192.0.2.99"}, False),
        (EVERYWHERE, PROXY, {}, {"REMOTE_ADDR": "192.0.2.1"}, False),
    ],
)
def test_who_may_write(tmp_path, host, settings, headers, environ, allowed):
    client = client_for(tmp_path, host, **settings)
    if OWNER.items() <= headers.items():
        headers = headers | as_owner()
    response = client.post("/actions/note", json={"text": "x"}, headers=headers, environ_overrides=environ)
    assert (response.status_code, len(authors(tmp_path))) == ((200, 1) if allowed else (403, 0))


def test_foreign_names_cannot_read_a_loopback_server(tmp_path):
    client = client_for(tmp_path, allowed_hosts="perf.example")
    names = {"localhost:1": 200, "[::1]:1": 200, "PERF.example": 200, "other.example": 403, "localhost.example": 403}
    assert {name: client.get("/healthz", headers={"Host": name}).status_code for name in names} == names


def test_the_token_is_entered_once_and_a_new_one_signs_out(tmp_path):
    client = client_for(tmp_path, EVERYWHERE, write_token=TOKEN)
    assert client.post("/actions/sign_in", json={"name": "one", "token": "wrong"}).status_code == 403
    assert TOKEN not in client.post("/actions/sign_in", json={"name": "one", "token": TOKEN}).headers["Set-Cookie"]
    client.post("/actions/note", json={"text": "x"})
    other = client_for(tmp_path, EVERYWHERE, write_token=TOKEN + "2")
    other.set_cookie("benchlake_user", client.get_cookie("benchlake_user").value)
    other.post("/actions/note", json={"text": "y"})
    assert authors(tmp_path) == ["one"]


def test_wrong_bodies_are_refused_with_a_reason(tmp_path):
    client = client_for(tmp_path)
    for body, kind, status in [
        ('{"text": "x"}', "text/plain", 415),
        ('{"text": 1}', "application/json", 400),
        (b'{"text": "\xff"}', "application/json", 400),
        (json.dumps({"text": "x" * 70_000}), "application/json", 413),
        (json.dumps({"text": ["x"] * 1001}), "application/json", 400),
    ]:
        response = client.post("/actions/note", data=body, content_type=kind, headers=as_owner())
        assert (response.status_code, list(response.json)) == (status, ["error"])
    assert authors(tmp_path) == []


@pytest.mark.parametrize(
    "settings",
    [{"write_token": "short"}, {"user_header": "X"}, PROXY | {"trusted_proxies": "proxy"}, {"allowed_hosts": "*"}],
)
def test_unsafe_settings_stop_the_server(tmp_path, settings):
    with pytest.raises(UsageError):
        client_for(tmp_path, **settings)


def test_signing_in_an_error_and_a_save_in_the_browser(page, serve_lake, demo_lake, tmp_path):
    lake = shutil.copytree(demo_lake, tmp_path / "lake", copy_function=os.link)
    site = serve_lake(lake, write_token=TOKEN)
    page.goto(f"{site}/alerts?area=ip6&testbed=2n-spr")
    page.locator("tbody a[href^='/alerts/']").first.click()
    page.wait_for_url("**/alerts/*")
    page.settle()
    page.get_by_text("Sign in to make changes").first.click()
    page.get_by_label("Your name").first.fill("tester")
    page.get_by_label("Token").first.fill(TOKEN)
    page.keyboard.press("Enter")
    page.get_by_role("dialog").wait_for(state="detached")

    page.locator("[name=bug]").fill("ftp://example.org/1")
    page.keyboard.press("Enter")
    page.get_by_role("status").get_by_text("not a web address").wait_for()
    page.locator("[name=bug]").fill("https://example.org/1")
    page.keyboard.press("Enter")
    page.get_by_text("bug: https://example.org/1").wait_for()
    assert json.loads((lake / "records/triage.jsonl").read_text())["author"] == "tester"
