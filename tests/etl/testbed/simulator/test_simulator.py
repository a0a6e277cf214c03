"""The simulator's files, read without benchlake's own readers, tell the story that it declares."""

import base64
import gzip
import json
import re
import zlib
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from statistics import mean, median

import pytest
from hdrh.histogram import HdrHistogram

from benchlake.etl.testbed.simulator import lab, schedule, story, write_lab, writer
from benchlake.etl.workers.executors import Executor

DAILY = "csit-vpp-perf-mrr-daily-master-"
IP4, IP6 = "-ethip4-ip4base-mrr.64b-1c", "-ethip6-ip6base-mrr.78b-1c"
LINE = re.compile(r"vpp\.([\w.]+)\{(.*)\} ([-+.e\d]+) \d{13}")


@pytest.fixture(scope="module")
def results(demo_raw):
    """Every test's document with its place in the key layout, newest first."""
    found = []
    for path in demo_raw.rglob("*.info.json.gz"):
        if not path.name.startswith("suite."):
            job, build, *key = path.relative_to(demo_raw).parts
            found.append(json.loads(gzip.decompress(path.read_bytes())) | {"job": job, "build": build, "key": key})
    return sorted(found, key=lambda result: result["start_time"], reverse=True)


def select(results, job, test="", version=""):
    return [r for r in results if job in r["job"] and test in r["test_id"] and version in r["dut_version"]]


def rate(result):
    measured = result["result"]
    return measured["pdr"]["lower"]["rate"]["value"] if "pdr" in measured else measured["receive_rate"]["rate"]["avg"]


def rates(results, *selection):
    return [rate(result) for result in select(results, *selection)]


def counters(result, load):
    """For DUT1's workers: metric -> node -> a value per worker."""
    found = defaultdict(lambda: defaultdict(list))
    for line in zlib.decompress(base64.b64decode(result["telemetry"][0])).decode().split("\n"):
        metric, text, value = LINE.fullmatch(line).groups()
        labels = dict(re.findall(r"(\w+)='([^']*)'", text))
        if (labels["hook"], labels["rate"]) == ("DUT1", load) and labels["thread_id"] != "0":
            found[metric][labels["node_name"]].append(float(value))
    return found


def test_keys_follow_test_ids_and_every_result_is_tagged(results):
    assert 5000 < len(results) < 8000
    for result in results:
        assert "/".join(result["key"]).endswith(result["test_id"].replace(".", "/") + ".info.json.gz")
        assert story.TAG in result["tags"]
        assert result["passed"] == (not result["message"])


def test_no_run_lists_a_test_twice():
    for run in schedule.demo_runs():
        ids = [case.test_id for case in lab.cases(run.testbed, run.suites)]
        assert len(set(ids)) == len(ids) > 0, run.job


def test_every_kind_of_result_occurs(results):
    kinds = {(r["test_type"], r["result"]["type"], r["tg_type"]) for r in results}
    assert kinds == {
        *((kind, kind, "trex") for kind in ("mrr", "ndrpdr", "soak", "reconf")),
        *(("hoststack", "hoststack", generator) for generator in ("iperf", "vpp", "ab")),
        ("mrr", "mrr", "iperf"),
        ("mrr", "unknown", "trex"),
        ("ndrpdr", "unknown", "trex"),
        ("device", "unknown", "scapy"),
    }
    assert {r["dut_type"] for r in results} == {"vpp", "dpdk", "trex"}


def test_bytes_depend_on_seed_and_end_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "demo_runs", lambda: schedule.demo_runs()[::90])
    end = datetime(2026, 11, 5, 6, tzinfo=UTC)

    def written(name, **options):
        write_lab(tmp_path / name, **options)
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in (tmp_path / name).rglob("*.gz")}

    first = written("first", end=end)
    with ThreadPoolExecutor(2) as threads:
        assert (
            written("again", end=end.astimezone(timezone(timedelta(hours=9))), executor=Executor(threads, 4)) == first
        )
    other = written("other", end=end, seed=1)
    assert other.keys() == first.keys()
    assert other != first
    last = max(json.loads(gzip.decompress(content))["end_time"] for content in first.values())
    assert end - timedelta(hours=1) < datetime.fromisoformat(last) < end


def test_telemetry_agrees_with_the_rate(results):
    hertz = {testbed.name: testbed.hertz for testbed in lab.TESTBEDS}
    sample = [r for r in results if r["telemetry"] and r["tg_type"] == "trex" and r["test_type"] != "soak"][::23]
    assert len(sample) > 100
    for result in sample:
        found = counters(result, "mrr" if result["test_type"] == "mrr" else "pdr")
        packets = next(iter(found["runtime.vectors"].values()))
        clocks = sum(mean(workers) for workers in found["runtime.clocks"].values())
        assert sum(packets) == pytest.approx(rate(result), rel=0.01)
        assert clocks * rate(result) == pytest.approx(len(packets) * hertz[result["job"][-6:]], rel=0.01)


def test_histograms_agree_with_their_summary_and_grow_with_load(results):
    latency = select(results, "vpp-perf-ndrpdr-weekly", "ip4base-ndrpdr")[0]["result"]["latency_reverse"]
    for load in latency.values():
        histogram = HdrHistogram.decode(load["hdrh"])
        assert (histogram.get_min_value(), histogram.get_max_value()) == (load["min"], load["max"])
        assert histogram.get_mean_value() == pytest.approx(load["avg"], abs=0.5)
    assert latency["pdr_0"]["avg"] < latency["pdr_50"]["avg"] < latency["pdr_90"]["avg"]


@pytest.mark.parametrize("testbed", ["2n-icx", "3n-icx", "2n-spr"])
def test_the_regression_is_in_one_node_in_daily_and_weekly_jobs(results, testbed):
    night = story.REGRESSION.first_night
    daily = select(results, DAILY + testbed, IP6)
    assert max(map(rate, daily[: night + 1])) < 0.93 * min(map(rate, daily[night + 1 : night + 7]))
    weekly = rates(results, f"vpp-perf-ndrpdr-weekly-master-{testbed}", IP6.replace("mrr", "ndrpdr"))
    assert max(weekly[:2]) < 0.93 * min(weekly[2:])
    bad, good = counters(daily[night], "mrr"), counters(daily[night + 1], "mrr")
    for metric in ("runtime.clocks", "inst_and_clock.instructions_per_packets", "cache_hierarchy.l1_miss"):
        grown = [node for node in good[metric] if bad[metric][node][0] > 1.2 * good[metric][node][0]]
        assert grown == [story.REGRESSION.node]


def test_the_progression(results):
    values, night = rates(results, DAILY + "3n-icx", "ipsec1000tnlsw"), story.PROGRESSION.first_night
    assert min(values[night - 5 : night + 1]) > 1.08 * max(values[night + 1 :])


@pytest.mark.parametrize(
    ("testbed", "test", "nights"),
    [("3n-icx", IP4, [17, 18, 19, 20, 21]), ("2n-spr", IP4, [41]), ("2n-spr", "l2bdbasemaclrn-mrr.64b-1c", [0])],
    ids=["transient fault", "spike", "last night"],
)
def test_dips_last_their_nights(results, testbed, test, nights):
    values = rates(results, DAILY + testbed, test)
    assert len(values) == story.NIGHTS
    assert [night for night, value in enumerate(values) if value < 0.95 * median(values)] == nights


def test_sibling_machines_differ(results):
    by_host = defaultdict(list)
    for result in select(results, DAILY + story.SIBLINGS_TESTBED, "avf" + IP4):
        by_host[result["hosts"][0]].append(rate(result))
    slow, fast = sorted(map(mean, by_host.values()))
    assert slow / fast == pytest.approx(story.SLOWER_SIBLING_SPEED, abs=0.005)


def test_failures_and_absences(results):
    def failed(failure):
        nights = select(results, DAILY + failure.testbed, failure.tests)
        return tuple(night for night, result in enumerate(nights) if not result["passed"])

    assert failed(story.FLAKY_TEST) == story.FLAKY_TEST.nights
    assert failed(story.BROKEN_TEST) == tuple(range(story.BROKEN_TEST.first_night + 1))
    stopped = select(results, DAILY + story.STOPPED_SUITE.testbed, story.STOPPED_SUITE.tests)
    assert len({r["build"] for r in stopped}) == story.NIGHTS - story.STOPPED_SUITE.first_night - 1
    assert len({r["build"] for r in select(results, story.SILENT_JOB)}) == story.NIGHTS - story.SILENT_JOB_LAST_NIGHT


def test_releases_have_better_worse_new_and_vanished_tests(results):
    old, candidate, new = (release.version for release in story.RELEASES)

    def ratio(testbed, test, reference, compared):
        runs = select(results, "iterative")
        return mean(rates(runs, testbed, test, compared)) / mean(rates(runs, testbed, test, reference))

    assert ratio("3n-icx", "ipsec1000tnlsw", old, new) > 1.1
    assert ratio("2n-spr", "2memif-1dcr-mrr", old, new) < 0.95
    assert ratio("2n-spr", IP4, old, new) == pytest.approx(1, abs=0.01)
    assert ratio("2n-spr", IP4, new, candidate) < 0.96
    for job in ("iterative", "coverage"):
        assert {r["dut_version"] for r in select(results, job, story.VANISHED_TESTS.tests)} == {old}
        assert {r["dut_version"] for r in select(results, job, story.NEW_TESTS.tests)} - {candidate} == {new}
    repeats = Counter(r["dut_version"] for r in select(results, "iterative", IP4) if r["job"].endswith("2n-spr"))
    assert repeats == {release.version: release.repeats for release in story.RELEASES}


def test_the_per_patch_build_tests_the_regressions_commit_against_its_parent(results):
    sides = {result["key"][0]: result for result in select(results, story.PER_PATCH_JOB, IP6)}
    parent, current = sides["csit_parent"], sides["csit_current"]
    counts = [int(re.search(r"~(\d+)", side["dut_version"])[1]) for side in (parent, current)]
    assert (parent["build"], counts[0] + 1) == (current["build"], counts[1])
    assert rate(current) < 0.9 * rate(parent)
