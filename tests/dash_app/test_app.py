import gzip
import re
import socket
import urllib.request

import pytest

from benchlake.dash_app.app import create_app
from benchlake.dash_app.server import serve
from benchlake.models.errors import BenchlakeError
from benchlake.models.settings import Settings
from tests.dash_app.driving import components, first_view, view_of


def test_the_root_leads_to_a_page_and_keeps_the_query(client):
    assert client.get("/trending/?area=ip4,ip6").location == "/trending?area=ip4,ip6"
    assert client.get("/", follow_redirects=True).status_code == 200


@pytest.mark.parametrize(
    ("address", "status", "advice"),
    [
        ("/trendng", 404, "Go to Trending"),
        ("/trending?aera=ip4", 400, "did you mean 'area'"),
        ("/trending?aera=ip4&download=trending.csv", 400, "did you mean 'area'"),
        ("/trending?since=yesterday", 400, "is not a time"),
        ("/trending?page=two", 400, "is not a page number"),
        ("/trending?family=speed", 400, "use one of: throughput"),
        ("/trending?changes.sort=size", 400, "cannot sort by size"),
        ("/trending?area=absent", 200, "No results match"),
        ("/trending?until=1999-01-01", 200, "Show all time"),
        ("/trending?test_type=device", 200, "no values to draw"),
        ("/trending?page=99999&point=gone", 200, '"Graph"'),
    ],
)
def test_a_stale_or_mistyped_link_gets_advice(client, address, status, advice):
    response = client.get(address)
    assert response.status_code == status
    assert advice in first_view(response)


def test_an_empty_lake_says_how_to_fill_it(tmp_path):
    client = create_app(Settings(lake=str(tmp_path))).test_client()
    assert client.get("/healthz").status_code == 200
    assert "benchlake ingest" in first_view(client.get("/trending"))


def test_an_unreadable_lake_is_unhealthy_and_names_the_cause(tmp_path):
    (tmp_path / "benchlake.json").write_text("{")
    client = create_app(Settings(lake=str(tmp_path))).test_client()
    assert client.get("/healthz").status_code == 503
    assert "benchlake.json is damaged" in first_view(client.get("/trending"))


def test_the_browser_may_load_nothing_from_other_hosts(client):
    policy = client.get("/trending").headers["Content-Security-Policy"]
    sources = {source for rule in policy.split(";") for source in rule.split()[1:] if not source.startswith("'sha256-")}
    assert policy.startswith("default-src 'self';")
    assert sources == {"'self'", "'none'", "'unsafe-eval'", "'unsafe-inline'", "data:", "blob:"}


def test_scripts_and_styles_are_compressed_and_kept(client):
    addresses = re.findall(r'(?:src|href)="(/[^"]+)"', client.get("/trending").text)
    assert len(addresses) > 10
    for address in addresses:
        with client.get(address, headers={"Accept-Encoding": "gzip"}) as response:
            assert (address, response.cache_control.max_age) == (address, 31_536_000)
            if "plotly" in address:
                assert gzip.decompress(response.data) == client.get(address).data
    assert client.get("/plotly/0.1.js").headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("query", "left_out"),
    [
        ("until=2026-13-45&area=ip6", ["until=2026-13-45"]),
        ("area=ip6&since=2030-01-01&until=2029-01-01", ["until=2029-01-01"]),
        ("aera=ip4&area=ip6&values=big", ["aera=ip4", "values=big"]),
    ],
)
def test_a_mistake_is_left_out_and_the_rest_of_the_address_holds(client, query, left_out):
    response = client.get(f"/trending?{query}")
    view = view_of(response)
    notices = view["props"]["children"][0]
    assert response.status_code == 400
    assert [code["children"][0] for code in components(notices, "Code")] == left_out
    assert [chip["data-value"] for chip in components(view, "Button") if "data-value" in chip] == ["ip6"]


def test_a_busy_port_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(BenchlakeError, match=r"in use; choose another"):
        serve(Settings(lake=str(tmp_path)), "127.0.0.1", busy.getsockname()[1])


def test_modules_in_the_working_folder_are_not_imported(serve_process, demo_lake, tmp_path):
    for name in ("models", "etl", "polars"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported from the working folder')")
    with urllib.request.urlopen(serve_process(demo_lake, cwd=tmp_path) + "/healthz") as response:
        assert response.read() == b"ok\n"
