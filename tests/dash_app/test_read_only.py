"""No query and no page writes to the lake, even if it must derive the snapshot for itself."""

import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchlake import Lake
from benchlake.cli import app
from benchlake.dash_app.app import create_app
from benchlake.dash_app.pages import PAGES
from benchlake.etl.queries.table import QUERIES
from benchlake.models.settings import Settings
from tests.raw_files import DAILY, RawFiles, id_of, mrr, sample

BUILDS = range(1, 15)


@pytest.fixture(scope="module")
def lakes(tmp_path_factory):
    """A folder with `lake`, which has an alert, a failure and telemetry, and `earlier`, from before that alert."""
    folder = tmp_path_factory.mktemp("read-only")
    raw = RawFiles(folder / "raw")
    for build in BUILDS:
        raw.add(build, result=mrr((4e7 if build < 8 else 3e7) + build % 2), telemetry=[sample(1, node_name="a")])
        if build == 5:
            raw.ingest(folder / "lake")
            shutil.copytree(folder / "lake", folder / "earlier")
    raw.add(BUILDS[-1], "broken", passed=False, message="No link")
    raw.ingest(folder / "lake")
    return folder


def state_of(folder: Path):
    """A folder's time changes when a file is made in it, even one that is deleted again."""
    paths = [folder, *folder.rglob("*")]
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


@pytest.mark.parametrize("snapshot", ["current", "stale", "missing"])
def test_reading_leaves_the_lake_as_it_is(lakes, tmp_path, snapshot):
    folder = shutil.copytree(lakes / "lake", tmp_path / "lake")
    if snapshot != "current":
        # Without its record, the alert has no stored id, which an ingest would write.
        (folder / "records/alert_ids.jsonl").unlink()
        shutil.rmtree(folder / "snapshot")
    if snapshot == "stale":
        shutil.copytree(lakes / "earlier/snapshot", folder / "snapshot")
    before = state_of(folder)

    lake = Lake(folder)
    client = create_app(Settings(lake=str(folder))).test_client()
    for name, query in QUERIES.items():
        sides = {"ref": "build=1,2,3", "cmp": "build=8,9,10"} if name == "compare" else {}
        rows = lake.query(name, **sides)
        assert len(rows) > 0, name
        assert client.get(f"/api/v1/{name}", query_string=sides).json["count"] == len(rows)
        flags = [f"--{key}={value}" for key, value in sides.items()]
        done = CliRunner().invoke(app, [query.command, *flags, "--lake", lake.url, "-o", str(tmp_path / "out.csv")])
        assert done.exit_code == 0, done.exception

    assert lake.signoff(ref="build=1,2,3", cmp="build=8,9,10")["status"] == "held"
    addresses = {
        "/alerts/<id>": f"/alerts/{lake.alerts()['id'][0]}",
        "/build": f"/build?job={DAILY}&build=8",
        "/commits/<hash>": f"/commits/{lake.measurements()['commit'].iloc[0]}",
        "/test": f"/test?test_id={id_of()}",
        "/docs/<name>": "/docs/reference",
    }
    for address in (*(addresses.get(page.path, page.path) for page in PAGES), "/metrics", "/alerts.atom"):
        assert client.get(address).status_code == 200, address

    assert state_of(folder) == before
