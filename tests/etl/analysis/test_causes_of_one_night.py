"""One cause is one alert and two are two, in simulated histories of a project without telemetry."""

import random
from itertools import product

import polars as pl
import pytest

from benchlake.etl.analysis.alerts.summary import OTHER_CPU
from tests.etl.analysis.histories import STEP, history_of

SUITES = [{"test": f"tests/test_{module}.py::test_{case}"} for module, case in product(("db", "io", "ui"), "abcd")]
EIGHT = [{"test": f"t{number}"} for number in range(8)]
MIXED = dict(zip((test["test"] for test in EIGHT), (1.05, 1.1, 1.6, 0.9, 0.8, 0.7, 0.95, 0.5), strict=True))


def titles(snapshot):
    assert not snapshot.changes.drop_nulls("alert").select("alert", "series_index").is_duplicated().any()
    return sorted(snapshot.alerts["title"])


def stepping(factor_of, **more):
    """Each test takes `factor_of(test)` times as long from STEP on. `more` gives other keys by the build."""

    def fields(test, build):
        return {"value": factor_of(test) if build >= STEP else 1} | {key: of(build) for key, of in more.items()}

    return fields


def switching(key, old, new):
    return lambda build: {key: new if build >= STEP else old}


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ((1.1, 1.4, 1), ["all of tests/test_db.py", "all of tests/test_io.py"]),
        ((1.1, 1.11, 1), ["all of tests/test_db.py and tests/test_io.py"]),
        ((1.1, 1.3, 1.8), ["all of bench (tests/test_db.py, tests/test_io.py and tests/test_ui.py)"]),
    ],
)
def test_two_suites_are_two_alerts_if_their_sizes_differ_clearly(tmp_path, factors, expected):
    snapshot = history_of(tmp_path, SUITES, stepping(lambda test: factors[SUITES.index(test) // 4]))
    assert titles(snapshot) == expected


def test_a_test_that_moved_far_more_than_the_rest_is_not_hidden_by_their_median(tmp_path):
    snapshot = history_of(tmp_path, EIGHT, stepping(lambda test: 30 if test["test"] == "t3" else 1.05))
    sizes = snapshot.alerts.sort("series").select("series", "change_percent").rows()
    assert sizes == [(1, pytest.approx(2900, rel=0.01)), (7, pytest.approx(5, abs=0.5))]


def test_a_sharp_step_sets_the_range_and_not_a_faint_one_beside_it(tmp_path):
    def fields(test, build):
        if test["test"] == "sharp":
            return {"value": 1.2 if build >= 34 else 1}
        level = 1.06 if build >= 34 else 1.032 if build >= 30 else 1
        return {"value": level + (build * 7 % 5 - 2) / 100 * (not 30 <= build < 34), "exact": True}

    snapshot = history_of(tmp_path, [{"test": "faint"}, {"test": "sharp"}], fields, builds=60)
    assert snapshot.changes["point_index"].to_list()[0] < 34
    assert snapshot.alerts.select("series", "last_good", "first_bad").rows() == [(2, "33", "34")]


def test_a_parameter_with_many_long_values_gives_way_to_the_functions_name(tmp_path):
    def cases(name, folder):
        paths = [f"/data/{folder}/grid-{number}.nc" for number in range(6)]
        return [{"test": f"{name}[file={path}]", "params": {"file": path}} for path in paths]

    tests = cases("bounds", "fine") + cases("bounds", "coarse")
    (title,) = titles(history_of(tmp_path, tests, stepping(lambda test: 1.3 if "fine" in test["test"] else 1)))
    assert "bounds" in title and "values of" not in title


@pytest.mark.parametrize(("jobs", "expected"), [("ab", ["all of a", "all of b"]), ("abc", ["all of a, b and c"])])
def test_many_jobs_that_move_at_one_commit_are_one_alert(tmp_path, jobs, expected):
    tests = [test | {"job": job} for job, test in product(jobs, EIGHT)]
    snapshot = history_of(tmp_path, tests, stepping(lambda _: 1.2, commit=lambda build: f"{build:040x}"))
    assert titles(snapshot) == expected


def test_a_new_interpreter_is_one_alert_though_tests_moved_both_ways(tmp_path):
    def environment(build):
        return switching("python", "3.11", "3.12")(build) | switching("image", "1", "2")(build)

    snapshot = history_of(tmp_path, EIGHT, stepping(lambda test: MIXED[test["test"]], environment=environment))
    assert titles(snapshot) == ["Python 3.11 → 3.12: all of bench (3 worse, 5 better)"]
    assert snapshot.alerts.select("direction", "tests").row(0) == ("regression", 8)
    assert snapshot.alerts["change_percent"].item() == pytest.approx(10, abs=1)


def test_suites_of_two_sizes_on_a_new_cpu_are_one_alert(tmp_path):
    cpus = switching("cpu", "Intel(R) Xeon(R) Gold 6338 CPU @ 2.00GHz", "AMD EPYC 7763 64-Core Processor")
    fields = stepping(lambda test: 0.9 if "_db" in test["test"] else 0.6, environment=cpus)
    snapshot = history_of(tmp_path, SUITES, fields)
    (title,) = titles(snapshot)
    assert title.startswith("CPU model Intel Xeon Gold 6338 → AMD EPYC 7763: all of bench")
    assert snapshot.alerts.select("direction", "cause").row(0) == ("progression", OTHER_CPU)


def test_a_change_that_left_most_tests_alone_is_only_a_hint(tmp_path):
    factors = {"t0": 1.2, "t1": 0.8}
    fields = stepping(lambda test: factors.get(test["test"], 1), environment=switching("kernel", "6.1", "6.8"))
    snapshot = history_of(tmp_path, EIGHT, fields)
    assert titles(snapshot) == ["t0", "t1"]
    assert snapshot.alerts["hints"].to_list() == [["The kernel changed from 6.1 to 6.8."]] * 2


@pytest.mark.parametrize(
    "more",
    [
        {"hosts": lambda build: [f"runner-{build}"]},
        {"environment": lambda build: {"image": str((build - STEP) // 4)}},
        {"environment": lambda build: {"cpu": f"Xeon at {2000 + build} MHz"}},
    ],
)
def test_what_keeps_changing_is_not_blamed(tmp_path, more):
    assert titles(history_of(tmp_path, EIGHT, stepping(lambda _: 1.2, **more))) == ["all of bench"]


def test_two_steps_of_one_series_are_two_alerts(tmp_path):
    def fields(test, build):
        return {"value": 1.1 ** ((build >= STEP) + (build >= STEP + 5 and test["test"] == "t0"))}

    assert titles(history_of(tmp_path, EIGHT, fields, builds=30)) == ["all of bench", "t0"]


def test_a_drift_leaves_a_sharp_step_among_its_tests_alone(tmp_path):
    def fields(test, build):
        return {"value": 1 + 0.2 * (build >= 30 if test["test"] == "t0" else min(1, max(0, build - 10) / 40))}

    snapshot = history_of(tmp_path, EIGHT, fields, builds=60)
    assert snapshot.alerts.sort("tests").select("drift", "tests").rows() == [(False, 1), (True, 7)]


@pytest.mark.parametrize("seed", range(3))
def test_no_title_is_only_a_count_whichever_tests_move(tmp_path, seed):
    chance = random.Random(seed)
    tests = [{"test": f"decode_a_very_long_stream_{chance.getrandbits(40):x}"} for _ in range(20)]
    steps = {test["test"]: chance.choices(range(8, 40, 8), k=2) for test in tests}

    def fields(test, build):
        return {"value": 1.3 ** sum(build >= step for step in steps[test["test"]])}

    snapshot = history_of(tmp_path, tests, fields, builds=40)
    assert len(titles(snapshot)) == 4
    assert snapshot.alerts.select(pl.col("title").str.contains("decode_|bench").all()).item()
