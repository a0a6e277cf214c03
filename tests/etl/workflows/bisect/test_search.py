"""The search, on a simulated machine that drifts and is disturbed."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.etl.workflows.bisect.progress import Pair, Ranking, Skip, open_progress
from benchlake.etl.workflows.bisect.search import Limits, UnmeasurableError, search
from benchlake.etl.workflows.measuring.benchmarks import choose_target
from benchlake.etl.workflows.measuring.pairs import gap, percent
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.records import Measurement
from benchmarks.suites.bisect import COMMITS, Machine, builds_and_misses, misses, searched


def test_finds_a_slowdown_of_five_percent_over_many_seeds():
    assert misses(searched, noise=0.03, seeds=30) == 0


def test_blames_nothing_when_nothing_changed():
    findings = [search(COMMITS + 1, Machine(seed, 0.01, slowdown=0).pair, Limits()) for seed in range(20)]
    assert {finding.verdict for finding in findings} == {"same"}


@given(st.integers(2, 40), st.data(), st.sampled_from([(1, 1.05), (5, 2), (0, 3), (3, 0), (-4, -5), (-1, 1)]))
def test_reports_exactly_the_commits_that_cannot_be_told_apart(commits, data, levels):
    culprit = data.draw(st.integers(1, commits - 1))
    broken = data.draw(st.sets(st.integers(0, commits - 1))) - {0, commits - 1}

    def measure(*pair):
        for commit in broken.intersection(pair):
            raise UnmeasurableError(commit)
        return tuple(levels[commit >= culprit] for commit in pair)

    finding, usable = search(commits, measure, Limits()), set(range(commits)) - broken
    assert finding.verdict == "found"
    assert finding.before == max(each for each in usable if each < culprit)
    assert finding.after == min(each for each in usable if each >= culprit)


def test_a_gradual_change_has_no_culprit():
    finding = search(65, lambda *pair: tuple(1.002**commit for commit in pair), Limits())
    assert (finding.verdict, finding.before, finding.after) == ("unclear", 0, 64)


def test_going_second_is_not_a_change():
    assert {search(9, lambda *_: (1.0, 1.1), Limits(max_pairs=40), seed).verdict for seed in range(10)} == {"same"}


@given(st.floats(1e-3, 1e3), st.floats(1e-3, 1e3))
def test_a_gap_converts_to_the_usual_change(before, after):
    assert math.isclose(percent(gap(before, after)), 100 * (after / before - 1), rel_tol=1e-6, abs_tol=1e-9)


def test_progress_survives_a_torn_line_and_admits_one_user(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_progress(tmp_path, restart=False) as progress:
        progress.add(Pair(("a", "b"), (1, 2)))
        progress.add(Ranking({"b": 0.5}))
        progress.add(Skip("c", "no compiler"))
        with pytest.raises(BenchlakeError, match="is running"), open_progress(tmp_path, restart=True):
            pass
        raise KeyboardInterrupt
    with (tmp_path / "progress.jsonl").open("a") as file:
        file.write('{"type":"Pa')
    with open_progress(tmp_path, restart=False) as progress:
        assert [progress.replay(("a", "b")) for _ in range(2)] == [(1, 2), None]
        assert (progress.skipped, progress.ranking) == ({"c": "no compiler"}, {"b": 0.5})
    assert not tmp_path.exists()


def test_the_test_to_follow_is_never_guessed():
    both = [Measurement("time", 1, "s", "lower"), Measurement("memory", 2, "B", "lower")]
    readings = {"parse": both, "parse/big": both}
    assert choose_target(readings, "Parse", None)[:2] == ("parse", "time")
    assert choose_target(readings, None, None, [("gone", "time"), ("parse/big", "memory")])[:2] == (
        "parse/big",
        "memory",
    )
    with pytest.raises(UsageError, match="--test: parse, parse/big"):
        choose_target(readings, None, None)
    with pytest.raises(UsageError, match="time, memory"):
        choose_target(readings, "big", "speed")


def test_a_coarse_clock_hides_no_slowdown():
    machines = [Machine(seed, 0.03) for seed in range(10)]
    for machine in machines:
        finding = search(COMMITS + 1, lambda *pair, own=machine: [round(each, 1) for each in own.pair(*pair)], Limits())
        assert (finding.verdict, finding.after) == ("found", machine.culprit)


def test_a_right_ranking_saves_builds_and_a_wrong_one_changes_no_answer():
    plain, _ = builds_and_misses(8, lambda *_: {})
    right, missed_if_right = builds_and_misses(8, lambda _, culprit: {culprit: 0.8})
    wrong, missed_if_wrong = builds_and_misses(8, lambda _, culprit: {culprit % COMMITS + 1: 1, 1: 1})
    assert (missed_if_right, missed_if_wrong) == (0, 0)
    assert right < 5 < plain
    assert wrong < plain + 3


@given(st.integers(1, 19), st.dictionaries(st.integers(1, 19), st.floats(0, 1)))
def test_any_ranking_leads_to_the_same_commit(culprit, scores):
    finding = search(20, lambda *pair: tuple(1 + (commit >= culprit) for commit in pair), Limits(), scores=scores)
    assert (finding.verdict, finding.after) == ("found", culprit)
