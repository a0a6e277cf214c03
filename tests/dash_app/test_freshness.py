"""New data, a dead cron job and a lake that is down, as pages and /metrics show them."""

import time
from datetime import UTC, datetime, timedelta

from benchlake.dash_app.app import create_app
from benchlake.dash_app.pages import PAGES
from benchlake.etl.ingest import history
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.settings import Settings
from tests.dash_app.driving import navigation_bar
from tests.raw_files import RawFiles
from tests.s3_proxy import s3_proxy


def client_of(lake):
    """Its server looks at the lake at every request."""
    app = create_app(Settings(lake=str(lake)))
    app.extensions["site"].follower._interval = 0
    return app.test_client()


def gauges(client):
    lines = client.get("/metrics").text.splitlines()
    samples = dict(line.removeprefix("benchlake_").split(" ") for line in lines if not line.startswith("#"))
    assert all(f"# TYPE benchlake_{name.partition('{')[0]} gauge" in lines for name in samples)
    return {name: float(value) for name, value in samples.items()}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_new_data_appears_without_a_restart(tmp_path):
    (lake := tmp_path / "lake").mkdir()
    raw, client = RawFiles(tmp_path / "raw"), client_of(lake)
    assert gauges(client)["lake_up"] == 1
    assert "last_ingest_age_seconds" not in gauges(client)
    for build, name in enumerate(("ip4base", "newcomer"), 1):
        raw.add(build, name)
        raw.ingest(lake)
        eventually(lambda name=name: f"-{name}-" in client.get("/search").text)


def test_a_dead_cron_job_shows_in_metrics_and_pages(tmp_path):
    now = datetime.now(UTC)
    for name, silent_hours in (("alive", 0), ("dead", 30)):
        (tmp_path / name).mkdir()
        for hours in range(silent_hours + 12, silent_hours - 1, -1):
            history.record(LakeStore(str(tmp_path / name)), history.IngestReport(now - timedelta(hours=hours), []))
    alive, dead = client_of(tmp_path / "alive"), client_of(tmp_path / "dead")
    assert (gauges(alive)["ingest_overdue"], gauges(dead)["ingest_overdue"]) == (0, 1)
    assert gauges(dead)["last_ingest_age_seconds"] // 3600 == 30
    assert gauges(dead)['last_ingest_status{status="ok"}'] == 1
    assert "No ingest for 30 h" in navigation_bar(dead)
    assert "min ago" in navigation_bar(alive)


def test_while_s3_is_down_the_last_snapshot_is_served_with_its_age(tmp_path, bucket, s3_endpoint, monkeypatch):
    raw, lake = RawFiles(tmp_path), f"s3://{bucket}/lake"
    raw.add()
    raw.add(name="broken", passed=False, message="No link")
    raw.ingest(lake)
    with s3_proxy(s3_endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        client = client_of(lake)
        assert client.get("/healthz").status_code == 200
        assert "cannot be reached" not in client.get("/").text
        rows = client.get("/api/v1/measurements").json["rows"]

        proxy.fault = lambda _: 403  # Unlike a 503, it is not tried again for a long time.
        eventually(lambda: gauges(client)["lake_up"] == 0)
        for path in (page.path for page in PAGES if page.in_navigation):
            response = client.get(path)
            assert (path, response.status_code) == (path, 200)
            assert "The lake cannot be reached" in response.text
            assert "min old" in response.text
        answer = client.get("/api/v1/measurements").json
        assert answer["rows"] == rows
        assert "cannot be reached" in answer["warnings"][0]
        with client.get("/api/v1/measurements?format=csv") as download:
            assert answer["snapshot"].startswith(f"{download.last_modified:%Y-%m-%dT%H:%M:%S}")
        assert {"snapshot_age_seconds", "last_ingest_age_seconds"} <= gauges(client).keys()

        proxy.fault = lambda _: None
        eventually(lambda: gauges(client)["lake_up"] == 1)
        assert "cannot be reached" not in client.get("/").text
