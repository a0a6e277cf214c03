"""Alerts, the gate, comparisons and `why` name a function from the profiles in a lake. The programs are simulated."""

import csv
import io

import numpy as np
import pytest

from benchlake import Lake
from benchlake.etl.analysis.causes import functions
from benchlake.etl.analysis.causes.of_changes import cause_of, profiles_of
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.causes.functions.evidence import FUNCTIONS_KEPT
from tests.etl.analysis.histories import history_of
from tests.models.causes.programs import SERVER

BUILDS = 16
STEP = 10
SAMPLES = 3000
DEARER = SERVER | {"main;render;escape": 45}
OTHER = {"main;sort": 60, "main;merge": 40}


def folded(parts, seed=0):
    """A profile in which each program runs for the same time, under the frame that is its key, if that is a text."""
    random = np.random.default_rng(seed)
    lines = []
    for frame, program in parts.items():
        counts = random.multinomial(SAMPLES, np.array(list(program.values())) / sum(program.values()))
        start = f"run;{frame};" if isinstance(frame, str) else ""
        lines += [f"{start}{stack} {count}\n" for stack, count in zip(program, counts, strict=True)]
    return "".join(lines)


def history(folder, slowdowns, after, before=None, builds=BUILDS, is_profiled=lambda build: True, **more):
    """The tests of a build share one profile: `before`, and from STEP on `after`."""
    before = before or {frame: SERVER if program is DEARER else program for frame, program in after.items()}

    def fields(test, build):
        (folder / f"{build}.folded").write_text(folded(after if build >= STEP else before, build))
        profile = {"profile": f"{build}.folded"} if is_profiled(build) else {}
        return {"value": slowdowns[test["test"]] if build >= STEP else 1} | profile | more

    return history_of(folder, [{"test": name} for name in slowdowns], fields, builds)


def causes_by_test(snapshot):
    names = snapshot.series["test_id"].gather(snapshot.changes["series_index"])
    return {name: cause_of(snapshot, snapshot.changes[place]) for place, name in enumerate(names)}


@pytest.fixture(scope="module")
def slowed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slowed")
    many = {f"main;store;small{number}": 0.1 for number in range(40)}
    return folder, history(folder, {"serve": 1.35}, {0: DEARER | many}, {0: SERVER | many})


def test_an_alert_names_the_function_and_keeps_little(slowed):
    folder, snapshot = slowed
    assert snapshot.alerts["suspect"].to_list() == ["escape"]
    assert snapshot.alerts["cause"][0].startswith("escape went from 9% to 32% of the time")
    assert cause_of(snapshot, snapshot.changes).callers == ("render",)
    assert len(snapshot.evidence["functions"]) == FUNCTIONS_KEPT
    sides = profiles_of(LakeStore(str(folder / "lake")), snapshot, snapshot.changes)
    assert (len(sides.before), len(sides.after), sides.test_id) == (3, 3, "serve")
    assert sides.cost_ratio == pytest.approx(1.35, abs=0.02)


def test_the_command_and_python_give_the_alerts_functions(slowed, benchlake):
    folder, snapshot = slowed
    alert = snapshot.alerts["id"][0]
    done = benchlake("why", alert, "--lake", folder / "lake", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert (rows[0]["name"], rows[0]["is_suspect"], rows[0]["cause"]) == ("escape", "true", snapshot.alerts["cause"][0])
    assert Lake(folder / "lake").why(alert)["name"].tolist() == [row["name"] for row in rows]


def test_the_gate_names_the_function(tmp_path, benchlake):
    history(tmp_path, {"serve": 1.36}, {0: DEARER}, builds=STEP + 1)
    done = benchlake("check", "--lake", tmp_path / "lake")
    assert done.returncode == 3
    assert "### Functions that moved\n\nescape went from" in done.stdout


def test_a_rate_and_a_gain_are_explained(tmp_path):
    snapshot = history(tmp_path, {"serve": 1.36}, {0: SERVER}, {0: DEARER}, unit="ops/s")
    assert snapshot.alerts.select("direction", "suspect").rows() == [("progression", "escape")]


def test_memory_is_not_explained_by_a_profile_of_time(tmp_path):
    snapshot = history(tmp_path, {"serve": 1.36}, {0: DEARER}, unit="B", better="lower")
    assert snapshot.alerts.select("suspect", "cause").rows() == [(None, "")]


def test_the_nearest_runs_with_a_profile_are_found(tmp_path):
    snapshot = history(tmp_path, {"serve": 1.36}, {0: DEARER}, is_profiled=lambda build: build in (2, 15))
    assert snapshot.alerts["suspect"].to_list() == ["escape"]


def test_each_test_of_a_shared_profile_is_explained_by_its_own_frames(tmp_path):
    slowdowns = {"m.BenchmarkServe": 1.36, "m.BenchmarkSort": 1.3, "m.BenchmarkUnseen": 1.3}
    snapshot = history(tmp_path, slowdowns, {"m.BenchmarkServe": DEARER, "m.BenchmarkSort": OTHER})
    causes = causes_by_test(snapshot)
    assert {name: cause.suspect for name, cause in causes.items()} == dict.fromkeys(slowdowns) | {
        "m.BenchmarkServe": "escape"
    }
    assert "from 9% to 33%" in causes["m.BenchmarkServe"].text


def test_a_shared_profile_without_frames_is_compared_once_and_not_scaled(tmp_path, monkeypatch):
    ratios = []
    explain = functions.explain_and_scale
    monkeypatch.setattr(functions, "explain_and_scale", lambda *given: ratios.append(given[2]) or explain(*given))
    snapshot = history(tmp_path, {"serve": 2, "barely": 1.05, "faster": 0.7}, {0: DEARER})
    causes = causes_by_test(snapshot)
    assert ratios == [None]
    assert {name: cause.suspect for name, cause in causes.items()} == {
        "serve": "escape",
        "barely": None,
        "faster": None,
    }
    assert causes["serve"].text.endswith("The profiles hold 3 tests together.")


def test_a_tests_time_and_its_allocations_stay_in_one_alert(tmp_path):
    def fields(test, build):
        (tmp_path / f"{build}.folded").write_text(folded({0: DEARER if build >= STEP else SERVER}, build))
        return {"value": test["value"] * (1.36 if build >= STEP else 1), "profile": f"{build}.folded"}

    time = {"test": "serve", "metric": "time", "value": 1}
    memory = {
        "test": "serve",
        "metric": "allocations",
        "unit": "allocs",
        "better": "lower",
        "value": 100,
        "exact": True,
    }
    assert history_of(tmp_path, [time, memory], fields, BUILDS).alerts.select("series", "suspect").rows() == [
        (2, "escape")
    ]
