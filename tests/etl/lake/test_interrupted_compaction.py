"""Kills and other writers, at every step of a compaction, end in the lake of one undisturbed ingest."""

import itertools
import random
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchlake.etl.ingest.builds.loading import load_run
from benchlake.etl.ingest.builds.planning import BuildPlanner
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.packs import policy
from benchlake.etl.storage import Access
from benchlake.etl.storage.disk import DiskStorage
from tests.etl.lake.packed_lakes import assert_tidy, compact_lake, contents_of, files_of, plain_rows, runs_in
from tests.interruptions import before_step, killed_at
from tests.raw_files import DAY_ZERO, RawFiles, ingest, mrr


def load(lake, url):
    """Store one raw file, without the compaction and the analysis that end an ingest."""
    store = LakeStore(str(lake))
    for planned in BuildPlanner(store, IngestOptions(), DAY_ZERO).tasks([Source(url, Access())]):
        assert load_run(store, planned.task, dry_run=False).errors == []


def loaded(lake, urls):
    for url in urls:
        load(lake, url)
    return lake


@pytest.fixture
def raw(tmp_path):
    return RawFiles(tmp_path / "raw")


@pytest.fixture
def urls(raw):
    return [raw.add(build, result=mrr(build)) for build in (1, 2, 3, 4)] + [raw.add(1, "late")]


@pytest.fixture
def due(tmp_path, urls, small_packs):
    """A lake with each kind of work due: two runs to pack, an amendment to fold in, and two packs to join."""
    compact_lake(lake := loaded(tmp_path / "due", urls[:2]))
    return loaded(lake, urls[2:])


@pytest.fixture
def like_minio(monkeypatch):
    """MinIO lets a write replace a file that has been deleted."""
    write = DiskStorage.write
    monkeypatch.setattr(
        DiskStorage, "write", lambda own, key, data, etag: write(own, key, data, own.stat(key) and etag)
    )


@pytest.mark.slow
def test_a_kill_at_every_step(due, urls, tmp_path):
    expected = contents_of(loaded(tmp_path / "unpacked", urls))
    for number in itertools.count():
        lake = shutil.copytree(due, tmp_path / str(number))
        before = LakeStore(str(lake)).revisions()
        with killed_at(number) as steps:
            compact_lake(lake)
        plain_rows(lake)
        assert (runs_in(lake), LakeStore(str(lake)).revisions()) == (expected[0], before), number
        compact_lake(lake)
        assert contents_of(lake) == expected, number
        assert_tidy(lake)
        if not steps.was_reached:
            break
    assert number > 20
    assert len(files_of(lake, "results/*/*")) == 1


@pytest.mark.usefixtures("like_minio")
@pytest.mark.slow
@pytest.mark.parametrize("other", ["writes", "writes and compacts"])
def test_another_process_acts_before_every_step(due, raw, urls, tmp_path, other):
    later = [raw.add(build, "later") for build in (1, 3)]
    expected = contents_of(loaded(tmp_path / "unpacked", [*urls, *later]))

    def act():
        loaded(lake, later)
        if "compacts" in other:
            compact_lake(lake)

    for number in itertools.count(2):  # the first steps only ask for the permission to delete
        lake = shutil.copytree(due, tmp_path / str(number))
        with before_step(number, act) as steps:
            compact_lake(lake)
        if not steps.was_reached:
            break
        assert runs_in(lake) == expected[0], number
        if "compacts" not in other:
            compact_lake(lake)
        assert plain_rows(lake) == expected[1], number
        assert len(files_of(lake, "packs/**/*")) == len(files_of(lake, "results/*/pack@*")), number
        assert_tidy(lake)
    assert number > 20


@pytest.mark.usefixtures("like_minio")
@pytest.mark.parametrize("build", [1, 3, 5], ids=["packed", "unpacked", "new"])
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_run_is_changed_and_packed_before_every_step_of_its_writer(due, raw, urls, tmp_path, build, is_killed):
    own, others = (raw.add(build, name) for name in ("own", "other"))
    expected = contents_of(loaded(tmp_path / "unpacked", [*urls, own, others]))

    def act():
        compact_lake(loaded(lake, [others]))
        if is_killed:
            stack.enter_context(killed_at(0))  # after the step that it is about to take

    for number in itertools.count():
        lake = shutil.copytree(due, tmp_path / str(number))
        with ExitStack() as stack:
            steps = stack.enter_context(before_step(number, act))
            load(lake, own)
        if not steps.was_reached:
            break
        if is_killed:
            load(lake, own)
        assert runs_in(lake) == expected[0], number
        compact_lake(lake)
        assert contents_of(lake) == expected, number
    assert number > 0


@pytest.mark.parametrize("seed", range(2))
def test_any_batching_with_kills_gives_the_rows_of_one_ingest(tmp_path, raw, seed, monkeypatch):
    chance = random.Random(seed)
    urls = []
    for number in range(12):  # several of them are re-runs of a test, or late files of a build
        build = chance.randint(1, 7)
        path = Path(raw.add(build, chance.choice("ab"), day=build + chance.random(), result=mrr(number + 1)))
        urls.append(path.rename(path.with_name(f"{number}.info.json.gz")))
    urls.append(tmp_path / "history.csv")
    urls[-1].write_text(
        "".join(["test,time,value,unit\n", *(f"parse,2026-02-{day},{day},s\n" for day in range(10, 21))])
    )
    ingest(tmp_path / "once", *urls)
    assert files_of(tmp_path / "once", "packs/**/*") == []
    monkeypatch.setattr(policy, "FEWEST_PACKED_RUNS", 2)
    monkeypatch.setattr(policy, "MOST_RUNS", 6)
    chance.shuffle(urls)
    lake = tmp_path / "lake"
    kills = 0
    while urls:
        batch = [urls.pop() for _ in range(min(len(urls), chance.randint(2, 5)))]
        with killed_at(chance.randrange(30)) as steps:
            ingest(lake, *batch)
        kills += steps.was_reached
        plain_rows(lake)
        assert ingest(lake, *batch).status == "ok"
        assert_tidy(lake)
    assert kills
    assert contents_of(lake) == contents_of(tmp_path / "once")


def test_on_s3(bucket, urls, tmp_path, small_packs):
    lake = loaded(f"s3://{bucket}/lake", urls[:4])
    with killed_at(8) as steps:
        compact_lake(lake)
    assert steps.was_reached
    compact_lake(loaded(lake, urls[4:]))
    assert runs_in(lake) == runs_in(loaded(tmp_path / "unpacked", urls))
    assert [entry.key.partition("/")[0] for entry in LakeStore(lake).storage.walk()] == [
        "measurements",
        "packs",
        "results",
    ]
