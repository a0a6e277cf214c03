import itertools

import pytest

from benchlake.etl.storage import Access, open_storage
from benchlake.etl.storage.disk import DiskStorage
from benchlake.etl.testbed.agent.push import PushOptions, push
from benchlake.models.errors import BenchlakeError, StorageError, UsageError
from tests.s3_proxy import s3_proxy

FILES = {f"nightly/7/tests/t{number}.info.json": b'{"n": %d}' % number for number in range(4)}
MOVE = PushOptions(remove=True, pauses=(0, 0))


def contents(storage):
    return {entry.key: storage.read(entry.key).data for entry in storage.walk()}


@pytest.fixture
def local(tmp_path):
    storage = DiskStorage(tmp_path / "results")
    for key, data in FILES.items():
        storage.write(key, data, None)
    return storage


@pytest.fixture
def store(tmp_path):
    return DiskStorage(tmp_path / "store")


@pytest.fixture
def remote(bucket, s3_endpoint, monkeypatch):
    """A proxy, and the storage behind it. The client's own retries are off, so that push's are tested."""
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with s3_proxy(s3_endpoint) as proxy:
        yield proxy, open_storage(f"s3://{bucket}/raw", Access(endpoint=proxy.url))


@pytest.mark.parametrize("depth", ["", "nightly", "nightly/7", "nightly/7/tests"])
def test_any_depth_gives_the_key_layout_and_only_results(local, store, depth):
    local.write("nightly/7/tests/.env", b"TOKEN=1", None)
    push(local.root / depth, store, MOVE)
    assert contents(store) == FILES
    assert list(contents(local)) == ["nightly/7/tests/.env"]


def test_the_command_keeps_the_files_and_names_the_run(benchlake, local, store):
    done = benchlake("push", local.root, store.root)
    assert (done.returncode, done.stdout) == (0, f"{store.url}/nightly/7\n")
    assert contents(local) == contents(store) == FILES


@pytest.mark.parametrize(
    ("method", "fault"), [("PUT", 503), ("PUT", "500 after"), ("PUT", "lost answer"), ("GET", "cut")]
)
def test_passing_faults_are_retried(local, remote, method, fault):
    (proxy, target), count = remote, itertools.count()

    def spoil(request):
        is_uploading = any(line.startswith("PUT") for line in proxy.requests)
        return fault if is_uploading and request.startswith(method) and "t2" in request and next(count) < 2 else None

    proxy.fault = spoil
    push(local.root, target, MOVE)
    # A write that landed although its answer did not is recognised, and is not sent again.
    assert next(count) > (0 if fault in ("500 after", "lost answer") else 2)
    assert (contents(target), contents(local)) == (FILES, {})


@pytest.mark.parametrize("status", [503, 403])
def test_a_lasting_fault_keeps_everything_and_the_next_push_resumes(local, remote, status):
    proxy, target = remote
    proxy.fault = lambda request: status if request.startswith("PUT") and "t3" in request else None
    with pytest.raises(StorageError, match="push again to resume"):
        push(local.root, target, MOVE)
    assert contents(local) == FILES
    proxy.fault, proxy.requests[:] = lambda request: None, []
    assert push(local.root, target, MOVE)[1:] == (1, 3, 4)
    assert sum(request.startswith("PUT") for request in proxy.requests) == 1
    assert contents(target) == FILES


def test_a_copy_that_reads_back_wrong_is_not_trusted(local, tmp_path):
    class Truncating(DiskStorage):
        def write(self, key, data, replacing):
            return super().write(key, data[:-1], replacing)

    with pytest.raises(StorageError, match="does not read back"):
        push(local.root, Truncating(tmp_path / "store"), MOVE)
    assert contents(local) == FILES


def test_a_file_that_changes_meanwhile_is_kept(local, remote):
    (proxy, target), key = remote, min(FILES)

    def rewrite(request):
        if request.startswith("PUT") and key in request:
            local.update(key, lambda _: b"newer")

    proxy.fault = rewrite
    push(local.root, target, MOVE)
    assert contents(local) == {key: b"newer"}


def test_other_results_of_the_same_build_are_replaced_only_on_request(local, store):
    store.write(max(FILES), b"earlier", None)
    with pytest.raises(BenchlakeError, match="--replace"):
        push(local.root, store, MOVE)
    assert (contents(store), contents(local)) == ({max(FILES): b"earlier"}, FILES)
    push(local.root, store, PushOptions(replace=True))
    assert contents(store) == FILES


def test_the_only_copy_is_never_removed(local, store):
    with pytest.raises(UsageError, match="inside the destination"):
        push(local.root / "nightly", local, MOVE)
    store.root.mkdir()
    (store.root / "nightly").symlink_to(local.root / "nightly")
    assert push(local.root, store, MOVE).removed == 0
    assert contents(local) == FILES


def test_names_are_checked(local, store):
    local.write("bench.json", b"{}", None)
    local.write("nightly/8/tests/t0.info.json", b"{}", None)
    for source, options, message in [
        ("bench.json", PushOptions(), "give --job and --build"),
        ("bench.json", PushOptions("..", "1"), "cannot name a folder"),
        ("nightly", PushOptions(build="9"), "would both be stored"),
    ]:
        with pytest.raises(UsageError, match=message):
            push(local.root / source, store, options)
    push(local.root / "bench.json", store, PushOptions("parser", "1"))
    assert contents(store) == {"parser/1/tests/bench.json": b"{}"}
