"""What every storage does, on disk and on S3 over HTTP."""

import os
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest

from benchlake.etl.storage import Access, open_storage
from benchlake.etl.storage.s3 import TAIL_BYTES
from benchlake.models.errors import ConflictError, MissingObjectError, StorageError, UsageError


@pytest.fixture(params=["disk", "s3"])
def storage(request, tmp_path):
    on_s3 = request.param == "s3"
    return open_storage(f"s3://{request.getfixturevalue('bucket')}/a root" if on_s3 else str(tmp_path / "a root"))


def keys(entries):
    return [entry.key for entry in entries]


def test_an_object_has_one_etag_however_it_is_seen(storage):
    etag = storage.write("a/b", b"data", None)
    assert storage.read("a/b") == (b"data", etag)
    assert [entry[:3] for entry in (storage.stat("a/b"), *storage.walk())] == [("a/b", etag, 4)] * 2
    assert pickle.loads(pickle.dumps(storage)).read("a/b").data == b"data"


def test_a_write_needs_the_current_etag(storage):
    first = storage.write("key", b"one", None)
    second = storage.write("key", b"two", first)
    for stale in (None, first):
        with pytest.raises(ConflictError):
            storage.write("key", b"lost", stale)
    assert storage.read("key") == (b"two", second)
    storage.delete("key")
    with pytest.raises(ConflictError):
        storage.write("key", b"lost", second)


@pytest.mark.parametrize("key", ["nothing", "folder", "folder/file/below"])
def test_what_is_not_an_object_is_missing(storage, key):
    storage.write("folder/file", b"x", None)
    assert storage.stat(key) is None
    assert storage.read_optional(key) is None
    with pytest.raises(MissingObjectError, match=key), storage.open(key):
        pass
    storage.delete(key)
    assert keys(storage.walk()) == ["folder/file"]


def test_a_folder_is_not_a_prefix_of_names(storage):
    for key in ("1/a", "1/b/c", "10/a", "top"):
        storage.write(key, b"", None)
    assert keys(storage.walk("1")) == ["1/a", "1/b/c"]
    folders, entries = storage.children()
    assert (folders, keys(entries)) == (["1", "10"], ["top"])
    assert storage.children("1")[0] == ["1/b"]
    assert (storage.walk("2"), storage.children("2")) == ([], ([], []))


@pytest.mark.parametrize("name", ["a b+c", "job=a%2Fb", "100%", "ünï-测试", "q?x#y&z", "[a]{b}*~^|", "'\"<>\\"])
def test_odd_characters_stay_as_they_are(storage, name):
    key = f"{name}/{name}"
    storage.write(key, b"x", None)
    assert keys(storage.walk(name)) == [key]
    assert storage.children()[0] == [name]
    assert storage.read(key).data == b"x"
    if storage.is_remote:
        listing = boto3.client("s3").list_objects_v2(Bucket=storage.url.split("/")[2])
        assert [item["Key"] for item in listing["Contents"]] == [f"a root/{key}"]


@pytest.mark.slow
def test_listing_goes_past_a_thousand_keys(storage):
    written = [f"{number:04}/x" for number in range(1005)]
    list(storage.overlap(lambda key: storage.write(key, b"", None), written, width=4))
    assert keys(storage.walk()) == written
    assert storage.children()[0] == [key[:4] for key in written]


@pytest.mark.parametrize("size", [0, 10, 2 * TAIL_BYTES])
def test_ranged_reads(storage, size):
    rng = random.Random(size)
    data = rng.randbytes(size)
    storage.write("key", data, None)
    for limit in (0, 5, size, size + 1):
        assert storage.read("key", limit).data == data[:limit]
    with storage.open("key") as file:
        assert file.seek(0, os.SEEK_END) == size
        for _ in range(15):
            start, length = rng.randint(0, size), rng.randint(0, size)
            file.seek(start)
            assert file.read(length) == data[start : start + length]
            assert file.tell() == min(size, start + length)


def test_an_open_object_never_mixes_revisions(storage):
    etag = storage.write("key", b"1" * 2 * TAIL_BYTES, None)
    with storage.open("key") if not storage.is_remote else pytest.raises(ConflictError), storage.open("key") as file:
        storage.write("key", b"2" * 2 * TAIL_BYTES, etag)
        assert file.read() == b"1" * 2 * TAIL_BYTES


def test_no_update_is_lost_on_disk(tmp_path):
    storage = open_storage(str(tmp_path))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: storage.update("n", lambda data: b"%03d" % (int(data or 0) + 1)), range(100)))
    assert storage.read("n").data == b"100"


def test_a_replacement_on_disk_is_newer_whatever_the_clock_says(tmp_path):
    storage = open_storage(str(tmp_path))
    storage.write("key", b"1", None)
    os.utime(tmp_path / "key", (4e9, 4e9))
    before = storage.stat("key")
    storage.write("key", b"2", before.etag)
    assert storage.stat("key").modified > before.modified


def test_broken_links_and_unfinished_writes_are_not_listed(tmp_path):
    for name in ("file", ".pending"):
        (tmp_path / name).touch()
    for name, target in {"dangling": "gone", "loop": "loop"}.items():
        (tmp_path / name).symlink_to(target)
    assert keys(open_storage(str(tmp_path)).walk()) == ["file"]


def test_folder_markers_on_s3_are_not_objects(bucket):
    for key in ("raw/", "raw/job/", "raw/job/file"):
        boto3.client("s3").put_object(Bucket=bucket, Key=key)
    storage = open_storage(f"s3://{bucket}/raw")
    assert keys(storage.walk()) == ["job/file"]
    assert storage.children() == (["job"], [])


def test_a_missing_bucket_is_not_an_empty_one(bucket):
    storage = open_storage(f"s3://{bucket}-not")
    for call in (storage.walk, storage.children, storage.read_optional, lambda key: storage.write(key, b"", None)):
        with pytest.raises(StorageError, match=f"s3://{bucket}-not/key: NoSuchBucket"):
            call("key")


def test_wrong_s3_settings_name_their_cause(bucket, s3_endpoint, monkeypatch, tmp_path):
    with pytest.raises(StorageError, match="must start with http"):
        open_storage(f"s3://{bucket}", Access(endpoint=s3_endpoint.removeprefix("http://")))
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "none.pem"))
    with pytest.raises(StorageError, match=r"none\.pem"):
        open_storage(f"s3://{bucket}")


@pytest.mark.parametrize("url", ["", "s3://", "s3:///prefix", "gs://bucket"])
def test_other_locations_are_refused(url):
    with pytest.raises(UsageError, match="give a path or s3://"):
        open_storage(url)


def test_creating_many_objects_leaves_those_that_exist(storage):
    old = storage.write("a/old", b"old", None)
    created = storage.create_all({"a/old": b"lost", "a/new": b"new"})
    assert created == {"a/new": storage.read("a/new").etag}
    assert storage.read("a/old") == (b"old", old)
    assert keys(storage.parent().walk("a root")) == ["a root/a/new", "a root/a/old"]
