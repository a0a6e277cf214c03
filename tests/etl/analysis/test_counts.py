"""Allocations and other exact counts raise alerts by default, in simulated histories."""

import random

import pytest

from tests.etl.analysis.histories import history_of

TIME = {"test": "Scan", "metric": "time"}


def count(metric, unit="allocs"):
    return {"test": "Scan", "metric": metric, "unit": unit, "better": "lower", "exact": True}


@pytest.mark.parametrize(("builds", "step", "before", "after"), [(7, 6, 2, 13), (6, 3, 0, 1), (60, 59, 0, 1)])
def test_more_allocations_are_an_alert(tmp_path, builds, step, before, after):
    def fields(test, build):
        return {"value": 1 if test is TIME else after if build >= step else before}

    snapshot = history_of(tmp_path, [TIME, count("allocs_per_op")], fields, builds)
    title = f"Scan: allocations ({before} → {after} allocs)"
    assert snapshot.alerts.select("direction", "title").rows() == [("regression", title)]


def test_the_time_and_the_counts_of_one_commit_are_one_alert_of_the_times_size(tmp_path):
    levels = {"time": (1, 1.1), "allocs_per_op": (2, 13), "bytes_per_op": (64, 900)}
    tests = [TIME, count("allocs_per_op"), count("bytes_per_op", "B")]
    snapshot = history_of(tmp_path, tests, lambda test, build: {"value": levels[test["metric"]][build >= 14]})
    (alert,) = snapshot.alerts.to_dicts()
    assert (alert["title"], alert["series"]) == ("Scan: time, while allocations rose (2 → 13 allocs)", 3)
    assert alert["change_percent"] == pytest.approx(10, abs=1)


def test_a_fraction_of_a_byte_is_no_alert(tmp_path):
    snapshot = history_of(tmp_path, [count("bytes_per_op", "B")], lambda _, at: {"value": 0.004 if at >= 14 else 0.001})
    assert (len(snapshot.changes), len(snapshot.alerts)) == (1, 0)


def test_only_counters_that_repeat_or_count_instructions_are_watched(tmp_path):
    noise = random.Random(0)
    values = {
        "time": lambda _: 1,
        "counter:queries": lambda build: 4 + (build >= 14),
        "counter:instructions": lambda _: noise.gauss(1e6, 500),
        "counter:gc.count": lambda _: noise.randint(30, 33),
        "peak_memory": lambda _: 4096,
    }
    tests = [count(metric, "") for metric in values]
    snapshot = history_of(tmp_path, tests, lambda test, build: {"value": values[test["metric"]](build)})
    assert set(snapshot.series.filter("watched")["metric"]) == {"time", "counter:queries", "counter:instructions"}
    assert snapshot.alerts["title"].to_list() == ["Scan: queries (4 → 5)"]
