"""The address that `serve` prints signs its reader in, and nobody else writes."""

import os
import re
import socket
import stat
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from benchlake.commands.serve import run_server
from benchlake.dash_app import server
from benchlake.dash_app.app import create_app
from benchlake.dash_app.own_token import own_token
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.lab_notes import NOTES
from benchlake.etl.triage.records import local_user
from benchlake.models.settings import Settings
from tests.raw_files import RawFiles

NOTE = """fetch('/actions/note', {method: 'POST', headers: {'Content-Type': 'application/json'}, body: '{"text": "x"}'})
  .then((answer) => answer.status)"""


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / "state"


@pytest.fixture
def lake(tmp_path):
    raw = RawFiles(tmp_path / "raw")
    raw.add()
    raw.ingest(tmp_path / "lake")
    return str(tmp_path / "lake")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def printed_address(lake, port, **variables):
    command = [sys.executable, "-P", "-m", "benchlake", "serve", "--lake", lake, "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | variables) as process:
        try:
            yield re.search(r"http://\S+", process.stderr.readline())[0]
        finally:
            process.terminate()


@pytest.mark.slow
def test_the_printed_address_signs_in_once_and_outlasts_a_restart(page, state, lake, port):
    root = f"http://127.0.0.1:{port}/"
    with printed_address(lake, port) as address:
        page.goto(root + "trending")
        page.get_by_text("Sign in to make changes").click()
        page.get_by_text("open the address that the server printed").wait_for()
        assert page.evaluate(NOTE) == 403
        page.goto(address)
        page.settle()
        assert page.url == root
    with printed_address(lake, port) as again:
        assert again == address
        assert page.evaluate(NOTE) == 200
    page.problems[:] = [problem for problem in page.problems if "403" not in problem]
    assert [note.author for note in NOTES.read(LakeStore(lake))] == [local_user()]
    assert stat.S_IMODE((state / "benchlake/token").stat().st_mode) == 0o600


def test_a_configured_token_is_never_printed(state, lake, port):
    with printed_address(lake, port, BENCHLAKE_WRITE_TOKEN="a-token-only-for-tests") as address:
        assert address == f"http://127.0.0.1:{port}/"
    assert not state.exists()


def test_the_browsers_command_line_has_no_token(page, state, lake, serve_lake, monkeypatch):
    site, opened = serve_lake(lake), []

    def serve(settings, host, port, on_ready):
        on_ready()
        while not opened:
            time.sleep(0.01)
        assert own_token(settings).value not in opened[0]
        assert stat.S_IMODE(Path(urlsplit(opened[0]).path).stat().st_mode) == 0o600
        page.goto(opened[0], wait_until="commit")
        page.wait_for_url(site + "/")
        assert page.evaluate(NOTE) == 200

    monkeypatch.setattr(server, "serve", serve)
    run_server(Settings(lake=lake), "127.0.0.1", urlsplit(site).port, opened.append)
    assert not Path(urlsplit(opened[0]).path).exists()


def test_two_users_servers_keep_their_sign_ins_apart(tmp_path, monkeypatch):
    cookies = []
    for user in ("one", "other"):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / user))
        client = create_app(Settings(lake=str(tmp_path))).test_client()
        wrong = client.get("/alerts?token=wrong&status=all")
        assert (wrong.location, "Set-Cookie" in wrong.headers) == ("/alerts?status=all", False)
        token = own_token(Settings()).value
        cookie = client.get(f"/?token={token}").headers["Set-Cookie"]
        assert token not in cookie
        cookies.append(cookie.partition(";")[0].split("="))
    (first_name, first_value), (second_name, _) = cookies
    assert first_name != second_name
    client.set_cookie(second_name, first_value)
    assert client.post("/actions/note", json={"text": "x"}).status_code == 403


def test_a_token_that_others_could_read_is_replaced(state):
    first = own_token(Settings())
    assert own_token(Settings()) == first
    first.file.chmod(0o644)
    assert own_token(Settings()).value != first.value


def test_without_a_home_the_token_still_lasts_and_stays_private(state, tmp_path):
    state.write_text("nothing can be made under a file")
    kept = own_token(Settings())
    assert (kept.file.parent.parent, own_token(Settings())) == (tmp_path, kept)
    kept.file.parent.chmod(0o777)
    passing = own_token(Settings())
    assert (passing.file, passing.value != kept.value, own_token(Settings())) == (None, True, passing)


def test_workers_of_another_server_share_the_token_and_do_not_log_it(state, lake, tmp_path):
    (tmp_path / "site_app.py").write_text(
        f"from benchlake.dash_app.app import Settings, create_app\napp = create_app(Settings(lake={lake!r}))"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--bind", f"fd://{listener.fileno()}", "--workers", "2", "--access-logfile", "-", "site_app:app"]
        variables = os.environ | {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
        process = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options],
            cwd=tmp_path,
            env=variables,
            pass_fds=[listener.fileno()],
            stdout=subprocess.PIPE,
            text=True,
        )
        root = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        reader = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
        reader.open(f"{root}/healthz", timeout=120).close()
        token = (state / "benchlake/token").read_text().strip()
        reader.open(f"{root}/healthz?token={token}").close()
        note = urllib.request.Request(f"{root}/actions/note", b'{"text": "x"}', {"Content-Type": "application/json"})
        for _ in range(4):
            reader.open(note).close()
    finally:
        process.terminate()
        log = process.communicate()[0]
    assert ('/healthz HTTP/1.1" 302' in log, token in log) == (True, False)
