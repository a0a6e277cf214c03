"""Findings of simulated releases with planted causes."""

import polars as pl
import pytest

from benchmarks.planted_releases import CAUSES, findings_of, library_tests, network_tests, plant, score, two_releases

LABS = {"network": network_tests, "library": library_tests}


def lab_of(tmp_path, name="network", seed=0, runs=5):
    return two_releases(tmp_path, seed, LABS[name](), runs)


@pytest.mark.parametrize("name", LABS)
@pytest.mark.parametrize("causes", [*([cause] for cause in CAUSES), CAUSES], ids=[*CAUSES, "all"])
def test_each_planted_cause_is_one_finding_and_each_row_is_in_one(tmp_path, name, causes):
    lab = lab_of(tmp_path, name)
    plants = [plant(lab, cause) for cause in causes]
    comparison, findings = findings_of(lab)
    found, others = score(lab, plants, findings)
    assert found == len(causes)
    assert others <= 2
    moved = comparison.rows.filter(pl.col("verdict").is_in(["worse", "better"])).select("key", "verdict").rows()
    assert sorted((key, each.verdict) for each in findings for key in each.rows["key"]) == sorted(moved)


def named(findings):
    return [(each.title, each.suspect, round(each.change_percent)) for each in findings if not each.is_scattered]


def test_a_large_change_does_not_hide_in_a_small_one(tmp_path):
    lab = lab_of(tmp_path)
    lab.has_telemetry[:] = False
    lab.commit(lab.where(), 5, -4)
    lab.commit(lab.where(area="ip6"), 5, -15)
    lab.commit(lab.where(test="ethl2-l2acl", testbed="3n-icx", driver="avf", cores="1c", frame_size="64b"), 5, -20)
    assert [(title, size) for title, _, size in named(findings_of(lab)[1])] == [
        ("all of ip6, on every testbed", -18),
        ("all tests, on every testbed", -4),
        ("ethl2-l2acl (64b, 1c, avf) on 3n-icx", -23),
    ]


def test_tests_that_share_only_a_node_are_one_finding(tmp_path):
    lab = lab_of(tmp_path)
    tests = lab.rng.random(len(lab.tests)) < 0.03
    lab.commit(tests, 5, -10, "new-feature")
    (finding,) = (each for each in findings_of(lab)[1] if not each.is_scattered)
    assert (finding.suspect, finding.tests) == ("new-feature", tests.sum())


def test_changes_that_share_nothing_are_one_finding_with_what_chance_would_give(tmp_path):
    lab = lab_of(tmp_path)
    lab.has_telemetry[:] = False
    lab.commit(lab.rng.random(len(lab.tests)) < 0.04, 5, -8)
    (finding,) = (each for each in findings_of(lab)[1] if each.verdict == "worse")
    assert finding.title == f"scattered changes in {finding.tests} tests"
    assert finding.by_chance == pytest.approx(0.025 * finding.row_count)


def test_single_runs_are_judged_by_the_tests_that_ran_repeatedly(tmp_path):
    lab = lab_of(tmp_path)
    once = lab.where(frame_size="1518b")
    lab.ran[once] = False
    lab.ran[once, 4:6] = True
    lab.commit(once & lab.where(area="l2"), 5, -12, "l2-fwd")
    comparison, findings = findings_of(lab)
    assert set(comparison.rows.filter(frame_size="1518b")["noise_from"]) == {"tests like it"}
    assert named(findings) == [("only l2 with 1518b, on every testbed", "l2-fwd", -12)]


def test_one_run_of_everything_shows_what_stands_out_but_not_a_shift_of_all(tmp_path):
    lab = lab_of(tmp_path, "library", runs=1)
    lab.commit(lab.where(testbed="arm"), 1, 20)
    lab.commit(lab.where(testbed="linux", suite="hash"), 1, 30)
    comparison, findings = findings_of(lab)
    assert [(title, size) for title, _, size in named(findings)] == [("only hash on linux", 30)]
    assert set(comparison.rows.filter(testbed="arm")["verdict"]) == {"too few to judge"}
    assert (comparison.rows.filter(testbed="macos")["verdict"] == "no clear change").mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("runs", [1, 5])
def test_two_halves_of_one_release_seldom_give_a_finding(tmp_path, runs):
    assert sum(bool(findings_of(lab_of(tmp_path, seed=seed, runs=runs))[1]) for seed in range(100)) <= 5
