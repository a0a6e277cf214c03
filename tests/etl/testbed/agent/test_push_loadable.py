"""What `push` stores is what `ingest` loads."""

import pytest

from benchlake.etl.ingest.discovery.unfinished import is_unfinished
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage.disk import DiskStorage
from benchlake.etl.testbed.agent.environment_file import write_environment
from benchlake.etl.testbed.agent.push import PushOptions, push
from benchlake.etl.testbed.agent.results import RunFolder, write_span
from benchlake.models.errors import StorageError, UsageError
from tests.raw_files import DAILY, DAY_ZERO, ingest

RESULTS = b"test,value,unit\nparse,1,s\n"


@pytest.fixture
def local(tmp_path):
    return DiskStorage(tmp_path / "results")


@pytest.fixture
def store(tmp_path):
    return DiskStorage(tmp_path / "store")


def test_a_tools_file_arrives_in_the_run_that_push_named(local, store, tmp_path):
    local.write("bench.csv", RESULTS, None)
    push(local.root / "bench.csv", store, PushOptions("parser", "7"))
    assert ingest(tmp_path / "lake", store.url).results == 1
    assert list(LakeStore(str(tmp_path / "lake")).revisions()) == [("parser", "7")]


@pytest.mark.parametrize(
    ("name", "job", "build", "cause"),
    [
        ("bench.log", "parser", "7", "that ending"),
        ("bench.csv", "parser", "v1", "not a number"),
        ("bench.csv", DAILY, "7", "for logs"),
        ("bench.csv", "lab", "7", "for logs"),
    ],
)
def test_a_file_that_ingest_would_not_load_there_is_refused_and_kept(local, store, name, job, build, cause):
    store.write("lab/7/tests/a.info.json", b"{}", None)
    local.write(name, RESULTS, None)
    with pytest.raises(UsageError, match=f"ingest would not load .* because .*{cause}"):
        push(local.root / name, store, PushOptions(job, build, remove=True))
    assert (local.read(name).data, len(store.walk())) == (RESULTS, 1)


def test_a_push_that_stops_halfway_leaves_a_run_that_shows_as_unfinished(local, store):
    for key in ("tests/a.info.json", "tests/z.info.json"):
        local.write(f"lab/7/{key}", b"{}", None)
    run = RunFolder(local.root / "lab/7", "lab", "7")
    write_environment(run.folder, {}, [])
    write_span(run, DAY_ZERO, DAY_ZERO)

    class Full(DiskStorage):
        def write(self, key, data, replacing):
            if key.endswith("z.info.json"):
                raise StorageError("the disk is full")
            return super().write(key, data, replacing)

    def stored_keys():
        return [entry.key.removeprefix("lab/7/") for entry in store.walk()]

    with pytest.raises(StorageError):
        push(local.root, Full(store.root), PushOptions())
    assert is_unfinished(stored_keys())
    push(local.root, store, PushOptions())
    assert not is_unfinished(stored_keys())


def test_other_tools_files_that_stay_behind_are_named(local, store, caplog):
    local.write("nightly/7/tests/a.info.json", b"{}", None)
    local.write("nightly/7/bench.csv", RESULTS, None)
    caplog.set_level("INFO", "benchlake.etl.testbed.agent.push")
    push(local.root, store, PushOptions())
    assert "nightly/7/bench.csv" in caplog.text
