"""Each planted change is one alert, whatever else goes on. UNTIDY_SEEDS=50 runs every case on that many labs."""

import os

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchlake.models.settings import AlertRule, Settings
from benchmarks.untidy_lab import (
    EVERY_NODE,
    FIRST_NIGHT,
    NEW_NODE,
    NODES,
    UntidyLab,
    csit_tests,
    project_tests,
    version_of,
)

SINCE_30 = slice(30, None)


@pytest.fixture(params=range(int(os.environ.get("UNTIDY_SEEDS", "1"))))
def seed(request):
    return request.param


@pytest.fixture
def lab(tmp_path, seed):
    return UntidyLab(tmp_path, seed)


def alerts_of(snapshot, count):
    """Chance may add an alert on a test or two, now and then; `test_noise_alone` limits how often."""
    rows = snapshot.alerts.with_columns(night=(pl.col("start_time") - FIRST_NIGHT).dt.total_days())
    if len(rows) == count + 1 and rows["tests"].min() == 1 and rows["impact"].min() < 6:
        rows = rows.filter(pl.col("impact") > pl.col("impact").min())
    assert len(rows) == count, str(rows.select("night", "title", "tests", "suspect", "confirmed", "drift").rows())
    return rows.sort("night", "title").to_dicts()


def pick(alert, *names):
    return tuple(alert[name] for name in names)


def one_test(lab, **wanted):
    return np.arange(len(lab.tests)) == lab.rng.choice(np.flatnonzero(lab.where(kind="daily", **wanted)))


def test_an_area_in_daily_and_weekly_jobs(lab):
    lab.commit(lab.where(area="ip6"), 30, -8, "ip6-lookup")
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "night", "direction", "suspect", "hints") == (30, "regression", "ip6-lookup", [])
    assert pick(alert, "last_good", "first_bad", "commits") == (version_of(29), version_of(30), 10)
    assert alert["title"] == "all of ip6, on every testbed"
    assert alert["tests"] > lab.where(area="ip6", kind="daily").sum()
    assert alert["change_percent"] == pytest.approx(-8, abs=0.5)


def test_a_node_shared_by_several_areas(lab):
    for area, percent in {"ip4": -12, "ip6": -5, "l2": -2}.items():
        lab.commit(lab.where(area=area), 30, percent, "ethernet-input")
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "night", "suspect") == (30, "ethernet-input")
    assert "ip4, ip6 and l2" in alert["title"]


@pytest.mark.parametrize("night", [30, 52])
def test_one_slow_testbed(lab, night):
    lab.fault(lab.where(testbed="3n-icx"), slice(night, None), -7, EVERY_NODE)
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "night", "title", "suspect") == (night, "all of 3n-icx", None)
    assert [hint[:4] for hint in alert["hints"]] == ["TRex"]


@pytest.mark.parametrize(("nights", "hints"), [(slice(30, 35), 1), (slice(27, 32), 0)])
def test_weekly_tests_do_not_vouch_for_a_short_fault(lab, nights, hints):
    lab.fault(lab.where(testbed="3n-icx"), nights, -8, EVERY_NODE)
    fault, recovery = alerts_of(lab.snapshot(), 2)
    assert fault["title"] == recovery["title"] == "all of 3n-icx"
    assert fault["undone_by"] == recovery["id"]
    assert len(fault["hints"]) == hints


def test_one_testbed_with_one_driver(lab):
    lab.commit(lab.where(testbed="3n-icx", driver="avf"), 30, -6, "dpdk-input")
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "title", "suspect", "hints") == ("only 3n-icx with avf", "dpdk-input", [])


@pytest.mark.parametrize("turn", [1, 6, 12, None])
def test_sibling_machines(lab, turn):
    nights = np.arange(60)
    tests, sibling = lab.where(testbed="2n-icx"), (nights + 3) // turn % 2 if turn else lab.rng.integers(2, size=60)
    lab.hosts[tests] = sibling
    lab.scale(1 - 0.04 * lab.hosts, EVERY_NODE)
    alerts_of(lab.snapshot(), 0)
    lab.commit(lab.where(area="l2"), 30, -6, "l2-fwd")
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "night", "suspect", "hints") == (30, "l2-fwd", [])


@pytest.mark.parametrize(
    ("what", "value", "hint"),
    [
        ("hosts", 1, "The hosts changed from 2n-spr-s0 to 2n-spr-s1."),
        ("generator", 1, "The traffic generator changed from v3.0 to v3.1."),
        ("version", 29, f"The version did not change: it is {version_of(29)} on both sides."),
    ],
)
def test_hints_that_the_lab_changed(lab, what, value, hint):
    tests = lab.where(testbed="2n-spr", dut="vpp")
    getattr(lab, what)[tests, SINCE_30] = value
    lab.fault(tests, SINCE_30, -6)
    (alert,) = alerts_of(lab.snapshot(), 1)
    lead = "host 2n-spr-s0 → 2n-spr-s1: " if what == "hosts" else ""
    assert pick(alert, "night", "hints", "title") == (30, [hint], f"{lead}only vpp on 2n-spr")


def test_heavy_tails_and_lone_dips(lab):
    lab.noise = lab.rng.standard_t(3, lab.noise.shape)
    lab.scale(np.where(lab.rng.random(lab.noise.shape) < 0.02, lab.rng.uniform(0.5, 0.95, lab.noise.shape), 1))
    lab.fault(lab.where(testbed="2n-spr"), slice(15, 16), -20)
    lab.commit(lab.where(area="ip4"), 30, -8, "ip4-lookup")
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "night", "suspect") == (30, "ip4-lookup")


def test_short_series_of_whole_microseconds(tmp_path, seed):
    latency = {"kind": "weekly", "metric": "latency_forward_50_avg", "unit": "s", "better": "lower"}
    lab = UntidyLab(
        tmp_path,
        seed,
        tests=csit_tests().filter(kind="daily").with_columns(**{key: pl.lit(value) for key, value in latency.items()}),
    )
    lab.level = np.round(lab.rng.uniform(20, 90, lab.spread.shape) * (1 + 0.03 * lab.noise)) / 1e6
    lab.spread[:] = 0
    assert lab.snapshot().alerts.is_empty()
    lab.commit(lab.where(area="l2"), 28, 20)
    assert [alert["direction"] for alert in alerts_of(lab.snapshot(), 1)] == ["regression"]


def test_a_revert(lab):
    lab.commit(lab.where(area="ip4"), 20, -10, "ip4-lookup")
    lab.commit(lab.where(area="ip4"), 31, 100 / 9, "ip4-lookup")
    fault, revert = alerts_of(lab.snapshot(), 2)
    assert pick(fault, "undone_by", "undoes") == (revert["id"], None)
    assert pick(revert, "undone_by", "undoes", "suspect") == (None, fault["id"], "ip4-lookup")


@pytest.mark.parametrize(("percent", "node"), [(15, None), (5, "ethernet-input")])
def test_an_unrelated_gain_undoes_nothing(lab, percent, node):
    lab.commit(lab.where(area="ip4"), 20, -5, "ip4-lookup")
    lab.commit(lab.where(area="ip4"), 31, percent, node)
    assert [pick(alert, "undone_by", "undoes") for alert in alerts_of(lab.snapshot(), 2)] == [(None, None)] * 2


def test_a_change_that_returns_does_not_undo_its_revert(lab):
    for night, percent in [(15, -10), (28, 100 / 9), (42, -10)]:
        lab.commit(lab.where(area="ip4"), night, percent, "ip4-lookup")
    _, revert, again = alerts_of(lab.snapshot(), 3)
    assert pick(again, "direction", "undone_by") == ("regression", None)
    assert revert["undone_by"] == again["id"]


def test_two_changes_on_one_day_by_their_suspects(lab):
    lab.commit(lab.where(area="ip4"), 30, -7, "ip4-lookup")
    lab.commit(lab.where(area="l2"), 30, -7, "l2-fwd")
    found = [pick(alert, "suspect", "title") for alert in alerts_of(lab.snapshot(), 2)]
    assert found == [("ip4-lookup", "all of ip4, on every testbed"), ("l2-fwd", "all of l2, on every testbed")]


@pytest.mark.parametrize("has_telemetry", [False, True])
def test_two_changes_on_one_day_by_their_series(lab, has_telemetry):
    lab.has_telemetry &= has_telemetry
    lab.commit(lab.where(area="crypto"), 30, -12, "esp4-encrypt-tun")
    lab.fault(lab.where(testbed="2n-spr"), SINCE_30, -5, EVERY_NODE)
    testbed, area = alerts_of(lab.snapshot(), 2)
    assert ("2n-spr" in testbed["title"], "crypto" in area["title"]) == (True, True)
    assert (testbed["suspect"], area["suspect"]) == (None, "esp4-encrypt-tun" if has_telemetry else None)


@pytest.mark.parametrize("has_telemetry", [False, True])
def test_changes_on_consecutive_days(lab, has_telemetry):
    lab.has_telemetry &= has_telemetry
    lab.commit(lab.where(area="ip4"), 30, -6, "ip4-lookup")
    lab.commit(lab.where(area="ip6"), 31, -6, "ip6-lookup")
    found = [pick(alert, "night", "title") for alert in alerts_of(lab.snapshot(), 2)]
    assert found == [(30, "all of ip4, on every testbed"), (31, "all of ip6, on every testbed")]


def test_testbeds_that_lag(lab):
    for testbed, lag in {"2n-spr": 1, "3n-icx": 4}.items():
        lab.version[lab.where(testbed=testbed)] = np.maximum(0, np.arange(60) - lag)
    lab.commit(lab.where(area="l2"), 30, -8, "l2-fwd")
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "last_good", "first_bad") == (version_of(29), version_of(30))
    assert alert["title"] == "all of l2, on every testbed"


def test_a_single_series(lab):
    lab.commit(one_test(lab, area="l2", testbed="2n-icx"), 30, -8, "l2-fwd")
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "series", "suspect", "confirmed") == (1, "l2-fwd", True)
    assert abs(alert["night"] - 30) <= 1


def test_a_few_tests_have_a_short_title(lab):
    lab.commit(lab.where(area="crypto", testbed="3n-icx", driver="avf", cores="1c"), 30, -10)
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert alert["title"] == "3 crypto tests (64b, 1c, avf) on 3n-icx"


@pytest.mark.parametrize(("is_area", "percent"), [(False, -12), (True, -12), (True, -4)])
def test_a_slow_drift(lab, is_area, percent):
    lab.commit(lab.where(area="ip6") if is_area else one_test(lab, area="ip6"), 15, percent, "ip6-lookup", over=35)
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "direction", "drift", "suspect") == ("regression", True, "ip6-lookup")
    assert alert["change_percent"] == pytest.approx(percent, rel=0.35)


def test_a_tiny_change_that_only_pooling_shows(lab):
    lab.spread[:] = 0.01
    lab.commit(lab.where(dut="vpp", area=["ip4", "ip6"]), 30, -1)
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert alert["direction"] == "regression"
    assert abs(alert["night"] - 30) <= 2


def test_new_and_vanished_nodes(lab):
    tests = lab.where(area="ip4")
    lab.fault(tests, slice(20, 40), -9, NEW_NODE)
    came, went = alerts_of(lab.snapshot(), 2)
    assert came["cause"].startswith(f"{NEW_NODE} is new")
    assert went["cause"].startswith(f"{NEW_NODE} is gone")


def test_worker_imbalance(lab):
    tests = lab.where(cores="2c")
    lab.fault(tests, SINCE_30, -20)
    lab.imbalance[tests, SINCE_30] = 1.25
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "suspect", "title") == (None, "all tests with 2c, on every testbed")
    assert "from 1.00 to 1.25 times the mean load" in alert["cause"]


def test_idle_polling_is_no_suspect(lab):
    tests = lab.where(testbed="2n-icx")
    lab.fault(tests, SINCE_30, -15, "dpdk-input")
    lab.vector_size[tests, SINCE_30] = 40
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert alert["suspect"] is None
    assert "waited for traffic" in alert["cause"]


def test_telemetry_that_explains_little(lab):
    tests = lab.where(area="l2")
    lab.commit(tests, 30, -15)
    lab.clocks[tests, SINCE_30, NODES.index("l2-fwd")] *= 1.08
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert alert["suspect"] is None
    assert alert["cause"].startswith("Telemetry explains little")


def test_tests_at_the_limit_of_their_nic_do_not_narrow_the_scope(lab):
    capped, line_rate = lab.where(area="ip4", cores="2c"), 117e6
    lab.commit(lab.where(area="ip4"), 30, -8, "ip4-lookup")
    lab.level[capped], lab.spread[capped] = line_rate, 1e-4
    just_capped = one_test(lab, area="ip4", cores="1c")
    lab.level[just_capped] *= line_rate / lab.level[just_capped, 0]
    (alert,) = alerts_of(lab.snapshot(), 1)
    assert pick(alert, "title", "at_limit") == ("all of ip4, on every testbed", 1)


def test_a_small_project(tmp_path, seed):
    lab = UntidyLab(tmp_path, seed, tests=project_tests("parse", "render", "save", "load", "sort", "start"))
    lab.ran[:] = True
    lab.commit(lab.where(test=["parse", "load"]), 20, 10)
    lab.commit(lab.where(), 40, -20)
    found = [pick(alert, "night", "direction", "title", "suspect") for alert in alerts_of(lab.snapshot(), 2)]
    whole_job = f"all of {lab.snapshot().runs['job'][0]}"
    assert found == [(20, "regression", "load and parse", None), (40, "progression", whole_job, None)]


def test_zero_levels(tmp_path, seed):
    lab = UntidyLab(tmp_path, seed, tests=project_tests("leaks", "never", "stalls"))
    lab.ran[:], lab.level[0, :20], lab.level[1], lab.level[2, 40:] = True, 0, 0, 0
    rose, fell = alerts_of(lab.snapshot(), 2)
    assert pick(rose, "direction", "change_percent", "impact") == ("regression", None, 100)
    assert rose["title"].startswith("leaks (0 → ")
    assert pick(fell, "title", "direction", "change_percent") == ("stalls", "progression", -100)


def test_the_first_weeks_of_a_lab(lab):
    lab.commit(lab.where(area="ip4"), 9, -10, "ip4-lookup")
    for nights in (1, 2, 6, 8):
        alerts_of(lab.snapshot(until=nights), 0)
    for nights, is_confirmed in [(10, False), (14, True)]:
        (alert,) = alerts_of(lab.snapshot(until=nights), 1)
        assert pick(alert, "night", "suspect", "confirmed") == (9, "ip4-lookup", is_confirmed)


def test_noise_alone(tmp_path, seed):
    assert sum(len(UntidyLab(tmp_path, 1000 + 8 * seed + each).snapshot().alerts) for each in range(8)) <= 1


def test_night_by_night_gives_one_id_and_the_same_alerts_as_from_scratch(lab):
    lab.commit(lab.where(area="ip6"), 30, -8, "ip6-lookup")
    snapshot, seen = lab.snapshot(until=30), []
    for nights in (31, 32, 33, 34, 41, 60):
        snapshot = lab.snapshot(until=nights, previous=snapshot)
        seen += [pick(alert, "id", "confirmed") for alert in alerts_of(snapshot, 1)]
    assert len({identifier for identifier, _ in seen}) == 1
    assert [seen[0][1], seen[1][1], seen[3][1]] == [False, False, True]
    assert_frame_equal(snapshot.alerts, lab.snapshot().alerts)


def test_an_id_follows_a_change_that_moves_by_a_run(lab):
    tests = lab.where(area="ip6")
    lab.commit(tests, 30, -10)
    (first,) = alerts_of(lab.snapshot(), 1)
    lab.fault(tests, slice(29, 30), -10)
    assert [pick(alert, "id", "night") for alert in alerts_of(lab.snapshot(), 1)] == [(first["id"], 29)]


def test_ids_when_alerts_split_and_merge(lab):
    lab.commit(lab.where(area="ip4"), 30, -7, "ip4-lookup")
    lab.commit(lab.where(area="l2"), 30, -7, "l2-fwd")
    telemetry, lab.has_telemetry = lab.has_telemetry, ~lab.where()
    (whole,) = alerts_of(lab.snapshot(), 1)
    lab.has_telemetry = telemetry
    (younger,) = {alert["id"] for alert in alerts_of(lab.snapshot(), 2)} - {whole["id"]}
    lab.has_telemetry = ~lab.where()
    assert [pick(alert, "id", "aliases") for alert in alerts_of(lab.snapshot(), 1)] == [(whole["id"], [younger])]


@pytest.mark.parametrize(
    ("settings", "nights"),
    [
        (Settings(alerts=(AlertRule({"area": "IP*"}, watch=False),)), [40]),
        (Settings(alerts=(AlertRule({}, watch=False), AlertRule({"area": "ip4"}, watch=True))), [20]),
        (Settings(least_alert_percent=8), [40]),
        (
            Settings(least_alert_percent=20, alerts=(AlertRule({"area": "ip4", "metric": "mrr"}, least_percent=1),)),
            [20],
        ),
    ],
)
def test_settings(lab, settings, nights):
    lab.commit(lab.where(area="ip4"), 20, -4)
    lab.commit(lab.where(area="l2"), 40, -12)
    assert [alert["night"] for alert in alerts_of(lab.snapshot(settings), len(nights))] == nights
