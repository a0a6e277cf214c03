"""Slow links, stalls and lost answers between the storage and S3."""

import base64
import hashlib
import random
from datetime import timedelta

import pytest

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import Access, open_storage, s3_client, s3_sender
from benchlake.etl.storage.base import RefusedError
from benchlake.etl.storage.s3 import REMEMBERED_WRITES
from benchlake.models.errors import ConflictError, StorageError
from tests.lake_state import values_of
from tests.raw_files import RawFiles, ingest
from tests.s3_proxy import SLOW_BLOCK_BYTES, SLOW_PAUSE_SECONDS, s3_proxy

TIMEOUT_SECONDS = 1.5
BEFORE_THE_WRITE = ["reset", (400, "RequestTimeout"), (400, "BadDigest"), (409, "ConditionalRequestConflict"), 429, 503]
AFTER_THE_WRITE = ["500 after", "lost answer", "reset after"]


@pytest.fixture
def proxy(s3_endpoint, monkeypatch):
    monkeypatch.setattr(s3_sender, "FIRST_PAUSE_SECONDS", 0)
    with s3_proxy(s3_endpoint) as server:
        yield server


@pytest.fixture
def storage(bucket, proxy):
    return open_storage(f"s3://{bucket}", Access(endpoint=proxy.url))


@pytest.fixture
def other(bucket):
    """Another writer, whose requests are not spoilt."""
    return open_storage(f"s3://{bucket}")


@pytest.fixture
def impatient(bucket, proxy, monkeypatch):
    """A storage with a short time-out, which tries once."""
    monkeypatch.setattr(s3_client, "READ_TIMEOUT", timedelta(seconds=TIMEOUT_SECONDS))
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    return open_storage(f"s3://{bucket}", Access(endpoint=proxy.url))


def spoil(proxy, faults, method="PUT", part=""):
    """Give the next such requests these faults, one each."""
    waiting = iter(faults)
    proxy.fault = lambda request: next(waiting, None) if request.startswith(method) and part in request else None


def puts(proxy):
    return sum(request.startswith("PUT") for request in proxy.requests)


def appending(line):
    return lambda data: (data or b"") + line


@pytest.mark.slow
def test_a_transfer_outlasts_the_time_out_while_bytes_move(impatient, proxy):
    data = random.Random(1).randbytes(SLOW_BLOCK_BYTES * round(2 * TIMEOUT_SECONDS / SLOW_PAUSE_SECONDS))
    proxy.fault = lambda request: "slow"
    etag = impatient.write("key", data, None)
    assert impatient.read("key") == (data, etag)
    assert len(proxy.requests) == 2


@pytest.mark.parametrize("fault", ["stalled upload", "silence"])
def test_a_stalled_upload_ends(impatient, proxy, fault):
    spoil(proxy, [fault])
    with pytest.raises(StorageError, match=r"cannot write s3://.*/key: .*time"):
        impatient.write("key", bytes(2**21), None)


def test_a_stalled_download_ends(impatient, proxy, other):
    other.write("key", bytes(1000), None)
    spoil(proxy, ["stalled download"], "GET")
    with pytest.raises(StorageError, match="cannot read"):
        impatient.read("key")


def test_a_write_is_sent_again_after_a_time_out(bucket, proxy, monkeypatch):
    monkeypatch.setattr(s3_client, "READ_TIMEOUT", timedelta(seconds=TIMEOUT_SECONDS))
    storage = open_storage(f"s3://{bucket}", Access(endpoint=proxy.url))
    spoil(proxy, ["silence after"])
    assert storage.write("key", b"data", None) == storage.read("key").etag
    assert puts(proxy) >= 2


@pytest.mark.parametrize("fault", BEFORE_THE_WRITE, ids=str)
def test_a_write_is_tried_six_times(storage, proxy, fault):
    spoil(proxy, [fault] * 11)
    with pytest.raises(StorageError):
        storage.write("key", b"data", None)
    assert puts(proxy) == 6
    assert storage.write("key", b"data", None) == storage.read("key").etag
    assert puts(proxy) == 12


@pytest.mark.parametrize(
    ("fault", "kind"), [(403, RefusedError), ((400, "InvalidRequest"), StorageError), (404, StorageError)]
)
def test_a_write_that_cannot_succeed_is_tried_once(storage, proxy, fault, kind):
    spoil(proxy, [fault])
    with pytest.raises(kind, match="cannot write"):
        storage.write("key", b"data", None)
    assert puts(proxy) == 1


def test_a_deletion_is_tried_again(storage, proxy):
    storage.write("key", b"data", None)
    spoil(proxy, ["reset", 503], "DELETE")
    storage.delete("key")
    assert storage.walk() == []


def test_the_last_attempt_may_have_succeeded(storage, proxy):
    spoil(proxy, ["reset"] * 5 + ["lost answer"])
    assert storage.write("key", b"data", None) == storage.read("key").etag


def test_the_same_bytes_from_another_writer_are_a_conflict(storage, proxy, other):
    other.write("key", b"data", None)
    spoil(proxy, ["reset"])
    with pytest.raises(ConflictError):
        storage.write("key", b"data", None)


def test_a_write_that_was_followed_by_another_gives_no_right_to_replace_that(storage, proxy, other):
    spoil(proxy, ["lost answer"])
    proxy.meanwhile = lambda: other.update("key", appending(b"theirs"))
    etag = storage.write("key", b"ours", None)
    with pytest.raises(ConflictError):
        storage.write("key", b"lost", etag)


def test_a_write_in_doubt_is_not_made_again(storage, proxy, other):
    faults = iter(["lost answer"])
    proxy.fault = lambda request: (
        403 if request.startswith("HEAD") else next(faults, None) if "PUT" in request else None
    )
    with pytest.raises(RefusedError):
        storage.update("key", appending(b"once"))
    assert other.read("key").data == b"once"


def test_every_update_counts_once_whatever_fails_and_whoever_writes_meanwhile(storage, proxy, other):
    rng = random.Random(7)
    lines = []

    def append(writer):
        lines.append(line := b"%d\n" % len(lines))
        writer.update("journal", appending(line))

    proxy.meanwhile = lambda: [append(other) for _ in range(rng.randrange(3))]
    while len(lines) <= REMEMBERED_WRITES + 10:
        spoil(proxy, rng.choices(BEFORE_THE_WRITE + 3 * AFTER_THE_WRITE, k=rng.randrange(4)))
        append(storage)
    assert sorted(other.read("journal").data.splitlines(keepends=True)) == sorted(lines)
    assert max(len(each.get("x-amz-meta-benchlake-write", "")) for each in proxy.headers) < 1000


def test_an_ingest_whose_commit_is_overtaken_counts_its_results(bucket, proxy, tmp_path, monkeypatch):
    ours = RawFiles(tmp_path / "ours")
    theirs = RawFiles(tmp_path / "theirs")
    ours.add(1, "ours")
    theirs.add(1, "theirs")
    lake = f"s3://{bucket}/lake"
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    reports = []
    spoil(proxy, ["reset after"], part="/results/")
    proxy.meanwhile = lambda: reports.append(ingest(lake, theirs.url))
    reports.append(ingest(lake, ours.url))
    assert [(report.status, report.results) for report in reports] == [("ok", 1)] * 2
    assert len(values_of(lake)) == 2
    assert len(LakeStore(lake).revisions()) == 1


@pytest.mark.parametrize("data", [b"", b"data"])
def test_a_write_has_the_checksum_that_object_lock_needs(storage, proxy, data):
    storage.write("key", data, None)
    [headers] = proxy.headers
    assert base64.b64decode(headers["Content-MD5"]) == hashlib.md5(data).digest()
    # Many other servers refuse, or store as content, a checksum that trails a chunked body.
    assert (headers["Content-Length"], headers["Content-Encoding"]) == (str(len(data)), None)


@pytest.mark.parametrize("key", ["a//b", "../b", "a\tb"])
def test_a_key_that_could_not_be_read_back_is_not_written(storage, proxy, key):
    with pytest.raises(StorageError, match="rename it"):
        storage.write(key, b"data", None)
    assert proxy.requests == []
