import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.workflows.gate.check import CheckRequest, check_build
from benchlake.etl.workflows.gate.files import check_files
from benchlake.etl.workflows.gate.measures import judge_series
from benchlake.etl.workflows.gate.summary import as_json, as_markdown
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.selection import Selection
from benchlake.models.settings import AlertRule, Settings
from benchmarks.suites.gate import NOISES, error_counts, simulated_runs, worse_tests
from tests.etl.formats import documents
from tests.raw_files import PER_PATCH, RawFiles, id_of, mrr

NAMES = {id_of(name): name for name in ("slow", "steady", "flaky", "broken", "breaks", "gone", "fresh")}


def trials(*values):
    return documents.mrr(avg=float(np.mean(values)), values=list(values))


def outcomes(judged):
    return {NAMES[row["test_id"]]: row["outcome"] for row in judged.tests.to_dicts()}


def verdicts(judged):
    return {NAMES[row["test_id"]]: row["verdict"] for row in judged.series.to_dicts()}


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    raw = RawFiles(folder / "raw")
    for build in range(1, 13):
        value = 1e6 + 2000 * (build % 3)
        raw.add(build, "slow", result=mrr(value * (0.9 if build >= 9 else 1)))
        raw.add(build, "steady", result=mrr(value))
        raw.add(build, "flaky", result=mrr(value), passed=build % 3 != 0)
        raw.add(build, "broken", passed=False)
        raw.add(build, "breaks", result=mrr(value), passed=build != 7, message="<b>|@all\n\x1b[31m")
        if build < 6:
            raw.add(build, "gone", result=mrr(value))
    for side, value in {"parent": 1e6, "current": 0.9e6}.items():
        raw.add(50, "steady", job=PER_PATCH, day=8.5, tree=f"csit_{side}/0", result=mrr(value))
    snapshot = raw.ingest(folder / "lake")

    def run(settings=None, where=(), **request):
        build = [("build", str(request.pop("build")))] if "build" in request else []
        asked = CheckRequest(Selection.parse([*build, *where]), **request)
        return check_build(LakeStore(str(folder / "lake")), snapshot, settings or Settings(), asked)

    return run


def test_a_build_is_judged_only_against_what_came_before(check):
    assert (check(build=8).status, verdicts(check(build=9))["slow"]) == ("pass", "worse")
    assert check(build=9).series["ref_n"][0] == 8
    assert verdicts(check(build=10, against="parent"))["slow"] == "no clear change"
    assert check().subject.endswith("build 12")


@pytest.mark.parametrize("request_", [{"build": 1}, {"build": 2}, {"build": 99}, {"where": [("area", "none")]}])
def test_nothing_to_compare_is_not_a_pass(check, request_):
    judged = check(**request_)
    assert judged.status == "nothing to judge"
    assert as_markdown(judged).startswith("## Nothing to judge")
    assert json.loads(as_json(judged))["status"] == judged.status


def test_only_new_failures_and_vanished_tests_are_blamed(check):
    assert outcomes(check(build=9)) == {"flaky": "flaky", "broken": "already failing"}
    assert (outcomes(check(build=7))["breaks"], check(build=7).status) == ("newly fails", "regression")
    assert "breaks" not in verdicts(check(build=7))
    assert outcomes(check(build=6))["gone"] == "vanished"
    assert outcomes(check(build=6, subset=True))["gone"] == "not run"
    assert check(build=6, where=[("test_id", id_of("steady"))]).status == "pass"


def test_names_and_messages_stay_text(check):
    line = next(line for line in as_markdown(check(build=7)).splitlines() if "@all" in line)
    assert line.replace(r"\|", "").count("|") == 5
    assert "\x1b" not in line
    assert "<b>" not in "".join(line.split("`")[::2])


def test_rules_and_the_least_change_apply(check):
    for rule in ({"watch": False}, {"least_percent": 20}):
        assert check(Settings(alerts=(AlertRule({"test_id": "*slow*"}, **rule),)), build=9).status == "pass"
    assert check(build=9, least_percent=20).status == "pass"


@pytest.mark.parametrize("against", [None, "trend"])
def test_a_patch_that_ran_one_test_once_borrows_the_trend(check, against):
    judged = check(build=50, against=against)
    assert judged.series.select("verdict", "noise_from").rows() == [("worse", "trend")]
    assert judged.tests.is_empty()


def verdict_after(history, value, better="higher", hosts="a"):
    count = len(history)
    points = pl.DataFrame(
        {
            "value": np.array([*history, value], float),
            "role": ["history"] * count + ["cmp"],
            "hosts": [hosts[run % len(hosts)] for run in range(count + 1)],
        }
    ).with_row_index("run_index")
    rows = pl.DataFrame({"better": [better], "least_percent": [1.0], "resolution": [0.0]}).with_row_index("row")
    points = points.with_columns(row=pl.lit(0, pl.UInt32), testbed=pl.lit("t"))
    return judge_series(rows, points, "trend", pl.DataFrame.clear)["verdict"].item()


QUIET = np.random.default_rng(1).normal(100, 0.3, 30)


@pytest.mark.parametrize(
    ("history", "value", "options", "verdict"),
    [
        ([], 1, {}, "too few to judge"),
        ([5], 1, {}, "too few to judge"),
        ([5] * 5, 5, {}, "no clear change"),
        ([5] * 5, 4, {}, "worse"),
        ([0] * 12, 0, {"better": "lower"}, "no clear change"),
        ([0] * 12, 2, {"better": "lower"}, "worse"),
        (QUIET, 95, {"better": "lower"}, "better"),
        (QUIET * np.where(np.arange(30) == 29, 0.5, 1), 95, {}, "worse"),
        (QUIET * np.where(np.arange(30) < 15, 2, 1), 100, {}, "no clear change"),
        (QUIET * np.where(np.arange(30) < 15, 0.5, 1), 97, {}, "worse"),
        (QUIET * np.tile([0.94, 1], 15), 94, {"hosts": "ab"}, "no clear change"),
        (QUIET * np.tile([1, 0.94], 15), 96, {"hosts": "ab"}, "worse"),
    ],
)
def test_the_trend_is_the_current_level_of_the_same_machine(history, value, options, verdict):
    assert verdict_after(history, value, **options) == verdict


def test_unchanged_builds_pass_and_a_slowdown_is_caught():
    failed, missed = error_counts(NOISES["Gaussian"], 12)
    assert (failed <= 1, missed) == (True, 0)


def test_a_lab_that_spikes_every_night_is_not_blamed_for_it():
    values = simulated_runs(0, NOISES["Gaussian"])
    values[np.arange(21) * 7, np.arange(21)] *= np.linspace(0.6, 0.7, 21)
    assert worse_tests(values) == []
    # The same spike fails a build in a lab that has had none.
    values[:, :-1] = simulated_runs(0, NOISES["Gaussian"])[:, :-1]
    assert worse_tests(values) == [140]


def test_files_need_no_lake_and_repeats_are_the_samples(tmp_path):
    raw = RawFiles(tmp_path)
    for repeat in range(3):
        for side, level in {"parent": 1e6, "current": 0.9e6}.items():
            raw.add(1, "slow", job="any name", tree=f"csit_{side}/{repeat}", result=mrr(level + 1000 * repeat))
    build = tmp_path / "any name/1"
    for ref, cmp in [(tmp_path, tmp_path), (build / "csit_parent", build / "csit_current")]:
        judged = check_files(str(ref), str(cmp), Settings(), CheckRequest())
        assert judged.series.select("verdict", "noise_from", "ref_n", "cmp_n").rows() == [("worse", "runs", 3, 3)]


@pytest.mark.parametrize(
    ("ref", "cmp", "status"),
    [
        ((100, 100.01, 100.02), (98.8, 98.81, 98.82), "pass"),
        ((100, 100.1, 100.2), (95, 95.1, 95.2), "regression"),
        ((100,), (50,), "nothing to judge"),
    ],
)
def test_trials_do_not_vouch_for_the_noise_between_runs(tmp_path, ref, cmp, status):
    raw = RawFiles(tmp_path)
    paths = [raw.add(1, job=job, result=trials(*values)) for job, values in {"old": ref, "new": cmp}.items()]
    assert check_files(*paths, Settings(), CheckRequest()).status == status


@pytest.mark.parametrize(("scatter", "verdict"), [(0.001, "worse"), (0.04, "no clear change")])
def test_tests_that_scatter_both_ways_show_the_noise_between_runs(scatter, verdict):
    gains = np.array([-0.05, *np.linspace(-scatter, scatter, 10)])
    rows = pl.DataFrame({"better": ["higher"] * len(gains), "least_percent": 1.0, "resolution": 0.0})
    rows = rows.with_row_index("row")
    sides = {"ref": np.full(len(gains), 100.0), "cmp": 100 * (1 + gains)}
    points = pl.concat(rows.select("row", role=pl.lit(role), value=values) for role, values in sides.items())
    points = points.with_columns(run_index=0, testbed=pl.lit("t"), hosts=pl.lit("a"))

    def read_trials(wanted):
        return pl.concat(wanted.select("row", "role", pl.col("value") + offset) for offset in (-0.01, 0, 0.01))

    judged = judge_series(rows, points, "parent", read_trials)
    assert judged.select("verdict", "noise_from").row(0) == (verdict, "trials")


@pytest.mark.parametrize(("repeats", "outcome"), [(2, "flaky"), (3, "newly fails")])
def test_a_flaky_test_is_blamed_if_it_fails_in_three_repeats(tmp_path, repeats, outcome):
    raw = RawFiles(tmp_path / "raw")
    for build, passed in enumerate([False, True, False, True], 1):
        raw.add(build, "flaky", passed=passed)
    for repeat in range(repeats):
        for side, passed in {"parent": True, "current": False}.items():
            raw.add(5, "flaky", job=PER_PATCH, tree=f"csit_{side}/{repeat}", passed=passed)
    snapshot = raw.ingest(tmp_path / "lake")
    assert outcomes(check_build(LakeStore(str(tmp_path / "lake")), snapshot, Settings(), CheckRequest())) == {
        "flaky": outcome
    }


@pytest.mark.parametrize(("latency", "status"), [(22, "pass"), (23, "regression")])
def test_one_step_of_a_rounded_latency_is_no_change(tmp_path, latency, status):
    raw = RawFiles(tmp_path)
    for build in (1, 2):
        for job, value in {"old": 21, "new": latency}.items():
            raw.add(build, job=job, test_id=id_of(test_type="ndrpdr"), result=documents.ndrpdr(avg=value, hdrh=""))
    assert check_files(str(tmp_path / "old"), str(tmp_path / "new"), Settings(), CheckRequest()).status == status


@pytest.mark.parametrize("job", ["bench", "pull-requests"])
def test_a_branch_is_judged_against_main_and_not_its_own_earlier_builds(tmp_path, job):
    raw = RawFiles(tmp_path / "raw")
    for build in range(1, 8):
        raw.add(build, job="bench" if build < 5 else job, result=mrr(1e6 if build < 5 else 0.9e6))
    snapshot, is_main = raw.ingest(tmp_path / "lake"), pl.col("run_index") < 4
    stream = pl.when(is_main).then("stream").otherwise(pl.lit(f"{job}@topic", pl.Categorical))
    snapshot = replace(snapshot, results=snapshot.results.with_columns(stream=stream, trending=is_main))
    judged = check_build(LakeStore(str(tmp_path / "lake")), snapshot, Settings(), CheckRequest())
    assert judged.series.select("verdict", "ref_n").rows() == [("worse", 4)]


def test_bad_paths_are_errors(tmp_path):
    raw = RawFiles(tmp_path)
    good, bad = raw.add(1), raw.put("bad.info.json", b"{")
    with pytest.raises(BenchlakeError, match=r"bad\.info\.json"):
        check_files(good, bad, Settings(), CheckRequest())
    with pytest.raises(UsageError, match="csit_parent"):
        check_files(good, good, Settings(), CheckRequest())


def test_the_command_names_the_node_and_leaves_the_lake_alone(benchlake, demo_lake, tmp_path):
    def state():
        return {path: path.stat().st_mtime_ns for path in demo_lake.rglob("*")}

    before, summary = state(), tmp_path / "summary.md"
    done = benchlake("check", "--lake", demo_lake, "--where", "kind=verify", "--json", "--summary", summary)
    assert (done.returncode, json.loads(done.stdout)["suspect"]) == (3, "ip6-lookup")
    assert "### Nodes that moved" in summary.read_text()
    assert benchlake("check", "--lake", demo_lake, "--build", "none").returncode == 4
    assert state() == before
