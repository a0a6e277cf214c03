import polars as pl
import pytest
from hdrh.histogram import HdrHistogram

from benchlake.etl.queries.releases.coverage import covered_tests, failed_tests, section_results, what_ran_where
from benchlake.etl.queries.releases.density import service_density
from benchlake.etl.queries.releases.spread import least_repeatable, rate_statistics, rates_apart, soak_against_searches
from benchlake.models.selection import Selection
from tests.raw_files import RawFiles, id_of, mrr

JOB = "csit-vpp-perf-report-iterative-2606-3n-icx"
RELEASE = Selection.parse([("release", "2606")])
FAILURE = {"passed": False, "message": "No traffic forwarded", "result": mrr(0.0)}


def bound(rate):
    return {"lower": {"rate": {"value": rate, "unit": "pps"}, "bandwidth": {"value": rate * 672, "unit": "bps"}}}


def search(ndr, pdr):
    histogram = HdrHistogram(1, 10_000_000, 3)
    for microseconds in range(1, 101):
        histogram.record_value(microseconds)
    latency = {"min": 1, "avg": 50, "max": 100, "unit": "us", "hdrh": histogram.encode().decode()}
    return {"type": "ndrpdr", "ndr": bound(ndr), "pdr": bound(pdr), "latency_reverse": {"pdr_90": latency}}


def chain(layout, area="chain"):
    name = f"eth-l2bd-{layout}-vppip4-mrr"
    return f"tests.vpp.perf.nfv_density.vm_vhost.{area}.2n-25ge2p1xxv710-{name}.imix-1c-{name}"


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    raw = RawFiles(folder / "raw")

    def add(build, name="base", kind="mrr", job=JOB, **fields):
        defaults = {"test_id": id_of(name, kind), "test_type": kind, "dut_version": "26.06-release"}
        raw.add(build, job=job, **defaults | fields)

    add(1, result=mrr(1e6), dut_version="26.06-rc1")
    for build, (base, steady) in enumerate([(9e6, 99e5), (10e6, 100e5), (11e6, 101e5)], start=2):
        add(build, result=mrr(base), dut_version=f"26.06-release~b{build}")
        add(build, "steady", result=mrr(steady))
        add(build, "zero", result=mrr(0.0))
    add(5, **FAILURE)
    add(5, "broken", **FAILURE)
    add(5, kind="ndrpdr", result=search(8e6, 9e6))
    add(5, "steady", "ndrpdr", result=search(9.5e6, 9.8e6))
    add(5, kind="soak", result={"type": "soak", "critical_rate": bound(6e6)})
    add(5, "alone", "soak", result={"type": "soak", "critical_rate": bound(5e6)})
    add(5, test_id=id_of("base", "scapy").replace("perf", "device"), test_type="device", result={"type": "unknown"})
    add(5, test_id="parse_json", test_type="micro", result=mrr(42.0))
    add(5, job=JOB.replace("3n-icx", "2n-spr"), result=mrr(30e6))
    weekly = "csit-vpp-perf-mrr-weekly-master-2n-icx"
    for build, factor in ((1, 3), (2, 1), (9, 5)):
        for layout, rate in (("2ch-16vh-8vm1t", 4e6), ("2ch-16vh-8vm2t", 5e6), ("10ch-20vh-10vm1t", 2e6)):
            version = f"26.10-rc0~{build}-gabcdef123"
            add(build, job=weekly, test_id=chain(layout), result=mrr(rate * factor), dut_version=version)
    add(2, job=weekly, test_id=chain("1ch-2vh-1vm1t", "other"), result=mrr(7e6))
    return raw.ingest(folder / "lake")


def test_a_mean_leaves_out_failures_and_candidates_but_their_tests_stay(snapshot):
    rows = section_results(snapshot, covered_tests(snapshot, RELEASE.narrowed(testbed="3n-icx")), "mrr")
    assert rows.select("test", "status", "runs", "failed", "mrr", "mrr_stdev", "unit").rows()[:2] == [
        ("ethip4-base", "mixed", 4, 1, 10e6, 1e6, "pps"),
        ("ethip4-broken", "failed", 1, 1, None, None, None),
    ]


def test_each_run_and_each_named_version_has_its_own_row(snapshot):
    one = RELEASE.narrowed(testbed="3n-icx", test_id=id_of("base"))
    runs = section_results(snapshot, covered_tests(snapshot, one, each_run=True), "mrr")
    assert runs.select("build", "mrr").rows() == [("2", 9e6), ("3", 10e6), ("4", 11e6), ("5", None)]
    versions = covered_tests(snapshot, one.narrowed(dut_version="26.06-rc1,26.06-release"))
    assert section_results(snapshot, versions, "mrr")["mrr"].to_list() == [1e6, 10e6]


def test_a_search_has_its_rates_bandwidths_and_percentiles(snapshot):
    row = section_results(snapshot, covered_tests(snapshot, RELEASE), "ndrpdr").row(0, named=True)
    assert (row["ndr"], row["pdr"], row["pdr_bandwidth"]) == (8e6, 9e6, 6.048e9)
    assert [row[f"latency_reverse_90_p{rank}"] for rank in (50, 90, 99)] == pytest.approx([50e-6, 90e-6, 99e-6])
    assert row["latency_forward_90_p50"] is None


def test_device_tests_and_other_benchmarks_are_listed(snapshot):
    tests = covered_tests(snapshot, RELEASE)
    assert section_results(snapshot, tests, "device")["status"].to_list() == ["passed"]
    other = section_results(snapshot, tests, "other").filter(metric="mrr")
    assert other.select("test_id", "value").rows() == [("parse_json", 42.0)]


def test_failures_and_the_matrix_count_every_test(snapshot):
    tests = covered_tests(snapshot, RELEASE)
    assert failed_tests(tests).select("test", "message").rows() == [
        ("ethip4-broken", "No traffic forwarded"),
        ("ethip4-base", "No traffic forwarded"),
    ]
    cells = (
        what_ran_where(tests, tests.clear()).filter(area="ip4").select("testbed", "tests", "failed", "mixed", "results")
    )
    assert cells.rows() == [("2n-spr", 1, 0, 0, 1), ("3n-icx", 9, 1, 1, 16)]


def test_the_least_repeatable_come_first_and_a_zero_mean_has_no_ratio(snapshot):
    rows = least_repeatable(snapshot, RELEASE).select("test", "runs", "deviation_percent", "range_percent").rows()
    assert rows == [("ethip4-base", 3, 10, 20), ("ethip4-steady", 3, 1, 2), ("ethip4-zero", 3, None, None)]


def test_rates_pair_within_one_testbed(snapshot):
    rows = rates_apart(rate_statistics(snapshot, RELEASE))
    assert rows.select("test", "testbed", "highest", "lowest", "gap_percent").rows() == [
        ("ethip4-base", "3n-icx", "mrr", "soak", 40),
        ("ethip4-steady", "3n-icx", "mrr", "ndr", 5),
    ]


def test_soak_is_compared_with_both_searches_and_stays_without_them(snapshot):
    rows = soak_against_searches(rate_statistics(snapshot, RELEASE, having="soak"))
    assert rows.select("test_id", "from_ndr_percent", pl.col("from_pdr_percent").round(2)).rows() == [
        (id_of("base", "soak"), -25, -33.33),
        (id_of("alone", "soak"), None, None),
    ]


def test_density_takes_the_last_weekly_run_before_the_release_ended(snapshot):
    rows = service_density(snapshot, RELEASE)
    assert rows.select("instances", "functions", "share", "mean", "from_1t_percent").rows() == [
        (2, 4, "1t", 4e6, None),
        (10, 1, "1t", 2e6, None),
        (2, 4, "2t", 5e6, 25),
        (1, 1, "1t", 7e6, None),
    ]
    assert rows["grid"].rle_id().to_list() == [0, 0, 0, 1]
