"""A result is in the lake or in a refusal, and gives way only to a correction."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from benchlake import BenchlakeError, Lake
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest.context.ci import CiBuild
from benchlake.etl.ingest.context.labels import Labels
from benchlake.etl.lake.commit import RunWriter
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.manifest import SourceFile
from benchlake.etl.queries.measurements import export
from benchlake.etl.queries.output import csv_chunks
from benchlake.models.selection import Selection
from tests.lake_state import tables_of
from tests.plain_files import entry, exported, stored, write, write_csv
from tests.raw_files import RawFiles, ingest, mrr

BUILD = {"job": "j", "build": "5"}
HYPERFINE = json.dumps({"results": [{"command": "ls", "mean": 0.5, "times": [0.5], "exit_codes": [0]}]})


def rejections(lake):
    return [each["key"] for own in load_snapshot(LakeStore(str(lake))).runs["rejected"].to_list() for each in own]


@pytest.mark.parametrize("second", ["a/r.json", "b/r.json", "other.json"])
def test_a_second_leg_is_refused_until_it_has_a_testbed(tmp_path, lake, second):
    ingest(lake, write(tmp_path / "a/r.json", entry(1)), **BUILD)
    report = ingest(lake, path := write(tmp_path / second, entry(2), entry(3, test="new")), **BUILD)
    assert report.status == "rejected"
    assert all(cure in report.rejected_files[0].cause for cure in ("--testbed", "--replace", "1 ms", "2 ms"))
    assert (exported(lake), len(rejections(lake))) == ([1], 1)
    assert ingest(lake, path, testbed="arm", **BUILD).status == "ok"
    assert (sorted(exported(lake, "testbed")), rejections(lake)) == ([("arm", 2), ("arm", 3), ("default", 1)], [])


def test_legs_that_come_together_do_not_replace_each_other_even_with_replace(tmp_path, lake):
    legs = [write(tmp_path / f"{leg}/r.json", entry(leg)) for leg in (1, 2)]
    assert ingest(lake, *legs, replace=True, **BUILD).rejected == 1
    assert exported(lake) == [1]


def test_of_legs_that_race_one_is_stored_and_the_others_are_refused(tmp_path, lake):
    legs = [write(tmp_path / f"{leg}/r.json", entry(leg)) for leg in range(1, 5)]
    with ThreadPoolExecutor(4) as threads:
        reports = list(threads.map(lambda leg: ingest(lake, leg, **BUILD), legs))
    assert exported(lake) == [leg for leg, report in enumerate(reports, 1) if report.status == "ok"]
    assert sum(report.rejected for report in reports) == 3


def test_replace_corrects_even_to_an_earlier_time_and_back(benchlake, tmp_path, lake):
    first = write(tmp_path / "a/r.json", entry(1), time="2026-03-09")
    second = write(tmp_path / "b/r.json", entry(2), time="2026-03-01")
    options = ("--lake", lake, "--job", "j", "--build", "5")
    assert [benchlake("ingest", path, *options).returncode for path in (first, second)] == [0, 3]
    done = benchlake("ingest", second, *options, "--replace", "--json")
    assert (done.returncode, json.loads(done.stdout)["replaced"], exported(lake)) == (0, 1, [2])
    assert "1 ms of 2026-03-09 00:00 is replaced by 2 ms of 2026-03-01" in done.stderr
    assert ingest(lake, first, **BUILD).status == "rejected"
    ingest(lake, first, replace=True, **BUILD)
    assert (exported(lake), rejections(lake)) == ([1], [])


def test_a_copy_changes_nothing_and_more_metrics_join(tmp_path, lake):
    ingest(lake, write(tmp_path / "a.json", entry(1)), **BUILD)
    before = tables_of(lake)
    assert ingest(lake, write(tmp_path / "copy.json", entry(1)), **BUILD).status == "ok"
    assert tables_of(lake) == before
    ingest(lake, write(tmp_path / "more.json", entry(1), entry(2, metric="wait")), **BUILD)
    assert exported(lake, "metric") == [("time", 1), ("wait", 2)]


@pytest.mark.parametrize("branches", [("main", "feature"), ("feature", "main"), (None, "a"), ("a", None), ("a", "b")])
@pytest.mark.parametrize("values", [(1, 2), (1, 1)])
def test_branches_may_share_a_build_number(tmp_path, lake, branches, values):
    for _ in range(2):
        for branch, value in zip(branches, values, strict=True):
            path = write(tmp_path / "r.json", entry(value))
            assert ingest(lake, path, labels=Labels(branch=branch), **BUILD).status == "ok"
    assert exported(lake, "branch") == list(zip(branches, values, strict=True))
    assert len(Lake(lake).measurements(build=5)) == 2


def test_a_file_without_a_branch_takes_that_of_the_files_beside_it(tmp_path, lake):
    write(tmp_path / "out/a.json", branch="feature")
    (tmp_path / "out/b.json").write_text(HYPERFINE)
    ingest(lake, tmp_path / "out", **BUILD)
    assert stored(lake, "build", "branch") == [("5", "feature")] * 2


@pytest.mark.parametrize("broken", ["", "oops", '{"benchlake": 1, "results": [{"test": "parse", "val'])
def test_another_tool_does_not_clear_a_rejection(tmp_path, lake, broken):
    path = tmp_path / "out.json"
    for content in (broken, HYPERFINE, HYPERFINE):
        path.write_text(content)
        ingest(lake, path, **BUILD)
    assert (exported(lake), rejections(lake)) == ([500], ["out.json"])


def test_a_repair_clears_a_rejection_but_another_leg_does_not(tmp_path, lake):
    path = tmp_path / "a/out.json"
    write(path)
    path.write_bytes(path.read_bytes()[:-9])
    ingest(lake, path, **BUILD)
    ingest(lake, write(tmp_path / "b/out.json", entry(2)), testbed="b", **BUILD)
    assert rejections(lake) == ["out.json"]
    ingest(lake, write(path), **BUILD)
    assert rejections(lake) == []


def test_another_folder_of_the_key_layout_is_a_rival_unless_it_is_csits(tmp_path, lake):
    key = "j/5/tests/parse.info.json"
    for leg in (1, 2):
        write(tmp_path / str(leg) / key, entry(leg))
    assert [ingest(lake, tmp_path / str(leg)).status for leg in (1, 2, 1)] == ["ok", "rejected", "ok"]
    write(tmp_path / "1" / key, entry(3), time="2026-01-01")
    assert (ingest(lake, tmp_path / "1").status, exported(lake)) == ("ok", [3])
    assert (ingest(lake, tmp_path / "2", replace=True).status, exported(lake)) == ("ok", [2])
    for day in (1, 2):
        RawFiles(tmp_path / f"csit{day}").add(7, day=day, result=mrr(day * 1e6))
        assert ingest(tmp_path / "csit-lake", tmp_path / f"csit{day}").status == "ok"
    assert Lake(tmp_path / "csit-lake").measurements(metric="mrr")["value"].tolist() == [2e6]


def test_python_refuses_a_second_value_whole(lake):
    public = Lake(lake)
    public.add(entry(1), build=1)
    with pytest.raises(BenchlakeError, match="replace=True"):
        public.add([entry(7, build=2), entry(2, build=1)])
    assert (exported(lake), rejections(lake)) == ([1], [])
    assert (public.add(entry(2), build=1, replace=True), exported(lake)) == (1, [2])


def test_a_rejection_is_cleared_only_from_its_testbed_and_is_only_its_branchs(tmp_path, lake):
    path = tmp_path / "r.csv"
    ingest(lake, write_csv(path, "value", [["abc"]]), testbed="arm", labels=Labels(branch="fix"), **BUILD)
    ingest(lake, write_csv(path, "value", [[1]]), testbed="x86", labels=Labels(branch="main"), **BUILD)
    ingest(lake, write_csv(path, "value", [[2]]), testbed="x86", labels=Labels(branch="fix"), **BUILD)
    runs = load_snapshot(LakeStore(str(lake))).runs.select("build", "rejected").rows()
    assert {build: len(rejected) for build, rejected in runs} == {"5": 1, "main-5": 0}


def test_a_rejected_file_without_a_build_stops_the_gate_until_it_loads(benchlake, tmp_path, lake):
    rows = [(day, 10 + value % 3 / 50) for day, value in ROWS]
    for last, rejected in (([], 0), ([("2062-03-07", 10)], 1), ([("2026-03-07", 10.02)], 0)):
        ingest(lake, write_csv(tmp_path / "h.csv", "time,value", [*rows, *last]), job="j")
        assert len(rejections(lake)) == rejected
        assert (benchlake("check", "--lake", lake).returncode == 0) == (not rejected)


@pytest.mark.parametrize("is_checked_out", [False, True])
@pytest.mark.parametrize("is_dated", [False, True])
def test_a_growing_folder_keeps_the_labels_of_its_earlier_files(tmp_path, lake, is_checked_out, is_dated):
    given = [Labels(commit="c1"), Labels(commit="c2"), Labels(commit="c3", release="1.0"), Labels(branch="fix")]
    for number, labels in enumerate(given, 1):
        for each in range(1 if is_checked_out else number, number + 1):
            write(tmp_path / f"results/{'abcd'[each - 1]}.json", entry(each), time=ROWS[each][0] if is_dated else None)
        report = ingest(lake, tmp_path / "results", labels=labels)
        assert (report.status, report.files) == ("ok", 1)
    expected = [(each.commit, each.release, each.branch, value) for value, each in enumerate(given, 1)]
    assert exported(lake, "commit", "release", "branch") == expected


@pytest.mark.parametrize("source", ["results", "results/size.json"])
def test_equal_figures_of_another_commit_are_another_run(tmp_path, lake, source):
    runs = [("c1", 100), ("c2", 100), ("c3", 200), ("c4", 100)]
    for commit, value in runs:
        write(tmp_path / "results/size.json", entry(value))
        assert [ingest(lake, tmp_path / source, labels=Labels(commit=commit)).results for _ in range(2)] == [1, 0]
    assert exported(lake, "commit") == runs


def test_a_stored_label_changes_only_with_replace(tmp_path, lake):
    path = write(tmp_path / "a.json")
    for commit, is_replacing, expected in ((None, False, None), ("a", False, "a"), ("b", False, "a"), ("b", True, "b")):
        assert ingest(lake, path, labels=Labels(commit=commit), replace=is_replacing, **BUILD).status == "ok"
        assert stored(lake, "commit") == [(expected,)]


@pytest.mark.parametrize("is_replacing", [False, True])
def test_a_branchs_build_leaves_the_earlier_rows_of_a_history_alone(tmp_path, lake, is_replacing):
    rows = [(build, "main", 10 + build) for build in range(1, 5)]
    ingest(lake, write_csv(tmp_path / "h.csv", "build,branch,value", rows[:3]), ci=CiBuild("j", "3", branch="main"))
    path = write_csv(tmp_path / "h.csv", "build,branch,value", rows)
    ingest(lake, path, ci=CiBuild("j", "4", branch="fix"), replace=is_replacing)
    assert exported(lake, "branch") == [("main", 11), ("main", 12), ("main", 13), ("fix", 14)]


def export_to(path, lake):
    path.write_bytes(b"".join(csv_chunks(export(load_snapshot(LakeStore(str(lake))), Selection()))))


@pytest.mark.parametrize(
    "options",
    [{}, {"testbed": "arm"}, {"labels": Labels(release="1.0"), "replace": True}, {"ci": CiBuild("k", "9", "c", "fix")}],
)
@pytest.mark.parametrize("count", [1, 3])
def test_an_export_among_results_changes_nothing(tmp_path, lake, options, count):
    ingest(lake, write_csv(tmp_path / "h.csv", "time,value", ROWS[:count]))
    (tmp_path / "results").mkdir()
    export_to(tmp_path / "results/x.csv", lake)
    before = LakeStore(str(lake)).revisions()
    assert ingest(lake, tmp_path / "results", **options).status == "ok"
    assert LakeStore(str(lake)).revisions() == before
    ingest(tmp_path / "empty", tmp_path / "results", **options)
    columns = ("job", "build", "testbed", "start_time", "branch", "release")
    assert exported(tmp_path / "empty", *columns) == exported(lake, *columns)


@pytest.mark.parametrize("wrong", [("2026-03-03", 99), ("2026-12-03", 99)])
def test_an_old_export_does_not_undo_a_correction(tmp_path, lake, wrong):
    write_csv(tmp_path / "results/h.csv", "time,value", with_row(2, wrong))
    ingest(lake, tmp_path / "results")
    export_to(tmp_path / "results/a.csv", lake)
    write_csv(tmp_path / "results/h.csv", "time,value", ROWS)
    assert [ingest(lake, tmp_path / "results").status for _ in range(2)] == ["ok", "ok"]
    assert exported(lake) == [value for _, value in ROWS]


@pytest.mark.parametrize("count", [1, 3])
def test_results_from_before_a_column_was_read_are_not_doubled(tmp_path, lake, count):
    ingest(lake, write_csv(tmp_path / "h.csv", "time,value", ROWS[:count]))
    opened = LakeStore(str(lake))
    for run in opened.revisions():  # as the first release recorded its sources
        results, manifest, revision = opened.read_run(run)
        manifest.sources = {key: SourceFile("0", source.modified) for key, source in manifest.sources.items()}
        RunWriter(opened, run, set(results["result_id"])).commit(results, manifest, revision)
    path = write_csv(tmp_path / "h.csv", "time,value,os", [(*row, "linux") for row in ROWS[:count]])
    assert "detail.NAME" in ingest(lake, path).rejected_files[0].cause
    assert stored(lake, "test_id") == [("parse",)] * count
    ingest(lake, path, replace=True)
    assert (stored(lake, "test_id"), rejections(lake)) == ([("parse[os=linux]",)] * count, [])


def test_an_index_that_holds_data_is_read(tmp_path, lake):
    frame = pd.DataFrame({"date": ["2026-03-01", "2026-03-02"], "size": [8, 4096], "value": [1, 500]})
    assert Lake(lake).add(frame.drop(columns="size").set_index("date"), test="a", unit="ms") == 2
    assert Lake(lake).add(frame.drop(columns="date").set_index("size"), test="b", unit="ms") == 2
    (tmp_path / "a.csv").write_text(",test,value,unit\n8,a,1,ms\n4096,a,500,ms\n")
    assert "has no name" in ingest(lake, tmp_path / "a.csv").rejected_files[0].cause


def test_equal_files_of_a_numbered_series_are_runs_of_their_own(tmp_path, lake):
    for number in range(1, 4):
        write(tmp_path / f"runs/run-{number}.json")
    shutil.copy(tmp_path / "runs/run-1.json", tmp_path / "runs/the-latest.json")
    assert [ingest(lake, tmp_path / "runs").runs for _ in range(2)] == [3, 0]


ROWS = [(f"2026-03-{day:02}", 10 + day) for day in range(1, 7)]


def with_row(position, row):
    return [row if at == position else each for at, each in enumerate(ROWS)]


@pytest.mark.parametrize("has_builds", [True, False])
@pytest.mark.parametrize("position", [0, 2, 5])
@pytest.mark.parametrize("wrong", [("2026-12-03", 99), ("2025-03-03", 99)])
def test_a_corrected_date_and_value_stand(tmp_path, lake, has_builds, position, wrong):
    def load(rows):
        rows = [(*row, number) for number, row in enumerate(rows)] if has_builds else rows
        return ingest(lake, write_csv(tmp_path / "h.csv", "time,value" + ",build" * has_builds, rows))

    load(with_row(position, wrong))
    report = load([*ROWS, ("2026-03-07", 17)])
    assert (report.status, report.results, report.replaced) == ("ok", 2, 1)
    assert [(f"{time:%Y-%m-%d}", value) for time, value in exported(lake, "start_time")][:6] == ROWS
    assert sum(len(rows) for (table, _), rows in tables_of(lake).items() if table == "measurements") == 7
    assert load([*ROWS, ("2026-03-07", 17)]).files == 0


def test_a_correction_of_one_test_leaves_the_others(tmp_path, lake):
    others = [("other", *row) for row in ROWS]
    wrong = [("parse", *row) for row in with_row(2, ("2026-03-09", 99))]
    for rows in (wrong, [("parse", *row) for row in ROWS]):
        assert ingest(lake, write_csv(tmp_path / "h.csv", "test,time,value", [*others, *rows])).status == "ok"
        assert sorted(exported(lake, "test_id")) == sorted((test, value) for test, _, value in [*others, *rows])


def test_a_corrected_commit_and_value_stand(tmp_path, lake):
    rows = [(*row, f"c{number}") for number, row in enumerate(ROWS)]
    for version in ([*rows[:2], ("2026-03-03", 99, "typo"), *rows[3:]], rows):
        ingest(lake, write_csv(tmp_path / "h.csv", "time,value,commit", version))
    assert exported(lake, "commit") == [(commit, value) for _, value, commit in rows]


def test_a_correction_can_be_undone_and_leaves_a_sound_lake(benchlake, tmp_path, lake):
    for rows in (ROWS, with_row(2, ("2026-03-09", 99)), ROWS):
        ingest(lake, write_csv(tmp_path / "h.csv", "time,value", rows))
        assert exported(lake) == [value for _, value in sorted(rows)]
    assert json.loads(benchlake("verify", "--lake", lake, "--json").stdout)["status"] == "sound"


def test_replace_takes_out_the_rows_that_a_history_has_lost_from_its_period(tmp_path, lake):
    ingest(lake, write_csv(tmp_path / "h.csv", "time,value", ROWS))
    ingest(lake, write_csv(tmp_path / "h.csv", "time,value", [ROWS[1], *ROWS[3:]]), replace=True)
    assert exported(lake) == [11, 12, 14, 15, 16]


@pytest.mark.parametrize(
    ("position", "date"), [(2, "2026-12-03"), (2, "2026-03-07"), (0, "2026-12-01"), (3, "2025-03-04")]
)
def test_a_corrected_row_may_move_in_a_sorted_file(tmp_path, lake, position, date):
    for rows in (sorted(with_row(position, (date, 99))), ROWS):
        ingest(lake, write_csv(tmp_path / "h.csv", "time,value", rows))
    assert exported(lake) == [value for _, value in ROWS]


def test_a_history_whose_times_all_shift_is_not_doubled(tmp_path, lake):
    for clock in ("10:00:00", "12:00:00"):
        ingest(lake, write_csv(tmp_path / "h.csv", "time,value", [(f"{day}T{clock}Z", value) for day, value in ROWS]))
    assert [time.hour for time, _ in exported(lake, "start_time")] == [12] * 6


@pytest.mark.parametrize(
    "versions",
    [
        [ROWS[at : at + 4] for at in range(3)],
        [ROWS[:2], ROWS[2:4], ROWS[4:]],
        [[ROWS[0], row] for row in ROWS[1:]],
        [ROWS[:5], [ROWS[0], *ROWS[3:]]],
        [ROWS[2:], ROWS[:4]],
    ],
    ids=["rolling", "overwritten", "baseline and newest", "thinned", "older part"],
)
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.slow
def test_rows_that_leave_a_file_stay_in_the_lake(tmp_path, lake, versions, is_constant, order):
    for rows in versions:
        rows = [(day, 7 if is_constant else value) for day, value in rows[::order]]
        assert ingest(lake, write_csv(tmp_path / "h.csv", "time,value", rows)).status == "ok"
    assert [f"{time:%Y-%m-%d}" for time, _ in exported(lake, "start_time")] == [day for day, _ in ROWS]


def test_another_machines_history_of_the_same_name_is_refused_whole(tmp_path, lake):
    ingest(lake, write_csv(tmp_path / "h.csv", "time,value", ROWS[:4]))
    other = write_csv(tmp_path / "h.csv", "time,value", [ROWS[0], *((day, value * 2) for day, value in ROWS[1:])])
    assert [ingest(lake, other).rejected for _ in range(2)] == [1, 0]
    assert exported(lake) == [11, 12, 13, 14]


def test_legs_that_each_add_their_build_to_one_history_do_not_correct_each_other(tmp_path, lake):
    for value, status in ((1, "ok"), (2, "rejected")):
        rows = [(build, 10 + build) for build in range(1, 5)] + [(5, value)]
        assert ingest(lake, write_csv(tmp_path / "h.csv", "build,value", rows), **BUILD).status == status
    assert exported(lake)[-1] == 1


def test_an_undated_history_grows_without_doubling(tmp_path, lake):
    rows = [(f"c{7 * number % 10}", 10 + number) for number in range(6)]
    for count in (1, 3, 6):
        ingest(lake, write_csv(tmp_path / "h.csv", "commit,value", rows[:count]))
    assert exported(lake, "commit") == rows


def test_counts_that_come_again_in_an_overwritten_file_are_later_runs(tmp_path, lake):
    for rows in (ROWS[:3], ROWS[3:]):
        counts = [(day, count) for (day, _), count in zip(rows, (7, 7, 8), strict=True)]
        ingest(lake, write_csv(tmp_path / "h.csv", "time,value", counts))
    assert exported(lake) == [7, 7, 8] * 2


@pytest.mark.parametrize("seed", [*range(10), 90, 232])
@pytest.mark.slow
def test_each_value_is_in_the_lake_or_in_a_refusal(tmp_path, lake, seed):
    chance = random.Random(seed)
    values = iter(range(1, 10**6))
    given, refused = set(), set()

    def some_file():
        path = tmp_path / chance.choice(["a", "b"]) / chance.choice(["r.json", "out.json"])
        runs = chance.choice([[{}], [{}], [{"build": 1}, {"build": 2}], [{"time": day} for day, _ in ROWS[:2]]])
        own = chance.choice([{}, {}, {"branch": "fix"}, {"testbed": "x"}, {"job": "k"}, {"commit": "abc"}])
        start = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=chance.randrange(3))
        own |= chance.choice([{}, {"time": start.isoformat()}])
        rows = [entry(next(values), test=test, **run) for run in runs for test in chance.sample("abc", 2)]
        return write(path, *rows, **own), {row["value"] for row in rows}

    for _ in range(10):
        files = dict(some_file() for _ in range(chance.choice([1, 1, 3])))
        options = {
            "job": chance.choice([None, "j", "k"]),
            "build": chance.choice([None, "1", "2"]),
            "testbed": chance.choice([None, None, "x"]),
            "labels": Labels(branch=chance.choice([None, "main", "fix"]), release=chance.choice([None, None, "1.0"])),
        }
        report = ingest(lake, *chance.sample(list(files), len(files)), **options)
        assert not report.errors
        given.update(*files.values())
        refused.update(*(files[problem.url] for problem in report.rejected_files))
        found = exported(lake)
        assert given - refused <= set(found) <= given
        assert len(found) == len(set(found))
        assert ingest(lake, *files, **options).results == 0
    assert len(given - refused) > len(refused) / 2
