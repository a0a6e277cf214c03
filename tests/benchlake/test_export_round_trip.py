"""An export loads into an empty lake as the same measurements, and benchlake's other tables are no results."""

import json
import math
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchlake import BenchlakeError, Lake
from benchlake.arguments import as_document
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.formats import read_records
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.measurements import export
from benchlake.etl.queries.output import csv_chunks, json_chunks
from benchlake.models.errors import UnknownFormatError
from benchlake.models.selection import Selection
from tests.etl.formats.tool_files import ORIGIN
from tests.raw_files import ingest

PIECES = ["=", "+", "-", "@", "'", '"', ",", ";", " ", "\t", "\r\n", "\N{NO-BREAK SPACE}", "é", "NaN", "1.0", "a"]


def exported(lake):
    return export(load_snapshot(LakeStore(str(lake))), Selection())


def reloaded(lake, way, folder):
    """The export of a new lake that was given this one's."""
    if way == "python":
        Lake(folder / "new").add(Lake(lake).measurements())
    else:
        write = csv_chunks if way == "csv" else json_chunks
        (folder / "export").write_bytes(b"".join(write(exported(lake))))
        assert ingest(folder / "new", str(folder / "export")).damaged == 0
    return exported(folder / "new")


@pytest.fixture(scope="module")
def odd_lake(tmp_path_factory):
    rng = random.Random(1)

    def text():
        return "".join(rng.choices(PIECES, k=3))

    rows = [
        {"test": f"{text()}{n}", "build": f"{n % 2}.0", "time": 1.7e9 + n + 0.000001 * n, "commit_time": "2023-01-02"}
        | {"metric": text(), "value": rng.uniform(-1, 1) * 10.0 ** rng.randint(-20, 20), "unit": text()}
        | {"better": "higher", "passed": n % 7 > 0, "message": text(), "version": text(), "hosts": ["=a b", "c"]}
        for n in range(60)
    ]
    rows += [{"test": "measures nothing", "build": "1.0", "time": 1.7e9}]
    rows += [{"test": "long", "build": "1.0", "time": 1.7e9, "passed": False, "message": "x" * 200_000}]
    folder = tmp_path_factory.mktemp("odd")
    Lake(folder).add(rows, job="-nightly", release="1.10")
    return folder


@pytest.fixture(scope="module")
def released_lake(tmp_path_factory):
    return shutil.copytree(
        Path(__file__).parents[1] / "fixtures/lake-format-1", tmp_path_factory.mktemp("old") / "lake"
    )


@pytest.fixture(scope="module")
def per_patch_lake(tmp_path_factory, demo_raw):
    folder = tmp_path_factory.mktemp("patch")
    ingest(folder, str(next(demo_raw.glob("*/*/csit_parent")).parent))
    assert set(exported(folder)["side"]) == {"parent", "current"}
    return folder


@pytest.mark.parametrize("way", ["csv", "json", "python"])
@pytest.mark.parametrize("name", ["odd_lake", "released_lake", "per_patch_lake"])
def test_an_export_loads_as_the_same_rows(request, tmp_path, name, way):
    lake = request.getfixturevalue(name)
    rows = exported(lake).rows()
    assert rows
    assert reloaded(lake, way, tmp_path).rows() == rows


def test_an_export_without_commit_times_loads(released_lake, tmp_path):
    (tmp_path / "old.csv").write_bytes(
        b"".join(csv_chunks(exported(released_lake).drop("commit_time", "pull_request")))
    )
    ingest(tmp_path / "new", str(tmp_path / "old.csv"))
    assert exported(tmp_path / "new").rows() == exported(released_lake).rows()


@pytest.mark.parametrize("name", ["telemetry", "changes", "alerts", "failures", "compare"])
def test_other_tables_are_not_results(demo_lake, name):
    lake = Lake(demo_lake)
    table = getattr(lake, name)(**{"since": "2d"} if name == "telemetry" else {}).head(50)
    assert len(table)
    for text in (table.to_csv(index=False), table.to_json(orient="records", date_format="iso")):
        with pytest.raises(UnknownFormatError):
            read_records(text.encode(), ORIGIN)


def test_added_rows_have_no_time_unless_one_is_given():
    (row,) = json.loads(as_document({"test": "a", "value": 1}, {"build": 1}))["results"]
    assert row == {"test": "a", "value": 1, "build": 1}


def test_a_frames_gaps_are_not_values():
    frame = pd.DataFrame(
        {
            "name": list("abcd"),
            "size": [8, None, 8, 8],
            "date": ["2026-03-26", None, None, None],
            "value": [1, np.nan, math.inf, np.nan],
            "samples": [None, [1, 3], None, None],
        }
    )
    results = read_records(as_document(frame, {"units": "s", "time": "2026-03-01"}), ORIGIN)
    assert [(each.test_id, each.start_time.day, bool(each.measurements), each.damage) for each in results] == [
        ("a[size=8]", 26, True, []),
        ("b", 1, True, []),
        ("c[size=8]", 1, False, ["time has no finite value"]),
        ("d[size=8]", 1, False, ["time has no finite value"]),
    ]


def test_added_rows_that_differ_are_refused(tmp_path):
    with pytest.raises(BenchlakeError, match="differ in `commit`"):
        Lake(tmp_path).add([{"sha": "abc", "value": 1}, {"sha": "def", "value": 2}], test="a", unit="s", build=1)
