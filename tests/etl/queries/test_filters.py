import polars as pl
import pytest

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.measurements import export, export_batches
from benchlake.etl.queries.telemetry.samples import telemetry_batches
from benchlake.etl.queries.trends.changes import changes
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection, split_pairs
from tests.raw_files import RawFiles, compressed, id_of, sample

RELEASE_JOB = "csit-vpp-perf-report-iterative-2606-2n-spr"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters")
    raw = RawFiles(folder / "raw")
    raw.add(1, tags=["A", "B"], telemetry=[compressed([sample(1), sample(2, "vpp.runtime.calls")])])
    raw.add(2, test_id=id_of("l2bdbase", area="l2", cores="2c"), tags=["A"], hosts=["192.0.2.9"])
    raw.add(3, job=RELEASE_JOB, dut_version="26.06-release")
    raw.add(4, job="lint, fast", passed=False, dut_version="26.10-rc0~1-gabcdef012~b42")
    return raw.ingest(folder / "lake"), LakeStore(str(folder / "lake"))


def select(*filters, **bounds):
    return Selection.parse(split_pairs(filters), **bounds)


@pytest.mark.parametrize(
    ("filters", "builds"),
    [
        ([], "1234"),
        (["Testbed=3N-ICX"], "12"),
        (["testbed=3n-icx", "cores=1c"], "1"),
        (["build=1, 3"], "13"),
        (["build=1", "build=3"], "13"),
        (["tag=a"], "12"),
        (["tag=a", "tag=b"], "1"),
        (["host=192.0.2.9"], "2"),
        (["release=2606"], "3"),
        (["release=rls2606"], "3"),
        (["release=26.06"], "3"),
        (["kind=daily", "area=l2", "frame-size=64B"], "2"),
        (["commit=11c5a0d"], "12"),
        (["commit=11c5a0d6e0123456789"], "12"),
        (["dut_version=26.10-rc0~1-gabcdef012"], "4"),
        (["job=lint, fast"], "4"),
        (["metric=mrr"], "123"),
        (["test=.*"], ""),
    ],
)
def test_filters(lab, filters, builds):
    assert "".join(export(lab[0], select(*filters))["build"]) == builds


@pytest.mark.parametrize(
    ("bounds", "builds"),
    [
        ({"since": "2026-01-03", "until": "2026-01-04"}, "23"),
        ({"until": "2026-01-03T12:00:00Z"}, "12"),
        ({"since": "2026-01-03T14:00:01+02:00"}, "34"),
        ({"since": "9999d"}, "1234"),
    ],
)
def test_both_time_bounds_are_inclusive(lab, bounds, builds):
    assert "".join(export(lab[0], select(**bounds))["build"]) == builds


def test_bounds_in_the_wrong_order_are_refused():
    with pytest.raises(UsageError, match="swap"):
        select(since="2026-01-02", until="2026-01-01")


@pytest.mark.parametrize(
    ("metric", "values"), [("mrr", [1, 2]), ("VPP.runtime.calls", [2]), ("mrr,vpp.runtime.clocks", [1]), ("no", [])]
)
def test_a_telemetry_metric_is_a_counter_or_a_measurement(lab, metric, values):
    snapshot, lake = lab
    assert pl.concat(telemetry_batches(lake, snapshot, select(f"metric={metric}")))["value"].to_list() == values


@pytest.mark.parametrize(
    ("metric", "said"),
    [("vpp.runtime.clock", ["did you mean vpp.runtime.clocks?"]), ("no", ["metric='no'"]), ("vpp.runtime.calls", [])],
)
def test_a_misspelt_telemetry_metric_is_named(lab, metric, said):
    (snapshot, lake), heard = lab, []
    list(telemetry_batches(lake, snapshot, select(f"metric={metric}"), heard.append))
    assert all(line.endswith(ending) for line, ending in zip(heard, said, strict=True))


def test_an_empty_answer_keeps_its_columns(lab):
    snapshot, lake = lab
    for ask in (export, lambda *given: pl.concat(telemetry_batches(lake, *given))):
        full = ask(snapshot, select())
        empty = ask(snapshot, select("build=0"))
        assert (full.is_empty(), empty.is_empty()) == (False, True)
        assert empty.columns == full.columns


def test_a_lake_without_changes_still_has_their_columns(lab):
    found = changes(lab[0], select())
    assert found.is_empty()
    assert found.columns[:6] == ["testbed", "test_id", "metric", "start_time", "direction", "change_percent"]


def test_batches_make_the_whole(lab):
    batches = list(export_batches(lab[0], select(), size=3))
    assert [len(batch) for batch in batches] == [3, 1]
    assert pl.concat(batches).equals(export(lab[0], select()))
