"""The Python API."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchlake import BenchlakeError, Lake, UsageError
from benchlake.etl.queries.table import QUERIES

PARSE = {"test": "parse", "unit": "s", "better": "lower", "job": "nightly"}


@pytest.fixture(scope="module")
def lake(demo_lake):
    return Lake(demo_lake)


def test_the_manuals_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    printed = capsys.readouterr().out
    assert printed
    assert f"# {printed}" in manual


@pytest.mark.parametrize("name", QUERIES)
def test_tables_equal_the_commands(lake, demo_lake, name, benchlake):
    newest = lake.measurements(metric="mrr").iloc[-1]
    filters = {key: newest[key] for key in {"measurements": ["build"], "telemetry": ["build", "test_id"]}.get(name, [])}
    where = [f"--where={key}={value}" for key, value in filters.items()]
    done = benchlake(QUERIES[name].command, "--lake", demo_lake, "--format=json", *where)
    printed = json.loads(done.stdout)
    table = getattr(lake, name)(**filters) if hasattr(lake, name) else lake.query(name, **filters)
    assert printed
    assert list(table) == list(printed[0])
    assert [{key: as_json(cell) for key, cell in row.items()} for row in table.to_dict("records")] == printed


def as_json(cell):
    if pd.isna(cell):
        return None
    return f"{cell:%Y-%m-%dT%H:%M:%S.%fZ}" if isinstance(cell, datetime) else cell


def test_filters_take_pythons_values(lake):
    recent = lake.measurements(metric=["NDR", "pdr"], since=timedelta(days=9), branch=None)
    assert set(recent["metric"].dropna()) == {"ndr", "pdr"}
    assert recent["start_time"].min() > datetime.now(UTC) - timedelta(days=10)
    moment = recent["start_time"].max()
    assert set(lake.measurements(since=moment, until=moment.tz_localize(None))["start_time"]) == {moment}
    with pytest.warns(UserWarning, match="nowhere") as caught:
        assert lake.measurements(testbed="nowhere").empty
    assert caught[0].filename == __file__
    with pytest.raises(UsageError, match="no values"):
        lake.measurements(build=[])


def test_a_reader_follows_what_another_adds_on_s3(bucket):
    writer, reader = (Lake(f"s3://{bucket}/lake") for _ in range(2))
    for build in (1, 2):
        assert writer.add({"value": np.float32(build)}, build=build, **PARSE) == 1
        assert reader.measurements()["value"].tolist() == [1, 2][:build]


def test_adds_a_dataframe_with_gaps(tmp_path):
    frame = pd.DataFrame(
        {
            "build": [7, 8],
            "time": pd.to_datetime(["2026-01-01", "2026-01-02"]),
            "samples": [np.array([1.0, 3.0]), None],
            "value": [np.nan, np.nan],
            "passed": [True, False],
        }
    )
    lake = Lake(tmp_path)
    assert [lake.add(frame, **PARSE) for _ in range(2)] == [2, 0]
    stored = lake.measurements()
    assert stored[["build", "passed", "value"]].fillna(0).to_numpy().tolist() == [["7", True, 2], ["8", False, 0]]
    assert stored["start_time"][0] == datetime(2026, 1, 1, tzinfo=UTC)


def test_one_wrong_row_stores_nothing(tmp_path):
    lake = Lake(tmp_path / "lake")
    with pytest.raises(BenchlakeError, match=r"results\[1\]"):
        lake.add([{"build": 1, "value": 1}, {"build": 2, "value": "fast"}], **PARSE)
    with pytest.raises(BenchlakeError, match="not a lake"):
        lake.measurements()


def test_a_query_needs_no_dashboard(tmp_path):
    Lake(tmp_path / "lake").add({"value": 1}, build=1, **PARSE)
    code = f"import sys, benchlake; rows = benchlake.Lake({str(tmp_path / 'lake')!r}).measurements()\n"
    code += "print(len(rows), {'flask', 'dash', 'benchlake.dash_app'} & set(sys.modules))"
    assert _run_script(tmp_path, code).stdout == "1 set()\n"


def _run_script(folder, code):
    (folder / "script.py").write_text(code)
    return subprocess.run([sys.executable, folder / "script.py"], capture_output=True, text=True, check=False)


def test_imports_beside_a_users_modules_of_the_same_names_as_ours(tmp_path):
    for name in ("models", "etl", "dash_app"):
        (tmp_path / f"{name}.py").write_text("OWNER = 'user'")
    code = "from benchlake import Lake; import dash_app, etl, models; print(dash_app.OWNER, etl.OWNER, models.OWNER)"
    assert _run_script(tmp_path, code).stdout == "user user user\n"


def test_importing_the_package_imports_nothing_heavy(tmp_path):
    done = _run_script(tmp_path, "import sys, benchlake; print({'pandas', 'polars', 'numpy'} & set(sys.modules))")
    assert done.stdout == "set()\n"
