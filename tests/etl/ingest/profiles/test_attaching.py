"""Profiles reach their results, once, whenever they come; and no profile can lose a result."""

import gzip
import itertools
import json
import shutil

import pytest

from benchlake import Lake
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest.context.labels import Labels
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.profiles import read_profiles
from benchlake.etl.storage.disk import DiskStorage
from tests.etl.ingest.test_interruptions import Killed, before_write
from tests.plain_files import entry, exported, stored, write, write_csv
from tests.profiled_results import attached, folded, given, profile_files, write_profile
from tests.raw_files import RawFiles, id_of, ingest

RUN = {"job": "nightly", "build": 1, "time": "2026-03-01T00:00:00Z"}


def results(folder, *entries, **shared):
    return write(folder / "out.json", *entries, **RUN | shared)


def files_of(lake):
    return {path: path.stat().st_mtime_ns for path in lake.glob("*/job=*/*.parquet")}


def test_the_option_attaches_one_merged_profile_to_all_results(benchlake, tmp_path, lake):
    (tmp_path / "bench.txt").write_text("BenchmarkA-2 100 10 ns/op\nBenchmarkB-2 100 20 ns/op\n")
    write_profile(tmp_path / "one", "scan", 3)
    (tmp_path / "two").write_bytes(gzip.compress(folded("scan", 4) + folded("pack", 1)))
    options = ("--profile", "one", "--profile", "two", "--profile", "./one")
    done = benchlake("ingest", "bench.txt", *options, "--lake", lake, "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout).items() >= {"results": 2, "profiles": 1, "rejected": 0}.items()
    assert list(attached(lake).values()) == [{"scan": 7, "pack": 1}] * 2
    assert stored(lake, "has_profile", "shares_profile") == [(True, True)] * 2
    assert len(profile_files(lake)) == 1
    store = LakeStore(str(lake))
    first, second = read_profiles(store, load_snapshot(store).results).values()
    assert first is second


def test_the_option_is_for_one_source_and_one_run_of_a_folder(benchlake, tmp_path, lake):
    files = [write(tmp_path / "raw" / f"{build}.json", build=build) for build in (1, 2)]
    profile = write_profile(tmp_path / "cpu.folded", "scan")
    done = benchlake("ingest", *files, "--profile", profile, "--lake", lake)
    assert (done.returncode, "each SOURCE by itself" in done.stderr) == (2, True)
    report = ingest(lake, tmp_path / "raw", profiles=given(profile))
    assert (report.results, "the folder holds 2 runs" in report.errors[0]) == (2, True)
    assert not profile_files(lake)


def test_a_result_s_own_profile_comes_before_that_of_its_file(tmp_path, lake):
    for leaf in ("own", "top", "more"):
        write_profile(tmp_path / "profiles" / leaf, leaf)
    own = entry(test="a", profile="profiles/own")
    both = entry(test="b", profile=["./profiles/own", "profiles\\more"])
    ingest(lake, results(tmp_path, own, both, entry(test="c"), profile="profiles/top"))
    assert attached(lake) == {"a": {"own": 5}, "b": {"own": 5, "more": 5}, "c": {"top": 5}}
    assert stored(lake, "shares_profile") == [(False,)] * 3


def test_numbered_trials_pool_their_profiles(tmp_path, lake):
    trials = [entry(trial=n, profile=write_profile(tmp_path / f"{n}.folded", "scan", n).name) for n in (1, 2)]
    ingest(lake, results(tmp_path, *trials))
    assert attached(lake) == {"parse": {"scan": 3}}
    unnumbered = results(tmp_path, entry(profile="web.small"), entry(20, profile="web.large"), build=2)
    assert "`param.profile`" in ingest(lake, unnumbered).rejected_files[0].cause


@pytest.mark.parametrize("names", [("debug", "release"), ("4.1", "5.2"), (1, 2)])
def test_a_profile_that_is_no_path_is_a_parameter(tmp_path, lake, names):
    assert ingest(lake, results(tmp_path, *(entry(profile=name) for name in names))).status == "ok"
    assert attached(lake) == {f"parse[profile={name}]": None for name in names}


@pytest.mark.parametrize("is_history", [False, True])
def test_a_late_profile_is_attached_and_nothing_is_added_twice(tmp_path, lake, is_history):
    builds = range(1, 13 if is_history else 2)
    rows = [(build, f"2026-03-{build:02}", 10, f"{build}.folded") for build in builds]
    write_csv(tmp_path / "raw" / "all.csv", "build,time,value,profile", rows)
    for build in builds[1:]:
        write_profile(tmp_path / "raw" / f"{build}.folded", "scan", build)
    report = ingest(lake, tmp_path / "raw")
    assert (report.status, report.results, report.profiles) == ("rejected", len(builds), len(builds) - 1)
    assert report.rejected_files[0].url.endswith("raw/1.folded")
    assert "no such file" in report.rejected_files[0].cause
    assert ingest(lake, tmp_path / "raw").status == "ok"

    write_profile(tmp_path / "raw" / "1.folded", "scan", 1)
    report = ingest(lake, tmp_path / "raw")
    assert (report.status, report.results, report.profiles) == ("ok", 0, 1)
    assert attached(lake, "build") == {str(build): {"scan": build} for build in builds}
    before = files_of(lake)
    (tmp_path / "raw" / "1.folded").unlink()
    report = ingest(lake, tmp_path / "raw")
    assert (report.status, report.profiles, files_of(lake)) == ("ok", 0, before)


def test_another_profile_needs_replace_and_other_figures_lose_theirs(tmp_path, lake, caplog):
    file = results(tmp_path)
    first = given(write_profile(tmp_path / "first", "first"))
    second = given(write_profile(tmp_path / "second", "second"))
    ingest(lake, file)
    assert ingest(lake, file, profiles=first).profiles == 1
    before = files_of(lake)
    assert ingest(lake, file, profiles=first).profiles == ingest(lake, file, profiles=second).profiles == 0
    assert (caplog.text.count("pass --replace"), files_of(lake)) == (1, before)
    ingest(lake, file, replace=True)
    ingest(lake, results(tmp_path, commit="abc1234"))
    assert attached(lake) == {"parse": {"first": 5}}
    ingest(lake, file, profiles=second, replace=True)
    assert attached(lake) == {"parse": {"second": 5}}

    before = profile_files(lake)
    third = given(write_profile(tmp_path / "third", "third"))
    assert ingest(lake, results(tmp_path, entry(20)), profiles=third).status == "rejected"
    assert (attached(lake), profile_files(lake)) == ({"parse": {"second": 5}}, before)
    ingest(lake, file, replace=True)
    assert (attached(lake), exported(lake)) == ({"parse": None}, [20])


def test_a_later_profile_needs_no_repeat_of_the_first_options(tmp_path, lake):
    file = results(tmp_path)
    ingest(lake, file, labels=Labels("1.2", "abc1234", repository="https://example.org/app"))
    ingest(lake, file, profiles=given(write_profile(tmp_path / "cpu", "scan")))
    expected = ("1.2", "abc1234", "https://example.org/app", True)
    assert stored(lake, "dut_version", "commit", "repository", "has_profile") == [expected]


def test_a_build_number_of_two_branches_keeps_their_profiles_apart(tmp_path, lake):
    for branch in ("main", "topic"):
        profile = given(write_profile(tmp_path / f"{branch}.folded", branch))
        ingest(lake, results(tmp_path, branch=branch), profiles=profile)
    assert attached(lake, "branch") == {"main": {"main": 5}, "topic": {"topic": 5}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"\0\1\2", "not a profile"), (gzip.compress(folded("scan") * 99)[:30], "truncated gzip")],
)
def test_a_damaged_profile_is_rejected_alone(tmp_path, lake, content, cause):
    write_profile(tmp_path / "good.folded", "scan")
    (tmp_path / "bad.folded").write_bytes(content)
    entries = [entry(test="a", profile="good.folded"), entry(test="b", profile=["good.folded", "bad.folded"])]
    report = ingest(lake, results(tmp_path, *entries))
    (problem,) = report.rejected_files
    assert (problem.url, cause in problem.cause) == (str(tmp_path / "bad.folded"), True)
    assert attached(lake) == {"a": {"scan": 5}, "b": None}
    assert load_snapshot(LakeStore(str(lake))).runs["rejected"].to_list() == [[]]  # or `check` would fail the build


def test_each_build_hears_of_its_missing_profile(tmp_path, lake, caplog):
    missing = given(tmp_path / "cpu.pprof")
    statuses = [ingest(lake, results(tmp_path, build=build), profiles=missing).status for build in (1, 1, 2)]
    assert statuses == ["rejected", "ok", "rejected"]
    assert caplog.text.count("check the path of --profile") == 3


def test_files_past_the_limit_together_are_refused(tmp_path, lake, monkeypatch):
    monkeypatch.setattr("benchlake.etl.ingest.profiles.storing.MAX_PROFILE_BYTES", 20)
    profiles = given(*(write_profile(tmp_path / leaf, leaf) for leaf in ("scan", "pack")))
    assert "passes the limit" in ingest(lake, results(tmp_path), profiles=profiles).rejected_files[0].cause
    assert attached(lake) == {"parse": None}


def test_a_path_stays_in_the_source(tmp_path, lake):
    outside = write_profile(tmp_path / "outside" / "cpu.folded", "private")
    source = tmp_path / "raw"
    write_profile(source / "profiles" / "cpu.folded", "scan")
    (source / "file.folded").symlink_to(outside)
    (source / "folder").symlink_to(outside.parent)
    (source / "latest.folded").symlink_to("profiles/cpu.folded")
    causes = {
        str(outside): "must be relative",
        "C:\\cpu.folded": "must be relative",
        "../../outside/cpu.folded": "leaves the source",
        "../file.folded": "link that leaves",
        "../folder/cpu.folded": "link that leaves",
        "a\0.folded": "no file can have",
        f"{'a' * 300}.folded": "no file can have",
        "../profiles": "no such file",
    }
    good = ["../profiles/cpu.folded", "../latest.folded"]
    results(source / "1", *(entry(test=f"t{n}", profile=path) for n, path in enumerate([*causes, *good])))
    report = ingest(lake, source)
    assert report.status == "rejected"
    assert all(cause in problem.cause for cause, problem in zip(causes.values(), report.rejected_files, strict=True))
    assert list(attached(lake).values()) == [None] * len(causes) + [{"scan": 5}] * len(good)


def test_a_profile_among_the_sources(tmp_path, lake):
    profile = write_profile(tmp_path / "raw" / "cpu.txt", "scan")
    (tmp_path / "raw" / "large.txt").write_bytes(folded("scan") * 100_000)
    results(tmp_path / "raw")
    assert ingest(lake, tmp_path / "raw").status == "ok"
    report = ingest(lake, profile, job="nightly", build="1")
    assert "ingest RESULTS --profile" in report.rejected_files[0].cause
    assert load_snapshot(LakeStore(str(lake))).runs["rejected"].to_list() == [[]]


def test_results_without_a_file_say_that_they_get_no_profile(lake, caplog):
    assert Lake(lake).add([entry(profile="cpu.folded")]) == 1
    assert "`profile` is passed over" in caplog.text


def test_a_dry_run_counts_and_writes_nothing(tmp_path, lake):
    write_profile(tmp_path / "a.folded", "scan")
    file = results(tmp_path, entry(test="a", profile="a.folded"), entry(test="b", profile="b.folded"))
    dry = ingest(lake, file, dry_run=True)
    assert not lake.exists()
    real = ingest(lake, file)
    assert (dry.status, dry.profiles, dry.rejected) == (real.status, real.profiles, real.rejected) == ("rejected", 1, 1)


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_the_key_layout_with_a_profile_that_arrives_last(request, tmp_path, place):
    root = f"s3://{request.getfixturevalue('bucket')}" if place == "s3" else tmp_path
    raw = RawFiles(f"{root}/raw")
    lake = f"{root}/lake"
    raw.add(1, job="lab", profile="rate.folded")
    timed = {"benchlake": 1, "time": RUN["time"], "profile": "parse.folded", "results": [entry()]}
    raw.put("lab/1/tests/parse.info.json", json.dumps(timed).encode())
    raw.put("lab/1/tests/parse.folded", folded("scan"))
    (problem,) = ingest(lake, raw.url).rejected_files
    assert attached(lake) == {id_of(): None, "parse": {"scan": 5}}
    assert ingest(lake, raw.url).status == "ok"
    raw.put(problem.url.removeprefix(f"{raw.url}/"), folded("forward"))
    report = ingest(lake, raw.url)
    assert (report.results, report.profiles) == (0, 1)
    assert attached(lake) == {id_of(): {"forward": 5}, "parse": {"scan": 5}}


def test_the_option_reaches_a_loaded_build_in_the_key_layout(tmp_path, raw, lake):
    raw.add(1, job="lab")
    raw.ingest(lake)
    ingest(lake, f"{raw.url}/lab/1", profiles=given(write_profile(tmp_path / "cpu", "scan")))
    raw.add(1, job="lab")
    ingest(lake, raw.url, replace=True)
    assert attached(lake) == {id_of(): {"scan": 5}}


@pytest.mark.parametrize("name", ["out.json", "lab/1/tests/out.info.json"])
@pytest.mark.parametrize("event", ["kill", "rival"])
@pytest.mark.slow
def test_a_kill_or_another_writer_at_every_write(tmp_path, name, event):
    def source(test):
        file = tmp_path / test / name.replace("out", test)
        write_profile(file.parent / "cpu.folded", test)
        write(file, entry(test=test), job="lab", build=1, time=RUN["time"], profile="cpu.folded")
        return tmp_path / test

    def kill():
        raise Killed

    ours = source("ours")
    theirs = source("theirs")
    lake = tmp_path / "lake"
    for number in itertools.count():
        with pytest.MonkeyPatch.context() as patch:
            happened = before_write(patch, number, kill if event == "kill" else lambda: ingest(lake, theirs))
            try:
                assert ingest(lake, ours).status == "ok"
            except Killed:
                assert happened
        is_last = bool(list(lake.glob("snapshot/*.parquet"))) if event == "kill" else number == 6
        if event == "kill":
            assert ingest(lake, ours).status == "ok"
        assert attached(lake) == {test: {test: 5} for test in ("ours", "theirs")[: 1 + (event == "rival")]}, number
        if is_last:
            break
        shutil.rmtree(lake)
    assert number > 4


def test_reading_one_test_s_profile_fetches_no_other(tmp_path, lake, monkeypatch):
    names = [write_profile(tmp_path / f"{n}.folded", f"f{n}").name for n in range(5)]
    ingest(lake, results(tmp_path, *(entry(test=name, profile=name) for name in names)))
    store = LakeStore(str(lake))
    wanted = load_snapshot(store).results.filter(test_id="3.folded")
    keys = []
    read = DiskStorage.open
    monkeypatch.setattr(DiskStorage, "open", lambda storage, key: keys.append(key) or read(storage, key))
    (profile,) = read_profiles(store, wanted).values()
    assert (profile.functions["name"].to_list(), len(keys)) == (["main", "f3"], 1)
