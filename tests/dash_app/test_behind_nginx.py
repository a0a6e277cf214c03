"""Two replicas of a lake on S3, behind the real nginx with docker/nginx.conf, under the prefix /perf."""

import os
import re
import shutil
import socket
import subprocess
import time
from base64 import b64encode
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from benchlake.dash_app.pages import PAGES
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.records import TRIAGE
from tests.conftest import CHECKOUT
from tests.dash_app.alert_lab import make_lab, triaged_alerts_of
from tests.dash_app.driving import open_view, reload, type_in, visit
from tests.raw_files import RawFiles, id_of, mrr

EXAMPLE = (CHECKOUT / "docker/nginx.conf").read_text()
TOKEN = "a-token-only-for-tests"
NO_NGINX = "no nginx found; install it with `apt install nginx-light`"
AROUND_THE_EXAMPLE = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    add_header X-Replica $upstream_addr always;
    include example.conf;
}
"""
ADDRESSES = "[...document.querySelectorAll('[href], [src], form[action]')].map((e) => e.href || e.src || e.action)"


@pytest.fixture
def nginx():
    if program := shutil.which("nginx") or shutil.which("/usr/sbin/nginx"):
        return program
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(NO_NGINX, pytrace=False)
    pytest.skip(NO_NGINX)


@pytest.fixture
def lake(bucket, tmp_path):
    raw = RawFiles(tmp_path / "raw")
    for build in range(1, 17):
        raw.add(build, result=mrr((10e6 if build < 11 else 8e6) + build % 3 * 1e4))
    raw.ingest(url := f"s3://{bucket}/lake")
    return url


@pytest.fixture
def proxy(nginx, lake, serve_process, tmp_path):
    """The prefix's URL. Only the example's ports are changed."""
    settings = {"SCRIPT_NAME": "/perf", "BENCHLAKE_WRITE_TOKEN": TOKEN, "BENCHLAKE_ALLOWED_HOSTS": "perf.example.org"}
    ports = {example: urlsplit(serve_process(lake, env=os.environ | settings)).port for example in ("8051", "8052")}
    with running(nginx, EXAMPLE, ports, tmp_path) as url:
        yield url


@contextmanager
def running(nginx, example, ports, tmp_path):
    """Run nginx with this example, in which `ports` replace those of the replicas, and give the prefix's URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        ports["8080"] = port = probe.getsockname()[1]
    (tmp_path / "example.conf").write_text(re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda at: str(ports[at[0]]), example))
    (tmp_path / "nginx.conf").write_text(AROUND_THE_EXAMPLE)
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            while not (tmp_path / "nginx.pid").exists():
                assert server.poll() is None
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}/perf"
        finally:
            server.terminate()


@pytest.mark.slow
def test_the_dashboard_works_through_either_replica(proxy, page, lake):
    addresses, writers = set(), set()
    page.context.clear_cookies()
    page.on("request", lambda request: addresses.add(request.url))

    def look():
        page.settle()
        addresses.update(address for address in page.evaluate(ADDRESSES) if isinstance(address, str))

    assert page.request.get(proxy).url == proxy + "/"
    assert page.request.get(proxy + "/alerts/").url == proxy + "/alerts"
    assert page.goto(proxy + "/docs/quickstart").ok
    look()
    for path in (entry.path for entry in PAGES if entry.in_navigation):
        assert page.request.get(proxy + path).ok
        open_view(page, "/perf" + path)
        look()

    page.keyboard.press("/")
    page.keyboard.type(id_of())
    page.keyboard.press("Enter")
    page.locator(".js-plotly-plot .point").first.wait_for()
    look()
    with page.expect_download() as download:
        page.get_by_text("CSV").first.click()
    addresses.add(download.value.url)
    assert len(download.value.path().read_text().splitlines()) == 17

    first = page.request.get(proxy + "/api/v1/measurements?limit=10")
    second = page.request.get(proxy.removesuffix("/perf") + first.json()["next"])
    assert (first.json()["count"], second.json()["count"]) == (10, 6)
    assert first.headers["x-replica"] != second.headers["x-replica"]
    addresses.update(re.findall(r'href="([^"]+)"', page.request.get(proxy + "/alerts.atom").text()))

    [alert] = page.request.get(proxy + "/api/v1/alerts").json()["rows"]
    page.goto(f"{proxy}/alerts/{alert['id']}")
    page.get_by_text("Sign in to make changes").first.click()
    page.get_by_label("Your name").first.fill("tester")
    page.get_by_label("Token").first.fill(TOKEN)
    page.keyboard.press("Enter")
    page.get_by_role("dialog").wait_for(state="detached")
    # The replicas take turns. With one more request after only the second write, each of them gets a write.
    for number in range(3):
        owner = f"owner-{number}"
        page.get_by_label("Owner").fill(owner)
        with page.expect_response(lambda response: '"action":"triage"' in (response.request.post_data or "")) as write:
            page.keyboard.press("Enter")
        writers.add(write.value.headers["x-replica"])
        page.get_by_label("History", exact=True).get_by_text(owner).wait_for()
        look()
        if number == 1:
            page.request.get(proxy + "/healthz")
    assert len(writers) == 2
    assert {record.author for record in TRIAGE.read(LakeStore(lake))} == {"tester"}

    own = {address for address in addresses if urlsplit(address).hostname == "127.0.0.1"}
    assert {address for address in own if not address.startswith(proxy + "/")} == set()
    assert {cookie["path"] for cookie in page.context.cookies()} == {"/perf/"}


@pytest.mark.slow
def test_nginx_s_sign_in_names_the_author(nginx, page, serve_process, tmp_path):
    lake = make_lab(tmp_path, tmp_path / "lake")
    settings = {
        "SCRIPT_NAME": "/perf",
        "BENCHLAKE_USER_HEADER": "X-Forwarded-User",
        "BENCHLAKE_TRUSTED_PROXIES": "127.0.0.1",
    }
    port = urlsplit(serve_process(lake, env=os.environ | settings)).port
    (tmp_path / "users").write_text("tester:{PLAIN}only-for-tests\n")
    asks = 'X-Forwarded-User $remote_user; auth_basic "perf"; auth_basic_user_file users;'
    example = EXAMPLE.replace('X-Forwarded-User "";', asks)
    with running(nginx, example, {"8051": port, "8052": port}, tmp_path) as proxy:
        address = f"{proxy}/alerts/{triaged_alerts_of(lake).alerts['id'][0]}"
        assert page.request.get(address).status == 401
        page.set_extra_http_headers({"Authorization": "Basic " + b64encode(b"tester:only-for-tests").decode()})
        visit(page, address)
        type_in(page.get_by_label("Owner"), "al")
        page.get_by_role("button", name="Acknowledge").click()
        page.get_by_label("History", exact=True).wait_for()
        reload(page)
        assert page.get_by_label("Owner").input_value() == "al"
        assert (page.locator("#account").inner_text(), page.locator("#account button").count()) == ("tester", 0)
    [record] = TRIAGE.read(LakeStore(str(lake)))
    assert (record.author, record.status, record.owner) == ("tester", "acknowledged", "al")


def test_a_prefix_may_end_in_a_slash_and_other_paths_name_it(serve_process, page, tmp_path):
    site = serve_process(tmp_path, env=os.environ | {"SCRIPT_NAME": "/perf/"})
    assert page.request.get(site + "/perf").url == site + "/perf/"
    outside = page.request.get(site + "/alerts")
    assert (outside.status, "/perf/" in outside.text()) == (404, True)
