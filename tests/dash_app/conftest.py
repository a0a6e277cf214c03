"""A lake on the production server, and a browser page that fails its test on any error."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import sync_playwright
from werkzeug.serving import make_server

from benchlake.dash_app.app import create_app
from benchlake.models.settings import Settings
from tests.browsers import NO_BROWSER, find_browser
from tests.signing_in import own_cookie

QUIET_BROWSER = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
)
# A test's page lives for seconds, so optimising its code and keeping its heap small cost more than they save.
_V8_FLAGS = "--js-flags=--no-turbofan --min-semi-space-size=32 --initial-old-space-size=512 --no-flush-bytecode"
DESKTOP = {"width": 1280, "height": 800}
SERVE = (
    "import sys; from benchlake.dash_app.server import serve; from benchlake.settings import load_settings;"
    "serve(load_settings(lake=sys.argv[1]), '127.0.0.1', int(sys.argv[2]), lambda: print('ready', flush=True))"
)


@contextmanager
def _served(lake, **options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-P", "-c", SERVE, str(lake), str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            assert server.stdout.readline() == "ready\n"
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture
def serve_process():
    """`serve_process(lake)` starts the production server and gives its URL. Other arguments go to Popen."""
    with ExitStack() as servers:
        yield lambda lake, **options: servers.enter_context(_served(lake, **options))


@pytest.fixture(scope="session")
def _thread_server():
    with make_server("127.0.0.1", 0, None, threaded=True) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def serve_lake(_thread_server):
    """`serve_lake(lake, **settings)` serves a lake from this process, in place of the last one, and gives its URL.

    The URL is always the same, so the browser has its scripts already. That halves the time of a short test.
    """

    def serve(lake, **settings):
        _thread_server.app = create_app(Settings(lake=str(lake), **settings))
        return f"http://127.0.0.1:{_thread_server.server_port}"

    return serve


@pytest.fixture(scope="session")
def site(demo_lake):
    """The URL of the simulated lab's dashboard. Tests that write need `serve_lake` and a copy."""
    with _served(demo_lake) as url:
        yield url


@pytest.fixture(scope="session")
def client(demo_lake):
    """Flask's test client on the simulated lab, for what needs no browser."""
    return create_app(Settings(lake=str(demo_lake))).test_client()


@pytest.fixture(scope="session")
def _browser_profile(tmp_path_factory):
    """A headless Chromium with a profile on disk, which keeps Plotly and Mantine compiled from test to test."""
    with sync_playwright() as playwright:
        if program := find_browser(playwright):
            with playwright.chromium.launch_persistent_context(
                tmp_path_factory.mktemp("profile"),
                executable_path=program,
                args=[*QUIET_BROWSER, _V8_FLAGS],
                viewport=DESKTOP,
                timezone_id="Asia/Tokyo",
            ) as context:
                yield context
            return
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(NO_BROWSER, pytrace=False)
    pytest.skip(NO_BROWSER)


@pytest.fixture
def page(_browser_profile, monkeypatch):
    """A page of 1280 x 800, signed in to the tests' servers. Tests share one tab, because a new one starts slowly.

    A test that expects a console error takes it out of `page.problems`. A request to another host is such an error,
    by the pages' content policy. `page.settle()` waits until the view is on screen, with the charts in sight drawn.
    """
    _browser_profile.clear_cookies()
    _browser_profile.add_cookies([own_cookie()])
    page = _browser_profile.pages[0]
    page.set_default_timeout(20_000)
    page.problems = problems = []
    page.settle = lambda: page.wait_for_function(SETTLED)
    with ExitStack() as cleanup:

        def listen(event, listener):
            type(page).on(page, event, listener)
            cleanup.callback(page.remove_listener, event, listener)

        monkeypatch.setattr(page, "on", listen)
        cleanup.callback(_reset, page)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        yield page
    assert problems == []


def _reset(page):
    if page.url.startswith(("http:", "file:")):
        page.evaluate("localStorage.clear()")  # It has the theme.
    page.goto("about:blank")
    page.unroute_all()
    page.emulate_media(color_scheme="light", media="null")
    page.set_viewport_size(DESKTOP)


SETTLED = """() => document.documentElement.dataset.view === 'ready' && document.querySelector('#tabs a') &&
  [...document.querySelectorAll('.chart')].every((chart) => {
    const box = chart.getBoundingClientRect();
    if (box.top > innerHeight || box.bottom < 0 || !box.width) return true;
    return chart.dataset.drawn === document.documentElement.dataset.theme &&
      chart.querySelector('.js-plotly-plot:not(.dash-graph--pending) .main-svg');
  })"""
