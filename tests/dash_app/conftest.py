"""A lake on the production server, and a browser page that fails its test on any error or foreign request."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

from benchlake.models.settings import Settings
from tests.signing_in import own_cookie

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
def serve_lake():
    """`serve_lake(lake)` starts a server and gives its URL. Other arguments go to Popen."""
    with ExitStack() as servers:
        yield lambda lake, **options: servers.enter_context(_served(lake, **options))


@pytest.fixture(scope="session")
def site(demo_lake):
    """The URL of the simulated lab's dashboard. Tests that write need `serve_lake` and a copy."""
    with _served(demo_lake) as url:
        yield url


@pytest.fixture(scope="session")
def client(demo_lake):
    """Flask's test client on the simulated lab, for what needs no browser."""
    from benchlake.dash_app.app import create_app

    return create_app(Settings(lake=str(demo_lake))).test_client()


@pytest.fixture
def page(browser):
    """A page of 1280 x 800, signed in to the tests' servers.

    A test that expects a console error takes it out of `page.problems`.
    `page.settle()` waits until the view for the address is on screen, with the charts in sight drawn.
    """
    with browser.new_context(viewport={"width": 1280, "height": 800}, timezone_id="Asia/Tokyo") as context:
        context.add_cookies([own_cookie()])
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.problems = problems = []
        hosts = set()
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        page.settle = lambda: page.wait_for_function(SETTLED)
        yield page
    assert problems == []
    assert hosts <= {"127.0.0.1", None}


SETTLED = """() => document.documentElement.dataset.view === 'ready' && document.querySelector('#tabs a') &&
  [...document.querySelectorAll('.chart')].every((chart) => {
    const box = chart.getBoundingClientRect();
    if (box.top > innerHeight || box.bottom < 0 || !box.width) return true;
    return chart.dataset.drawn === document.documentElement.dataset.theme &&
      chart.querySelector('.js-plotly-plot:not(.dash-graph--pending) .main-svg');
  })"""
