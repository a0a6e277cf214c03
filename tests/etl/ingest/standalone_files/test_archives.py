"""Whole histories of other tools, loaded again and again as they change."""

import csv
import random
import zlib

import polars as pl
import pytest

from benchlake.etl.ingest.context.ci import CiBuild
from benchlake.etl.ingest.context.options import IngestOptions, Window
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.ingest.standalone_files.loading import load_standalone_files
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import Access
from benchlake.etl.workers.executors import Executor
from tests.archive_files import (
    START,
    action_entry,
    asv_document,
    bench,
    commit,
    data_js,
    milliseconds,
    write,
    write_asv,
    write_criterion,
)
from tests.lake_state import published
from tests.raw_files import ingest

NAMED = {"io.time_pack": {"param_names": ["size"]}}


def load(lake, path, **options):
    """Store without analysing. Returns how many results were new, and the causes of rejections."""
    source = Source(str(path), Access())
    assert not [build for build in source.builds() if build.files]
    store = LakeStore(str(lake))
    outcomes = [each for _, each in load_standalone_files(store, [source], Executor(), IngestOptions(**options))]
    assert not [error for each in outcomes for error in each.errors]
    return sum(each.results for each in outcomes), [one.cause for each in outcomes for one in each.rejected.values()]


def stored(lake, *columns):
    rows = pl.read_parquet(lake / "results/*/*.parquet").explode("measurements").unnest("measurements")
    return sorted(rows.select(columns).rows())


def pack(value, day):
    return {"io.time_pack": [[value], [["8"]], "v1", milliseconds(day)]}


@pytest.mark.parametrize("seed", range(3))
def test_a_file_that_grows_and_is_trimmed_has_each_entry_stored_once(tmp_path, lake, seed):
    chance = random.Random(seed)
    suites = {"Linux": [], "macOS": []}
    copies = []
    expected = []
    for turn in range(12):
        suite = chance.choice(list(suites))
        suites[suite].append(action_entry(turn // 4, bench(value=turn, unit="s"), day=turn))
        del suites[suite][: -chance.randint(2, 3)]  # max-items-in-chart
        expected.append((suite, commit(turn // 4), turn))
        if turn % 2:
            copies.append(data_js(**suites))
            assert load(lake, write(tmp_path / "site/data.js", copies[-1])) == (2, [])
    revisions = LakeStore(str(lake)).revisions()
    assert load(lake, write(tmp_path / "old/dev/data.js", chance.choice(copies)).parent.parent) == (0, [])
    assert LakeStore(str(lake)).revisions() == revisions
    assert stored(lake, "testbed", "commit", "value") == sorted(expected)


def test_a_commits_suites_share_a_run_and_measuring_again_makes_another(tmp_path, lake):
    linux = [action_entry(1), action_entry(1, bench("unpack"), day=1.02), action_entry(1, day=5)]
    path = write(tmp_path / "data.js", data_js(Linux=linux, macOS=[action_entry(1, day=1.03)]))
    load(lake, path, build="7", ci=CiBuild(job="ci", build="8"))
    first = commit(1)[:10]
    assert stored(lake, "build", "testbed", "test_id") == [
        (first, "Linux", "pack"),
        (first, "Linux", "unpack"),
        (first, "macOS", "pack"),
        (f"{first}-2", "Linux", "pack"),
    ]


def test_an_edited_value_is_a_correction_and_ci_does_not_claim_a_history(tmp_path, lake):
    for value in (9, 1):
        entries = [action_entry(1, bench(value=value, unit="s")), action_entry(2, bench(value=2, unit="s"))]
        load(lake, write(tmp_path / "data.js", data_js(Linux=entries)), ci=CiBuild(branch="topic"))
    assert stored(lake, "value", "branch") == [(1, None), (2, None)]


def test_another_machines_history_is_refused_until_it_has_its_own_testbed(tmp_path, lake):
    for late, name in enumerate(("linux", "mac")):
        entries = [action_entry(number, day=number + late / 10) for number in range(3)]
        path = write(tmp_path / "site" / name / "data.js", data_js(Benchmark=entries))
    count, (cause,) = load(lake, tmp_path / "site")
    assert count == 3
    assert "its own --testbed" in cause
    assert load(lake, path, testbed="mac") == (3, [])


def test_a_history_of_pull_requests_says_how_to_get_its_alerts(tmp_path, benchlake):
    def entry(number):
        url = f"https://example.org/team/codec/pull/{number // 2}/commits/{commit(number)}"
        return action_entry(number, bench(value=(20 if number >= 10 else 10) + number % 3 / 10), url=url, tree_id=None)

    def alerts(**env):
        rows = csv.DictReader(benchlake("alerts", "--format", "csv", cwd=tmp_path, env=env).stdout.splitlines())
        return [(row["direction"], row["first_bad"][:10]) for row in rows]

    write(tmp_path / "data.js", data_js(Linux=[entry(number) for number in range(20)]))
    told = '20 of 20 commits are of pull requests, which join the trend only with the setting trunk = "pull/*"'
    assert told in benchlake("ingest", "data.js", cwd=tmp_path).stderr
    assert "pull requests" not in benchlake("ingest", "data.js", cwd=tmp_path).stderr
    assert alerts() == []
    assert alerts(BENCHLAKE_TRUNK="pull/*") == [("regression", commit(10)[:10])]


def test_no_mail_address_reaches_the_lake(tmp_path, lake):
    messages = ["Merge from one@example.org\n\nCo-authored-by: B <two@example.org>", "By 1+bot[bot]@example.org."]
    entries = [
        action_entry(n, bench(extra="run by three@example.org"), message=each) for n, each in enumerate(messages)
    ]
    write(tmp_path / "raw/data.js", data_js(**{"Of four@example.org": entries}))
    document = asv_document(1, pack(1.0, 2), machine="five@example.org", requirements=["git+ssh_git@example.org_lib"])
    write_asv(tmp_path / "raw/results", document)
    assert ingest(lake, tmp_path / "raw").results == 3

    store = LakeStore(str(lake))
    texts = [repr(store.read_manifest(run)) for run in store.revisions()]
    texts += [repr(table.rows()) for table in published(lake).stored_tables().values()]
    for path in (each for each in lake.rglob("*") if each.is_file() and "snapshot" not in each.parts):
        if path.suffix == ".parquet":
            texts.append(repr(pl.read_parquet(path).rows()))
        else:
            texts.append(repr(zlib.decompress(path.read_bytes()) if path.suffix == ".zz" else path.read_bytes()))
    assert "Merge from ***" in "".join(texts)
    assert [text for text in texts if "@example" in text or "Committer" in text] == []


def test_asvs_folder_loads_alike_from_any_depth(tmp_path):
    home = tmp_path / "project"
    path = write_asv(home / ".asv/results", asv_document(1, pack(1.0, 2)), NAMED)
    write(home / "asv.conf.json", "{ // a comment\n}")
    write(home / ".asv/env/a1/project/data.csv", "test,value,unit\nstray,1,s\n")
    for number, source in enumerate([home, home / ".asv", path.parent.parent, path.parent, path]):
        assert load(tmp_path / "lake", source) == (number == 0, [])
        assert load(tmp_path / str(number), source) == (1, [])
        assert stored(tmp_path / str(number), "testbed", "test_id") == [("lab/conda-py3.12", "io.time_pack[size=8]")]


def test_a_machines_folder_on_s3_finds_its_descriptions(tmp_path, lake, bucket):
    write_asv(tmp_path / "results", asv_document(1, pack(1.0, 2)), NAMED)
    storage = Source(f"s3://{bucket}", Access()).storage
    for path in (tmp_path / "results").rglob("*.json"):
        storage.write(str(path.relative_to(tmp_path)), path.read_bytes(), None)
    assert load(lake, f"s3://{bucket}/results/lab") == (1, [])
    assert stored(lake, "test_id") == [("io.time_pack[size=8]",)]


def test_asv_overwrites_a_file_and_forgets_a_benchmark_but_the_lake_does_not(tmp_path, lake):
    results = tmp_path / "results"
    write_asv(results, asv_document(1, pack(1.0, 2)), NAMED)
    load(lake, results)
    write_asv(results, asv_document(1, pack(2.0, 3)), NAMED)
    assert load(lake, results) == (1, [])
    write(results / "benchmarks.json", {"version": 2})
    assert load(lake, results) == (0, [])
    assert stored(lake, "build", "value") == [(commit(1)[:10], 1), (f"{commit(1)[:10]}-2", 2)]


def test_asvs_environments_stay_apart(tmp_path, lake):
    for day, settings in enumerate([{}, {"python": "3.13"}, {"requirements": ("numba", "numpy")}], 2):
        write_asv(tmp_path / "results", asv_document(1, pack(1.0, day), **settings))
    assert load(lake, tmp_path / "results") == (3, [])
    assert stored(lake, "testbed") == [("lab/conda-py3.12",), ("lab/conda-py3.12-numba",), ("lab/conda-py3.13",)]
    count, causes = load(tmp_path / "joined", tmp_path / "results", testbed="lab")
    assert (count, len(causes)) == (1, 2)


def test_a_machine_that_backfills_newest_first_has_its_series_in_the_order_of_the_code(tmp_path, lake):
    for number in range(4):
        write_asv(tmp_path / "results", asv_document(number, pack(float(number), number + 0.1)))
        write_asv(tmp_path / "results", asv_document(number, pack(float(number), 50 - number), machine="new"))
    ingest(lake, tmp_path / "results")
    assert published(lake).points.to_table()["value"].to_list() == [0, 1, 2, 3] * 2


def test_criterions_folder_is_one_run_of_its_newest_results(tmp_path, lake):
    folder = tmp_path / "target/criterion"
    write_criterion(folder, "pack/64", mean=110.0, slope=100.0, throughput={"Bytes": 64})
    write_criterion(folder, "slow", mean=5e9, throughput={"ElementsAndBytes": {"elements": 10, "bytes": 20}})
    for baseline in ("base", "change", "main"):
        write_criterion(folder, "pack/64", mean=1.0, baseline=baseline)
    assert load(lake, tmp_path / "target") == (2, [])
    assert load(lake, folder) == (0, [])
    assert stored(lake, "test_id", "metric", "value") == [
        ("pack/64", "bytes_per_second", 6.4e8),
        ("pack/64", "time", 1e-7),
        ("slow", "bytes_per_second", 4),
        ("slow", "items_per_second", 2),
        ("slow", "time", 5),
    ]
    assert ("pack", [1.09e-7, 1.11e-7]) in pl.read_parquet(lake / "results/*/*.parquet").select(
        "suite", pl.col("measurements").list.first().struct.field("trials")
    ).rows()
    assert len(LakeStore(str(lake)).revisions()) == 1


def test_criterions_old_layout_is_read_and_a_damaged_file_is_named(tmp_path, lake):
    own = write_criterion(tmp_path / "criterion", "pack", mean=1.0)
    write(own / "estimates.json", {"Mean": {"point_estimate": 3e9}, "Slope": {"point_estimate": 2e9}})
    write(own / "sample.json", [[1.0, 2.0], [1e9, 6e9]])
    load(lake, tmp_path / "criterion")
    assert stored(lake, "value", "trials") == [(2, [1, 3])]
    write(own / "sample.json", "[[1.0")
    _, (cause,) = load(lake, tmp_path / "criterion")
    assert "pack/new/sample.json: not valid JSON" in cause


@pytest.mark.parametrize("name", ["notes.md", "package.json", "job/7/console.log"])
def test_a_folder_with_files_but_no_results_fails_every_time(tmp_path, lake, name):
    write(tmp_path / "raw" / name, "{}")
    for _ in range(2):
        (error,) = ingest(lake, tmp_path / "raw").errors
        assert "has files, but no results" in error
    assert not LakeStore(str(lake)).exists()


def test_finding_nothing_new_is_a_success(tmp_path):
    folder = tmp_path / "raw"
    write(folder / ".git/HEAD", "ref")
    for _ in range(2):  # the second time, the folder has the lake's own files
        assert ingest(folder / "lake", folder).status == "ok"
    write(folder / "README.md", "")
    write(folder / "data.js", data_js(Linux=[action_entry(1)]))
    report = ingest(folder / "lake", folder, window=Window(until=START))
    assert (report.status, report.results) == ("ok", 0)
