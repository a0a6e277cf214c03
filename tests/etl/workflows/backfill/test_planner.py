"""The planner, on simulated histories."""

from collections import Counter

import numpy as np
import pytest

from benchlake.etl.workflows.backfill.known import Known, Series
from benchlake.etl.workflows.backfill.planner import CompareNeighbours, MeasureCommit, tasks
from benchlake.etl.workflows.backfill.survey import FEWEST_RUNS, survey
from tests.etl.workflows.backfill.simulation import NAME, Simulation, costs_with


def surveyed(known, samples, broken=()):
    order = []
    while (position := next(survey(known, samples), None)) is not None:
        order.append(position)
        if position in broken:
            known.skipped.add(position)
        else:
            known.runs[position] += 1
    return order


@pytest.mark.parametrize("seed", range(20))
def test_the_survey_covers_any_range_evenly_and_from_coarse_to_fine(seed):
    commits, samples = np.random.default_rng(seed).integers([12, 12], [400, 60]).tolist()
    order = surveyed(Known(commits), samples)

    assert len(order) == len(set(order)) == min(commits, samples)
    assert order[:2] == [commits - 1, 0]
    assert np.diff(sorted(order)).max() <= 1.25 * commits / (len(order) - 1) + 1
    assert np.diff(sorted(order[:5])).max() <= commits / 3 + 1


def test_a_longer_range_gets_runs_only_where_it_is_new():
    known = Known(300)
    surveyed(known, 24)
    known.commits = 400

    assert min(surveyed(known, 24)) >= 300


def test_a_short_range_is_measured_until_the_noise_shows():
    order = surveyed(Known(3), 24)

    assert sorted(order) == sorted([0, 1, 2] * (FEWEST_RUNS // 3))


def test_the_survey_gives_up_on_commits_that_do_not_build_after_a_few_tries():
    known = Known(1000)
    surveyed(known, 20, broken=range(500))

    assert len(known.skipped) < 35
    assert len(known.runs) >= 10


@pytest.mark.parametrize("seed", range(2))
def test_each_change_ends_between_neighbours_with_three_runs_on_each_side(seed):
    done = Simulation(costs_with(500, {130: 1.3, 371: 0.85}), seed).fill()

    assert done.known.alerts == done.confirmed() == {(129, 130), (370, 371)}
    assert min(done.known.runs[position] for position in (129, 130, 370, 371)) >= 3
    assert len(done.known.runs) < 50


@pytest.mark.parametrize("first_bad", [1, 199])
def test_finds_a_change_beside_either_end(first_bad):
    done = Simulation(costs_with(200, {first_bad: 1.3})).fill()

    assert done.known.alerts == {(first_bad - 1, first_bad)}


def test_finds_a_regression_that_only_one_of_the_first_samples_saw():
    done = Simulation(costs_with(231, {97: 1.4, 104: 1 / 1.4})).fill()

    assert done.known.alerts == {(96, 97), (103, 104)}


def test_tells_two_changes_between_the_same_samples_apart():
    done = Simulation(costs_with(461, {203: 1.3, 214: 1.3})).fill()

    assert done.known.alerts == {(202, 203), (213, 214)}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("steps", [{}, {77: 1.2}])
def test_a_machine_that_slows_down_makes_no_step(seed, steps):
    def slowdown(executions):  # a wave, and a jump that comes with the last third of the survey
        return 1 + 0.1 * np.sin(executions / 40) + 0.3 * (executions > 100)

    done = Simulation(costs_with(200, steps), seed, slowdown=slowdown).fill()

    assert done.known.alerts == {(position - 1, position) for position in steps}


def test_a_step_among_commits_that_do_not_build_is_narrowed_to_them_without_trying_all():
    done = Simulation(costs_with(400, {200: 1.3}), broken=frozenset(range(150, 260))).fill()

    assert done.confirmed() == {(149, 260)}
    assert len(done.known.skipped) < 40


def test_a_gradual_change_is_not_blamed_on_a_commit():
    done = Simulation(np.linspace(1, 1.3, 300)).fill()

    assert done.confirmed() == set()
    assert len(done.done) < 100


def test_neighbours_are_compared_again_while_they_lack_profiles():
    done = Simulation(costs_with(100, {40: 1.3})).fill()
    done.known.comparisons[39, 40].profiled_rounds = 0

    assert set(tasks(done.known, done.samples)) == {CompareNeighbours(39, 40)}


def test_a_step_within_the_runs_of_a_lone_commit_is_left_alone():
    series = Series(NAME, np.full(6, 9), np.array([1.0, 1, 1, 2, 2, 2]), [0, 3], [], 0.005)

    assert list(tasks(Known(10, Counter({9: 6}), series=[series]), 2)) == [MeasureCommit(0)]


@pytest.mark.parametrize("seed", range(8))
def test_comes_to_an_end_on_any_history_and_confirms_only_what_is_there(seed):
    chance = np.random.default_rng(seed)
    commits = int(chance.choice([2, 3, 8, 40]))
    steps = {int(chance.integers(1, commits)): chance.choice([0.5, 0.9, 1.1, 3]) for _ in range(chance.integers(3))}
    broken = frozenset(np.flatnonzero(chance.random(commits - 1) < chance.choice([0, 0.3])).tolist())
    costs = costs_with(commits, steps)

    done = Simulation(costs, seed, broken=broken, samples=int(chance.integers(2, 20))).fill()

    assert all(costs[before] != costs[after] for before, after in done.confirmed())
    assert not broken.intersection(done.known.runs)


def test_a_quiet_history_costs_only_the_survey():
    done = Simulation(np.ones(500), spikes=0).fill()

    assert len(done.done) == done.samples
    assert all(isinstance(task, MeasureCommit) for task in done.done)
