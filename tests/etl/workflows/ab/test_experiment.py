"""The decisions of `ab`, on simulated measurements."""

import itertools
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlake.etl.workflows.ab.experiment import Budget, run_experiment
from benchlake.etl.workflows.ab.pairs_so_far import BenchmarkRun
from benchlake.etl.workflows.ab.sequential import fewest_pairs, lie_above, lower_bound
from benchlake.etl.workflows.ab.stopwatch import UNQUEUED_TIME
from benchlake.etl.workflows.ab.verdicts import SeriesEvidence
from benchlake.etl.workflows.ab.watching import Choice, Watch
from benchlake.etl.workflows.measuring.benchmarks import FollowedMetric
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.errors import UsageError
from benchlake.models.records import Dimensions, Measurement, Result
from benchlake.models.settings import AlertRule, Settings


def result(test, passed=True, unit="s", better="lower", parameters=None, **values):
    measurements = [Measurement(metric, value, unit, better) for metric, value in values.items()]
    found = Result(test, datetime.now(UTC), passed, Dimensions(test), measurements=measurements)
    found.message = "" if passed else "it broke"
    found.parameters = parameters or {}
    return found


def experiment(results_of, pairs=300, rules=(), test=None, metric=None, subset=False):
    """`results_of` is given 0 for the base and 1 for the head. A run takes a simulated second."""
    seconds = itertools.count()
    choice = Choice(Settings(least_alert_percent=1, alerts=rules), test, metric)

    def run(side, _):
        return BenchmarkRun(results_of(int(side == "head")))

    return run_experiment(run, choice, Budget(1e9, pairs), subset=subset, clock=lambda: 2 * next(seconds))


def verdicts(findings):
    return {each.series[:2]: each.verdict for each in findings.series}


def spiky(rng, noise=0.02):
    """A factor of noise, by which one run in ten is disturbed."""
    return rng.lognormal(0, noise) * (rng.uniform(1.2, 3) if rng.random() < 0.1 else 1)


@pytest.mark.parametrize("noise", [lambda rng: rng.normal(0, 0.02, 300), lambda rng: 0.01 * rng.standard_cauchy(300)])
def test_looking_after_every_pair_keeps_to_the_risk(noise):
    rng = np.random.default_rng(1)
    assert sum(lie_above(noise(rng), 0, risk=0.05) for _ in range(200)) <= 10
    assert sum(lie_above(noise(rng) + 0.01, 0, risk=0.05) for _ in range(20)) == 20


@settings(max_examples=20, derandomize=True)
@given(st.lists(st.floats(-0.5, 0.5), min_size=10, max_size=40), st.floats(0, 0.5))
def test_a_bound_lies_below_the_largest_gap_and_moves_with_the_gaps(gaps, shift):
    bound = lower_bound(np.array(gaps), 0.05)
    assert bound <= max(gaps)
    assert lower_bound(np.array(gaps) + shift, 0.05) == pytest.approx(bound + shift, abs=1e-5)


@pytest.mark.parametrize("risk", [0.05, 0.01, 1e-5])
def test_the_fewest_pairs_prove_a_large_change(risk):
    assert lie_above(np.ones(fewest_pairs(risk)), 0, risk)
    assert not lie_above(np.ones(fewest_pairs(risk) - 2), 0, risk)


@pytest.mark.parametrize(
    ("factor", "better", "verdict"),
    [(1, "lower", UNCLEAR), (1.04, "lower", WORSE), (0.96, "higher", WORSE), (0.7, "lower", BETTER)],
)
def test_a_change_is_told_from_spikes(factor, better, verdict):
    for rng in map(np.random.default_rng, range(5)):
        found = experiment(lambda head, rng=rng: [result("a", better=better, own=factor**head * spiky(rng))])
        (series,) = found.series
        assert series.verdict == verdict
        assert series.bounds.low < 100 * (factor - 1) < series.bounds.high


def test_one_slower_test_among_many_is_the_only_one_blamed():
    rng = np.random.default_rng(0)
    found = experiment(lambda head: [result(f"t{n}", time=spiky(rng) * (1 + 0.1 * head * (n == 7))) for n in range(30)])
    assert [test for (test, _), verdict in verdicts(found).items() if verdict == WORSE] == ["t7"]


def test_noise_that_outlasts_the_budget_gives_no_pass():
    rng = np.random.default_rng(0)
    (series,) = experiment(lambda _: [result("a", time=rng.lognormal(0, 0.3))], pairs=30).series
    assert (series.verdict, len(series.values)) == (TOO_FEW, 30)
    assert series.worst_percent > 5


def test_no_pair_is_begun_that_would_end_after_the_budget():
    clock = itertools.count(step=10)
    run = BenchmarkRun([result("a", time=1)])
    assert run_experiment(lambda *_: run, Choice(Settings()), Budget(45), clock=lambda: next(clock)).pairs.count == 4


def test_going_second_is_no_change():
    turns = itertools.cycle([1, 1.1])
    assert not experiment(lambda _: [result("a", time=next(turns))], pairs=60).fails


def test_a_coarse_clock_hides_no_slowdown():
    rng = np.random.default_rng(0)
    assert experiment(lambda head: [result("a", time=round(1.04**head * rng.lognormal(0, 0.03), 1))]).fails


def test_only_undecided_tests_are_asked_for_again():
    rng = np.random.default_rng(0)
    noises = {"quiet": 0.001, "noisy": 0.1}

    def run(_, tests):
        return BenchmarkRun([result(test, time=rng.lognormal(0, noises[test])) for test in tests or noises])

    found = run_experiment(run, Choice(Settings()), Budget(1e9, 60))
    assert (found.pairs.asked, found.outcomes) == ({"quiet": 30, "noisy": 60}, [])


def test_the_settings_mute_and_watch_and_set_the_least_change():
    def results_of(head):
        sized = [result(f"pack/{size}", parameters={"size": size}, time=1.05**head) for size in ("8", "64")]
        return [*sized, result("muted", time=1 + head), result("other", time=1, peak_memory=1 + head)]

    rules = (
        AlertRule({"param.size": 8}, least_percent=10),
        AlertRule({"test": "mut*"}, watch=False),
        AlertRule({"metric": "peak_memory"}, watch=True),
    )
    assert ("other", "peak_memory") not in verdicts(experiment(results_of))
    assert verdicts(experiment(results_of, rules=rules)) == {
        ("pack/8", "time"): UNCLEAR,
        ("pack/64", "time"): WORSE,
        ("other", "time"): UNCLEAR,
        ("other", "peak_memory"): WORSE,
    }
    assert verdicts(experiment(results_of, test="OTH", metric="peak_memory")) == {("other", "peak_memory"): WORSE}
    for wrong in ({"test": "none"}, {"metric": "none"}):
        with pytest.raises(UsageError, match="'none'"):
            experiment(results_of, **wrong)


@pytest.mark.parametrize(("before", "after", "verdict"), [(0, 1, WORSE), (100, 102, WORSE), (0.001, 0.003, UNCLEAR)])
def test_allocations_need_three_pairs(before, after, verdict):
    series = FollowedMetric("a", "allocs_per_op", "count", "lower")
    evidence = SeriesEvidence(series, [(before, after)] * 3, Watch(1, is_count=True), among=1)
    assert (evidence.verdict, evidence.is_settled) == (verdict, True)


def test_a_stray_byte_now_and_then_is_no_change():
    rng = np.random.default_rng(0)
    found = experiment(lambda head: [result("a", unit="B", bytes_per_op=float(rng.random() < 0.1 + 0.1 * head))])
    assert (verdicts(found), found.pairs.count < 40) == ({("a", "bytes_per_op"): UNCLEAR}, True)


@pytest.mark.parametrize(
    ("base", "head", "outcome", "blamed"),
    [
        (result("b", time=1), None, "vanished", True),
        (result("b", time=1), result("b", passed=False), "newly fails", True),
        (None, result("b", passed=False), "newly fails", True),
        (result("b", time=1), result("b", other=1), "value lost", True),
        (result("b", time=1), result("b", time=0), "value lost", True),
        (result("b", time=1), result("b", unit="B", time=1), "unit changed", True),
        (result("b", time=1), result("b", better="higher", time=1), "direction changed", True),
        (None, result("b", time=1), "new", False),
        (result("b", passed=False), result("b", time=1), "fixed", False),
        (result("b", passed=False), result("b", passed=False), "already failing", False),
        (result("b", passed=False), None, "gone, and was failing", False),
    ],
)
def test_what_became_of_a_test(base, head, outcome, blamed):
    found = experiment(lambda side: [result("a", time=1), *filter(None, [(base, head)[side]])])
    assert [(each.test_id, each.outcome, each.blamed) for each in found.outcomes] == [("b", outcome, blamed)]


@pytest.mark.parametrize(("failures", "outcome"), [({0}, "flaky"), (set(range(1, 99)), "newly fails")])
def test_one_failure_is_chance_and_many_are_not(failures, outcome):
    runs = itertools.count()

    def results_of(head):
        return [result("a", time=1), result("b", False) if head and next(runs) in failures else result("b", time=1)]

    assert [each.outcome for each in experiment(results_of).outcomes] == [outcome]


def test_a_subset_is_not_blamed():
    found = experiment(lambda head: [result("a", time=1), result("b", time=1)][: 2 - head], subset=True)
    assert (found.fails, found.outcomes[0].outcome) == (False, "not run")


@pytest.mark.parametrize(
    ("wall", "cpu", "expected"),
    [
        (1.08, 1.08, {"time": TOO_FEW, "cpu_time": WORSE}),
        (1, 1, {"time": UNCLEAR, "cpu_time": UNCLEAR}),
        (1.5, 1, {"time": WORSE}),  # it sleeps
        (0.5, 1.2, {"time": BETTER}),  # it works in parallel
    ],
)
def test_cpu_time_helps_where_the_wall_time_is_noisy(wall, cpu, expected):
    rng = np.random.default_rng(3)
    found = experiment(lambda head: [result("command", time=wall**head * rng.uniform(1.5, 3), cpu_time=cpu**head)])
    assert {metric: verdict for (_, metric), verdict in verdicts(found).items()} == expected


def test_queueing_is_taken_off_both_commits_or_neither():
    serial = result("command", time=2, cpu_time=1, **{UNQUEUED_TIME: 1})
    forking = result("command", time=2, cpu_time=1)
    assert experiment(lambda head: [(serial, forking)[head]]).series[0].levels == (2, 2)
    assert experiment(lambda _: [serial]).series[0].levels == (1, 1)


def test_a_short_sleep_shows_through_a_processor_of_unsteady_speed():
    rng = np.random.default_rng(0)

    def results_of(head):
        cpu = rng.uniform(0.8, 1.2)
        return [result("command", time=2 * cpu, cpu_time=cpu, **{UNQUEUED_TIME: cpu + 0.03 * head})]

    found = experiment(results_of)
    assert (found.fails, found.pairs.count < 60) == (True, True)
