"""Environments, calibration, other telemetry and aliases, from plain files to alerts and the testbed's figures."""

import json
from datetime import timedelta
from random import Random

import polars as pl
import pyarrow.parquet as pq
import pytest

from benchlake.etl.analysis.alerts.summary import OTHER_CPU
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.analysis.refresh import refresh_snapshot
from benchlake.etl.ingest import pipeline
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.lake.details import read_details
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.lab import testbeds
from benchlake.etl.storage import Access
from benchlake.etl.workers.executors import Executor
from benchlake.models.causes.signals import compare_signals
from benchlake.models.environments import decode, differences
from benchlake.models.history.aliases import present_name
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from tests.raw_files import DAY_ZERO

BUILDS, STEP = 24, 14


def load(folder, results_of, builds=range(BUILDS), **settings):
    """`results_of(build, noise)` gives a build's results in the plain format."""
    for build in builds:
        random = Random(build)
        results = results_of(build, lambda random=random: random.gauss(1, 0.004))
        shared = {"time": (DAY_ZERO + timedelta(days=build)).isoformat(), "commit": f"{build:040x}"}
        path = folder / "raw" / "bench" / str(build) / "tests" / "all.info.json"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps({"benchlake": 1, **shared, "results": results}))
    lake = LakeStore(str(folder / "lake"))
    pipeline.ingest(lake, [Source(str(folder / "raw"), Access())], Settings(**settings), Executor(), IngestOptions())
    return lake, load_snapshot(lake)


def timed(value, test="parse", **more):
    return {"test": test, "metric": "time", "value": value, "unit": "s", "better": "lower", **more}


def calibration(value, **environment):
    return timed(value, "calibration", tags=["CALIBRATION"], environment=environment)


def test_calibration_gives_its_run_an_environment_and_is_no_test(tmp_path):
    def results(build, noise):
        is_new = build >= STEP
        machine = {"kernel": "6.9" if is_new else "6.8", "memory": "8 GiB" if build < 5 else "9 GiB"}
        return [timed((1 + 0.2 * is_new) * noise()), calibration((1 + (build >= 7)) * noise(), **machine)]

    load(tmp_path, results, range(BUILDS - 1))
    _, snapshot = load(tmp_path, results, [BUILDS - 1])
    assert snapshot.tests["test_id"].to_list() == ["parse"]
    assert snapshot.runs["passed"].to_list() == [1] * BUILDS
    assert decode(snapshot.results["environment"][-1]) == {"kernel": "6.9", "memory": "9 GiB"}
    assert snapshot.alerts["hints"].to_list() == [["The kernel changed from 6.8 to 6.9."]]
    found = testbeds.Testbeds(snapshot, Selection())
    assert found.calibrations["build"].to_list() == list(map(str, range(BUILDS)))
    assert found.events.select("what", "build").rows() == [("kernel", str(STEP)), ("memory", "5")]


@pytest.mark.parametrize("builds_on_it", [1, 10])
def test_a_move_to_another_cpu_is_not_blamed_on_the_code(tmp_path, builds_on_it):
    def results(build, noise):
        is_new = build >= BUILDS - builds_on_it
        return [timed((1 + 0.3 * is_new) * noise(), environment={"cpu": "B" if is_new else "A"})]

    (alert,) = load(tmp_path, results)[1].alerts.to_dicts()
    assert (alert["cause"], alert["hints"]) == (OTHER_CPU, ["The CPU model changed from A to B."])


@pytest.mark.parametrize(("seed", "slowdown"), [(1, 0), (3, 0.08)])
def test_hosted_runners_that_alternate_hide_nothing_and_raise_nothing(tmp_path, seed, slowdown):
    random = Random(seed)
    cpus = [cpu for turn in range(BUILDS) for cpu in "AB"[turn % 2] * random.randint(1, 4)]

    def results(build, noise):
        value = {"A": 1, "B": 1.3}[cpus[build]] * (1 + slowdown * (build >= STEP)) * noise()
        return [timed(value, environment={"cpu": cpus[build]}, hosts=[f"runner-{build}"])]

    _, snapshot = load(tmp_path, results)
    assert snapshot.alerts["change_percent"].to_list() == pytest.approx([8] if slowdown else [], abs=1)
    assert not any(snapshot.alerts["hints"].list.len())
    found = testbeds.Testbeds(snapshot, Selection())
    assert sorted(found.machines["machine"]) == ["A", "B"]
    assert found.overview()["sibling_percent"].item() == pytest.approx(27, abs=4.5)
    assert found.overview()["noise_percent"].item() == pytest.approx(0.4, abs=0.2)
    assert "cpu" not in found.events["what"]


@pytest.mark.parametrize("growth", [0, 1])
def test_an_alert_says_which_other_telemetry_moved(tmp_path, growth):
    def results(build, noise):
        is_new = build >= STEP
        values = {"queue{side='rx'}": 100 * (1 + growth * is_new) * noise(), "up_total{}": build, "rss{}": noise()}
        lines = [f"{name} {value} 1767268800000" for name, value in values.items()]
        return [timed((1 + 0.2 * is_new) * noise(), telemetry=lines)]

    (alert,) = load(tmp_path, results)[1].alerts.to_dicts()
    assert alert["suspect"] is None
    assert alert["cause"].startswith(
        "Telemetry that moved with it: queue{side=rx} from " if growth else "Telemetry does not explain this"
    )
    assert "up_total" not in alert["cause"]
    assert "rss" not in alert["cause"]


def test_a_timed_command_is_told_in_its_own_units(tmp_path):
    def results(build, noise):
        size = 1 + (build >= 6)
        usage = (f"process_user_seconds {0.02 * size} 1", "process_peak_memory_bytes 5000000 1")
        return [timed(size * noise(), telemetry=usage)]

    causes = load(tmp_path, results, range(10))[1].alerts["cause"].to_list()
    assert causes == ["Telemetry that moved with it: user CPU time from 20 ms to 40 ms (+100%)."]


def test_noise_is_rarely_taken_for_a_move():
    random = Random(0)
    rows = [(0, run >= 3, run, str(signal), random.gauss(1, 0.2)) for signal in range(2000) for run in range(6)]
    found = compare_signals(pl.DataFrame(rows, ["change", "is_after", "result_index", "signal", "value"], orient="row"))
    assert found["moved"].mean() < 0.005


def test_aliases_join_histories_and_leave_the_files_alone(tmp_path):
    def results(build, noise):
        name, value = ("new/big", 1.2) if build >= STEP else ("old/big", 1)
        return [timed(value * noise(), name, samples=[value, value])]

    lake, apart = load(tmp_path, results, range(BUILDS - 1))
    files = lake.revisions()
    assert (len(apart.series), len(apart.alerts)) == (2, 0)
    load(tmp_path, results, [], aliases={"old/*": "new/*"})
    assert lake.revisions() == files
    _, joined = load(tmp_path, results, [BUILDS - 1], aliases={"old/*": "new/*"})
    assert joined.series.select("test_id", "test", "count").rows() == [("new/big", "new/big", BUILDS)]
    assert set(joined.results["test"]) == {"new/big"}
    assert joined.alerts["direction"].to_list() == ["regression"]
    assert len(pl.concat(read_details(lake, "measurements", joined.results, ["trials"]))) == BUILDS
    assert set(load(tmp_path, results, [])[1].results["test"]) == {"old/big", "new/big"}


def test_an_alias_costs_no_alert_its_id(tmp_path):
    _, before = load(tmp_path, lambda build, noise: [timed((1 + (build >= 6)) * noise())], range(10))
    _, after = load(tmp_path, None, [], aliases={"parse": "read"})
    assert after.tests["test_id"].to_list() == ["read"]
    assert after.alerts["id"].item() == before.alerts["id"].item()


def test_a_run_with_both_names_keeps_both(tmp_path):
    _, snapshot = load(tmp_path, lambda *_: [timed(1, "a"), timed(2, "b")], [0], aliases={"a": "b"})
    assert snapshot.tests["test_id"].to_list() == ["a", "b"]


def test_aliases_chain_and_the_most_specific_wins():
    aliases = {"a": "b", "b": "c", "parse*": "parser*", "parse/x": "y"}
    names = [present_name(name, aliases) for name in ("a", "parse/1", "parser/1", "parse/x", "z")]
    assert names == ["c", "parser/1", "parser/1", "y", "z"]


@pytest.mark.parametrize("aliases", [{"a": "b", "b": "a"}, {"a": "a"}, {"a*": "b"}, {"a": ""}])
def test_aliases_that_cannot_work_are_refused(aliases):
    with pytest.raises(ValueError, match="the alias 'a"):
        Settings(aliases=aliases)


def test_a_column_that_a_file_lacks_is_null(tmp_path):
    lake, _ = load(tmp_path, lambda *_: [timed(1, environment={"cpu": "A"})], [0, 1])
    path = tmp_path / "lake" / "results" / "job=bench" / "0.parquet"
    footer = pq.read_metadata(path).metadata
    pq.write_table(pq.read_table(path, partitioning=None).drop("environment").replace_schema_metadata(footer), path)
    assert refresh_snapshot(lake, Settings(), Executor()) == []
    assert load_snapshot(lake).results["environment"].to_list() == [None, '{"cpu": "A"}']


def test_only_the_words_that_differ_in_a_command_line_are_told():
    (found,) = differences({"kernel_command_line": "a b", "cpu": "A"}, {"kernel_command_line": "a c"})
    assert found.text == "The kernel command line gained c and lost b."
