"""A normalised comparison never sets a scaled value against one as measured."""

import pytest

from benchlake.etl.queries.comparisons import Question, compare
from benchlake.models.comparison import UNCLEAR, WORSE
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from tests.raw_files import RawFiles, mrr


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """Each testbed forwards 10 Mpps in one release, and 8 in the next."""
    folder = tmp_path_factory.mktemp("lab")
    raw = RawFiles(folder / "raw")
    for testbed in ("3n-icx", "3n-new", "3n-odd"):
        for release, rate in (("2606", 10e6), ("2610", 8e6)):
            for build in range(1, 5):
                job = f"csit-vpp-perf-report-iterative-{release}-{testbed}"
                raw.add(build, job=job, result=mrr(rate + build * 1e3), dut_version=f"26.{release[2:]}-release")
    return raw.ingest(folder / "lake")


def rows_of(snapshot, ref, cmp, frequencies=None):
    question = Question.parse(snapshot, ref, cmp, Selection((("metric", "mrr"),)), normalise=True)
    return compare(snapshot, question, Settings(frequencies=frequencies or {})).rows


@pytest.mark.parametrize("testbeds", [("3n-icx", "3n-new"), ("3n-new", "3n-icx"), ("3n-odd", "3n-new")])
def test_two_testbeds_need_both_frequencies(snapshot, testbeds):
    ref, cmp = ([f"testbed={name}", "release=2610"] for name in testbeds)
    with pytest.raises(UsageError, match=r"3n-new.*frequencies"):
        rows_of(snapshot, ref, cmp)
    assert rows_of(snapshot, ref, cmp, {"3n-new": 2.6, "3n-odd": 2.6})["verdict"].to_list() == [UNCLEAR]


def test_one_testbed_is_judged_without_its_frequency_and_its_row_says_so(snapshot):
    rows = rows_of(snapshot, ["release=2606"], ["release=2610"])
    assert rows["verdict"].to_list() == [WORSE] * 3
    as_measured = {testbed for testbed, remark in rows.select("testbed", "remark").rows() if remark}
    assert as_measured == {"3n-new", "3n-odd"}
