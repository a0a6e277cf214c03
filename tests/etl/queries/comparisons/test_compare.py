"""Comparisons of one small made-up lab, in which each test has a story."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from benchlake.dash_app.app import create_app
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons import (
    DOWNLOADS,
    Question,
    compare,
    filter_and_sort,
    side_texts,
    write,
)
from benchlake.etl.queries.comparisons.question import newest_within
from benchlake.etl.queries.findings.review import Review
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from tests.dash_app.page_requests import request_to
from tests.etl.formats import documents
from tests.raw_files import RawFiles, id_of, mrr

STEADY = [100.0, 101.0, 99.0, 100.5, 99.5]
FORMULA = "=SUM(A1)|<b>*x*"
# name: the runs of each release. None is a failure.
STORIES = {
    "same": (STEADY, STEADY[::-1]),
    "slower": (STEADY, [90.0, 91.5, 89.0, 90.2, 88.0]),
    "faster": (STEADY, [value * 1.2 for value in STEADY]),
    "slight": ([100.0, 100.01, 100.02], [100.5, 100.51, 100.52]),
    "constant": ([0.1] * 3, [0.1] * 5),
    "zero": ([0.0] * 3, STEADY),
    "once": ([100.0], [50.0]),
    "trended": ([100.0], [80.0]),
    "spiky": (STEADY, [*STEADY[:4], 10.0]),
    "flaky": (STEADY, [100.0, None, 101.0, None, 99.0]),
    "broken": (STEADY, [None, None]),
    "gone": (STEADY, []),
    "fresh": ([], STEADY),
    FORMULA: (STEADY, STEADY),
}


def job(release, testbed="3n-icx"):
    return f"csit-vpp-perf-report-iterative-{release}-{testbed}"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return tmp_path_factory.mktemp("lab") / "lake"


@pytest.fixture(scope="module")
def snapshot(lake):
    raw = RawFiles(lake.parent / "raw")

    def runs(release, name, values, first=1, testbed="3n-icx", **fields):
        fields = {"dut_version": f"{release[:2]}.{release[2:]}-release", "job": job(release, testbed)} | fields
        for build, value in enumerate(values, first):
            result = value if isinstance(value, dict) else mrr(value or 0.0)
            raw.add(build, name, passed=value is not None, message="No link" * (value is None), result=result, **fields)

    for name, sides in STORIES.items():
        for release, values in zip(("2606", "2610"), sides, strict=True):
            runs(release, name, values, **({"test_id": name} if name == FORMULA else {}))
    for release, delay in (("2606", 50), ("2610", 70)):
        results = [documents.ndrpdr(avg=delay + step) for step in range(3)]
        runs(release, "delay", results, test_id=id_of("delay", "ndrpdr"))
    runs("2610", "same", [1.0, 2.0], 6, dut_version="26.10-rc1~3-gabcdef012")
    runs("2610", "slower", [95.0, 95.0], 8, dut_version="26.06-release")
    runs("2610", "same", [200.0, 202.0], test_id=id_of("same", cores="2c"))
    for topology, value in (("2n1l-", 130.0), ("2n-", 140.0)):
        avf = f"tests.vpp.perf.ip4.{topology}100ge2p1e810cq-avf-ethip4-same-mrr.64b-1c-avf-ethip4-same-mrr"
        runs("2610", "", [value, value + 1], testbed="2n-spr", test_id=avf)
    for build, value in enumerate(STEADY * 2, 91):
        raw.add(build, "trended", result=mrr(value))
    return raw.ingest(lake)


def ask(snapshot, ref="", cmp="", where=(), **options):
    question = Question.parse(snapshot, ref.split(), cmp.split(), Selection.parse(where), **options)
    return compare(snapshot, question, Settings())


@pytest.fixture(scope="module")
def releases(snapshot):
    return ask(snapshot)


def written(lake, comparison, form, *choice):
    review = Review(request_to(LakeStore(str(lake))), comparison)
    return write(review.listing(filter_and_sort(review.rows, *choice)), form)


def row(comparison, name):
    return comparison.rows.row(by_predicate=pl.col("test_id") == id_of(name), named=True)


def test_verdicts_of_the_latest_release(releases):
    assert releases.labels == ("release 2606", "release 2610")
    wanted = {"same": UNCLEAR, "slower": WORSE, "faster": BETTER, "slight": UNCLEAR, "constant": UNCLEAR}
    wanted |= {"zero": BETTER, "once": TOO_FEW, "trended": WORSE, "spiky": UNCLEAR, "flaky": UNCLEAR}
    assert {name: row(releases, name)["verdict"] for name in wanted} == wanted
    borrowed = releases.rows.filter("borrowed_noise").select("test_id", "noise_from").rows()
    assert borrowed == [(id_of("trended"), "its trend"), (id_of("once"), "tests like it")]
    assert releases.rows.filter(metric="latency_forward_50_avg")["verdict"].to_list() == [WORSE]


def test_statistics_agree_with_scipy(releases):
    ref, cmp = map(np.array, STORIES["slower"])
    found, wanted = row(releases, "slower"), stats.ttest_ind(cmp, ref, equal_var=False)
    assert found["p_value"] == pytest.approx(wanted.pvalue)
    assert (found["change_low"], found["change_high"]) == pytest.approx(tuple(wanted.confidence_interval()))
    assert (found["ref_stdev"], found["cmp_mean"], found["cmp_n"]) == pytest.approx((ref.std(), cmp.mean(), 5))
    deviation = 100 * cmp.mean() / ref.mean() * np.hypot(stats.variation(ref), stats.variation(cmp))
    assert found["change_stdev"] == pytest.approx(deviation)


def test_a_zero_reference_keeps_its_row_and_says_why(lake, releases):
    assert row(releases, "zero")["change_percent"] is None
    assert "zero" in row(releases, "zero")["remark"]
    for form in DOWNLOADS:
        text = written(lake, releases, form).decode().lower()
        assert "ethip4-zero" in text
        assert "nan" not in text
        assert "inf" not in text


def test_failures_are_listed_and_never_zeros(snapshot, releases):
    assert [row(releases, "flaky")[name] for name in ("cmp_mean", "cmp_n", "cmp_failed")] == [100, 3, 2]
    for comparison in (releases, ask(snapshot, where=[("metric", "mrr")])):
        listed = comparison.unpaired.filter(testbed="3n-icx").select("test_id", "status", "side").rows()
        assert sorted(listed) == [
            (id_of("broken"), "failed", "cmp"),
            (id_of("fresh"), "new", "cmp"),
            (id_of("gone"), "vanished", "ref"),
            (id_of("same", cores="2c"), "new", "cmp"),
        ]


def test_the_geometric_mean_covers_like_pairs(releases):
    rows = releases.rows.filter(pl.col("ref_mean") > 0, area="ip4", family="throughput")
    means = releases.summary.means.filter(area="ip4")
    wanted = 100 * (stats.gmean(rows["cmp_mean"] / rows["ref_mean"]) - 1)
    assert means.filter(family="throughput")["change_percent"].item() == pytest.approx(wanted)
    assert means.filter(family="latency")["gain_percent"].item() < 0
    assert means["suite"].count() == 0


def test_a_candidate_counts_only_when_named(snapshot, releases):
    assert row(releases, "same")["cmp_mean"] == 100
    named = ask(snapshot, "release=2606", "release=2610 dut_version=26.10-rc1~3-gabcdef012")
    assert row(named, "same")["cmp_mean"] == 1.5


def test_a_rerun_splits_software_from_environment(releases):
    found = row(releases, "slower")
    assert found["environment_percent"] == pytest.approx(-5)
    assert found["software_percent"] == pytest.approx(100 * (found["cmp_mean"] / 95 - 1))
    assert releases.rows["software_percent"].count() == 1


@pytest.mark.parametrize(
    ("ref", "cmp", "changes"),
    [
        ("cores=1c", "cores=2c", [101]),
        ("metric=ndr", "metric=pdr", [100]),
        ("testbed=3n-icx driver=dpdk cores=1c", "testbed=2n-spr driver=avf", [30.5, 40.5]),
        ("testbed=3n-icx", "testbed=2n-spr", []),
        (f"job={job('2610')} driver=dpdk cores=1c", f"job={job('2610', '2n-spr')} driver=avf", [30.5, 40.5]),
        ("metric=ndr", "metric=pdr_bandwidth", []),
        ("test=ethip4-faster", "test=ethip4-flaky", [100 / 1.2 - 100]),
    ],
)
def test_pairs_are_alike_but_for_what_differs(snapshot, ref, cmp, changes):
    comparison = ask(snapshot, ref, cmp, [("release", "2610")])
    assert all(len(side.series) for side in comparison.sides)  # or a lack of pairs would prove nothing
    found = comparison.rows
    assert sorted(found["change_percent"]) == pytest.approx(changes)
    assert found["key"].is_unique().all()


def test_releases_are_not_paired_across_testbeds(tmp_path):
    raw = RawFiles(tmp_path / "raw")
    raw.add(job=job("2606", "3n-icx"))
    raw.add(job=job("2610", "2n-spr"))
    found = ask(raw.ingest(tmp_path / "lake"))
    assert (len(found.rows), found.unpaired["status"].to_list()) == (0, ["vanished", "new"])


def test_normalising_and_dropping_outliers(snapshot, releases):
    changed = ask(snapshot, normalise=True, drop_outliers=True)
    found = row(changed, "spiky")
    assert (found["cmp_n"], found["cmp_mean"]) == pytest.approx((4, np.mean(STEADY[:4]) * 2 / 2.6))
    assert found["key"] == row(releases, "spiky")["key"]
    assert changed.values.filter("outlier", key=found["key"])["value"].to_list() == pytest.approx([10 * 2 / 2.6])
    assert row(ask(snapshot, least_percent=0.2), "slight")["verdict"] == BETTER


def test_without_releases_the_newest_build_is_compared(snapshot):
    question = newest_within(snapshot, Selection.parse([("kind", "daily")]))
    assert question.labels == ("build 99", "build 100")
    assert row(compare(snapshot, question, Settings()), "trended")["verdict"] == UNCLEAR


def test_dates_and_overlapping_sides(snapshot):
    dates = ask(snapshot, "since=2026-04-02 until=2026-04-04", "since=2026-04-05")
    assert side_texts(dates.question.ref) == ["since=2026-04-02", "until=2026-04-04"]
    assert dates.rows.select("ref_n", "cmp_n").rows() == [(3, 7)]
    assert ask(snapshot, "", "build=100", [("kind", "daily")]).rows.select("ref_n", "cmp_n").rows() == [(9, 1)]
    with pytest.raises(UsageError, match="same results"):
        ask(snapshot, "release=2610", "release=rls2610")


def test_repeats_within_a_run_are_one_value(tmp_path):
    raw = RawFiles(tmp_path / "raw")
    for side, level in (("parent", 100.0), ("current", 90.0)):
        for repeat in range(3):
            fields = {"job": "vpp-csit-verify-perf-master-ubuntu2404-x86_64-3n-icx", "result": mrr(level + repeat)}
            raw.add(tree=f"csit_{side}/{repeat}", **fields)
    found = ask(raw.ingest(tmp_path / "lake"), "side=parent", "side=current")
    assert found.rows.select("ref_mean", "ref_n", "cmp_mean", "verdict").rows() == [(101, 1, 91, TOO_FEW)]


def test_nothing_selected_is_an_empty_table_and_a_warning(lake, snapshot):
    nothing = ask(snapshot, "release=2602", "release=2702")
    assert nothing.rows.is_empty()
    assert "no result has release=2602" in nothing.warnings[0]
    assert all(written(lake, nothing, form) for form in DOWNLOADS)


def test_downloads_follow_the_rows_and_keep_text_as_text(lake, releases):
    files = {form: written(lake, releases, form, ["unclear,worse"], "-change_percent", "MRR") for form in DOWNLOADS}
    plain, csit, raw = (pd.read_csv(io.BytesIO(files[form])) for form in ("csv", "csit", "raw"))
    assert plain["change_percent"].is_monotonic_decreasing
    assert set(plain["verdict"]) == {UNCLEAR, WORSE}
    assert f"'{FORMULA}" in set(plain["test_id"]) & set(raw["test_id"])
    assert files["csit"].startswith(b",Test Name,release 2606 [Mpps] Mean,release 2606 [Mpps] Stdev,release 2610 [")
    assert list(csit["release 2610 [Mpps] Mean"] * 1e6) == pytest.approx(list(plain["cmp_mean"]))
    assert f"'{FORMULA}" in set(csit["Test Name"])
    assert list(raw[raw["side"] == "cmp"].groupby("key", sort=False)["value"].mean()) == pytest.approx(
        list(plain["cmp_mean"])
    )
    assert "<td>=SUM(A1)|&lt;b&gt;*x*</td>" in MarkdownIt().enable("table").render(files["markdown"].decode())
    assert id_of("gone") in files["text"].decode()


def test_the_command_and_the_api_agree(snapshot, lake, benchlake):
    options = "--ref release=2606 --cmp release=2610 --verdict worse,better --sort -cmp_mean --normalise --format csv"
    printed = benchlake("compare", "--lake", lake, *options.split())
    assert "--unpaired" in printed.stderr
    client = create_app(Settings(lake=str(lake))).test_client()
    address = "/api/v1/compare?ref=release=2606&cmp=release=2610&verdict=worse,better&sort=-cmp_mean&normalise=on"
    assert client.get(f"{address}&format=csv").text == printed.stdout
    assert json.loads(client.get(address).text)["total"] == printed.stdout.count("\n") - 1 == 5
    assert client.get(f"{address}&unpaired=true").json["rows"][0]["status"] == "failed"
    unexplained = benchlake("compare", "--lake", lake, "--unexplained", "--format", "csv").stdout
    assert unexplained == client.get("/api/v1/compare?unexplained=on&format=csv").text
    assert list(pd.read_csv(io.StringIO(unexplained))["verdict"]) == [WORSE] * 3
    for wrong in ("ref=2606", "ref=relase=1", "least=nan", "least=x", "verdict=bad", "sort=x", "family=x"):
        assert client.get(f"/api/v1/compare?{wrong}").status_code == 400, wrong
