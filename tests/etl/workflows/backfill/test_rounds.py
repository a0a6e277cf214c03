"""Taking the machine's drift out of a run."""

import random

import pytest

from benchlake.etl.workflows.backfill.rounds import PairedExecution, levels_of, measure_round, run_of
from benchlake.models.records import Measurement
from tests.etl.workflows.backfill.simulation import result_with


def result(test_id, seconds, memory=100):
    measurements = [
        Measurement("time", seconds, "s", "lower"),
        Measurement("throughput", 1 / seconds, "ops/s", "higher"),
        Measurement("peak_memory", memory, "B", "lower"),
    ]
    return result_with(test_id, *measurements)


def failed(test_id):
    return result_with(test_id)


def values(run):
    return {each.test_id: [measurement.value for measurement in each.measurements] for each in run.results}


def test_times_and_rates_are_corrected_and_memory_is_not():
    levels = levels_of([[result("parse", 1)]])
    run = run_of(
        [PairedExecution([result("parse", 6), result("removed", 8)], [result("parse", 2, memory=150)])], levels
    )

    assert values(run) == {"parse": pytest.approx([3, 1 / 3, 100]), "removed": pytest.approx([4, 1 / 4, 100])}
    assert run.measured["parse", "time"] == [6]


def test_a_test_fails_only_if_it_never_passed():
    reference = [result("flaky", 1)]
    turns = [[failed("flaky"), failed("broken")], [result("flaky", 2), failed("broken")], [failed("flaky")]]
    run = run_of([PairedExecution(results, reference) for results in turns], levels_of([reference]))

    assert {each.test_id: each.passed for each in run.results} == {"flaky": True, "broken": False}
    assert values(run) == {"flaky": [2, 0.5, 100], "broken": []}


@pytest.mark.parametrize("seed", range(4))
def test_neighbours_run_back_to_back_and_each_goes_first_as_often(seed):
    order = []
    measure_round(["a", "b"], "r", 4, lambda commit: order.append(commit) or [], random.Random(seed))
    turns = ["".join(order[start : start + 3]) for start in range(0, 12, 3)]

    assert sorted(turn.strip("r") for turn in turns) == ["ab", "ab", "ba", "ba"]
