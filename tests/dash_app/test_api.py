import csv
import io
from urllib.parse import parse_qs, urlsplit

import pytest

from benchlake.dash_app.app import create_app
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.triage.known_issues import add_issue
from benchlake.models.selection import FILTER_KEYS
from benchlake.models.settings import Settings
from tests.raw_files import RawFiles, compressed, sample


def csv_rows(response):
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.text)))


def pages(client, address):
    while address:
        response = client.get(address)
        assert response.status_code == 200, response.text
        yield response.json
        address = response.json["next"]


@pytest.fixture
def small(tmp_path):
    """Three runs of two tests with two telemetry samples each, and a failure."""
    raw = RawFiles(tmp_path / "raw")
    telemetry = [compressed([sample(7.0, node_name="a"), sample(9.0, node_name="b")])]
    for build in (1, 2, 3):
        for name in ("ip4base", "ip4scale"):
            raw.add(build, name, telemetry=telemetry)
    raw.add(3, "broken", passed=False, message="=No link")
    raw.ingest(tmp_path / "lake")
    return raw, create_app(Settings(lake=str(tmp_path / "lake"))).test_client()


@pytest.mark.parametrize(
    ("endpoint", "query", "command"),
    [
        ("measurements", "tag=mrr and not 2c&area=ip4", ["export", "--where=tag=mrr and not 2c", "--where=area=ip4"]),
        ("telemetry", "area=ip6&since=3d", ["telemetry", "--where=area=ip6", "--since=3d"]),
        ("changes", "unconfirmed=true", ["changes", "--unconfirmed"]),
        ("alerts", "status=open", ["alerts", "--status=open"]),
    ],
)
def test_csv_equals_the_command(client, benchlake, demo_lake, endpoint, query, command):
    printed = benchlake(*command, "--lake", demo_lake, "--format", "csv").stdout
    assert printed.count("\n") > 1
    assert client.get(f"/api/v1/{endpoint}?{query}&format=csv").text == printed


def test_failures_equal_the_command_with_their_known_issue(small, benchlake, tmp_path):
    issue = add_issue(LakeStore(str(tmp_path / "lake")), "tester", "Cable", message="no link")
    response = small[1].get("/api/v1/failures?format=csv")
    assert [(row["known_issue"], row["message"]) for row in csv_rows(response)] == [(issue.id, "'=No link")]
    assert response.text == benchlake("failures", "--lake", tmp_path / "lake", "--format", "csv").stdout


@pytest.mark.parametrize("endpoint", ["measurements", "telemetry"])
@pytest.mark.parametrize("limit", [1, 3, 4, 12])
def test_pages_join_up_to_every_row(small, endpoint, limit):
    _, client = small
    [whole] = pages(client, f"/api/v1/{endpoint}")
    assert whole["total"] == len(csv_rows(client.get(f"/api/v1/{endpoint}?format=csv"))) >= 7
    parts = list(pages(client, f"/api/v1/{endpoint}?limit={limit}"))
    assert [row for part in parts for row in part["rows"]] == whole["rows"]
    assert all(part["count"] == limit for part in parts[:-1])
    assert parts[-1]["count"] > 0


@pytest.mark.parametrize(("query", "limit"), [("measurements?area=ip6&since=9d", 37), ("changes?area=ip4", 7)])
def test_pages_have_the_order_of_the_csv(client, query, limit):
    rows = [row for page in pages(client, f"/api/v1/{query}&limit={limit}") for row in page["rows"]]
    paged, whole = (
        [(row["test_id"], row["start_time"], row["metric"] or "") for row in table]
        for table in (rows, csv_rows(client.get(f"/api/v1/{query}&format=csv")))
    )
    assert paged == whole
    assert len(whole) > limit


def test_a_default_page_says_that_there_is_more_and_fixes_an_age(client):
    page = client.get("/api/v1/measurements?since=999d").json
    assert page["total"] > page["count"] == 1000
    assert parse_qs(urlsplit(page["next"]).query)["since"][0].endswith("+00:00")


def test_new_data_between_pages_is_a_conflict(small, tmp_path):
    raw, client = small
    following = client.get("/api/v1/measurements?limit=2").json["next"]
    raw.add(0)
    raw.ingest(tmp_path / "lake")
    response = create_app(Settings(lake=str(tmp_path / "lake"))).test_client().get(following)
    assert (response.status_code, response.json["first"]) == (409, "/api/v1/measurements?limit=2")


@pytest.mark.parametrize(
    ("address", "status", "advice"),
    [
        ("measurement", 404, "did you mean /api/v1/measurements"),
        ("changes?aera=ip4", 400, "did you mean 'area'"),
        ("changes?limit=50001", 400, "format=csv has every row"),
        ("changes?format=csv&limit=5", 400, "CSV has every row"),
        ("changes?cursor=2", 400, "follow the `next` link"),
        ("changes?tag=(mrr", 400, "a ( is not closed"),
        ("changes?area=ip44", 200, "did you mean ip4?"),
        ("changes?tag=mrr and not imx", 200, "no result has tag=imx"),
    ],
)
def test_mistakes_are_named_in_json(client, address, status, advice):
    response = client.get(f"/api/v1/{address}")
    assert response.status_code == status
    assert advice in (response.json.get("error") or response.json["warnings"][0])


def test_the_api_only_reads(client):
    assert client.delete("/api/v1/alerts").status_code == 405


def test_openapi_describes_what_is_served(client):
    description = client.get("/api/v1/openapi.json").json
    assert list(description["paths"]) == [f"/{name}" for name in QUERIES]
    for operation in (path["get"] for path in description["paths"].values()):
        names = [parameter["name"] for parameter in operation["parameters"]]
        assert len(set(names)) == len(names)
        assert {*FILTER_KEYS, "param.NAME", "since", "until", "format", "limit", "cursor"} <= set(names)
    address, schemas = description["servers"][0]["url"], description["components"]["schemas"]
    assert list(client.get(f"{address}/changes").json) == schemas["Page"]["required"]
    assert list(client.get(f"{address}/changes?limit=0").json) == schemas["Error"]["required"]
