"""Kills, full disks and overlapping ingests all end in the lake of one clean ingest."""

import errno
import itertools
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.storage.base import Storage
from benchlake.etl.storage.disk import DiskStorage
from tests.lake_state import add_run, assert_whole_runs, state_of, telemetry, values_of
from tests.raw_files import DAILY, RawFiles, ingest, mrr


class Killed(BaseException):
    pass


def before_write(patch, number, action):
    """Do something just before the write of this number. The list that is returned says whether it came to that."""
    write, counter, happened = DiskStorage.write, itertools.count(), []

    def counted(*arguments):
        if next(counter) == number:
            happened.append(True)
            action()
        return write(*arguments)

    patch.setattr(DiskStorage, "write", counted)
    patch.setattr(DiskStorage, "create_all", Storage.create_all)  # so that each of its files is a write
    return happened


def command(source, lake):
    return [sys.executable, "-m", "benchlake", "ingest", source, "--lake", lake, "--workers", "2"]


@pytest.mark.parametrize("fault", ["kill", "full disk"])
@pytest.mark.slow
def test_a_stop_at_every_write(tmp_path, fault):
    raw = RawFiles(tmp_path / "raw")
    add_run(raw, 1)
    ingest(tmp_path / "before", raw.url)
    add_run(raw, 1, 5, day=1.5)
    add_run(raw, 2)
    raw.put(f"{DAILY}/2/tests/bad.info.json", b"{")
    ingest(tmp_path / "clean", raw.url)
    clean = state_of(tmp_path / "clean")
    assert {table for table, _ in clean[0]} == set(TABLES)

    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def kill():
        raise Killed

    for number in itertools.count():
        lake = tmp_path / str(number)
        shutil.copytree(tmp_path / "before", lake)
        with pytest.MonkeyPatch.context() as patch:
            stop = kill if fault == "kill" else lambda patch=patch: patch.setattr(os, "fsync", no_space)
            happened = before_write(patch, number, stop)
            try:
                report = ingest(lake, raw.url)
            except Killed:
                report = None
        if not happened:
            break
        assert report is None or (report.status == "failed" and "No space left" in report.errors[0])
        assert_whole_runs(lake, [2])
        assert ingest(lake, raw.url).status == "rejected", number
        assert state_of(lake) == clean, number
        assert not list(lake.rglob(".pending"))
    assert number > 15


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    raw = RawFiles(root / "raw")
    for build in range(8):
        add_run(raw, build, build + 1)
    ingest(root / "clean", raw.url)
    return raw.url, state_of(root / "clean")


def test_the_command_is_killed_again_and_again(lab, tmp_path):
    source, clean = lab
    killed = 0
    for files in sorted(random.Random(3).sample(range(1, 36), 3)):
        with subprocess.Popen(command(source, tmp_path), stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and len(list(tmp_path.rglob("*.parquet"))) < files:
                time.sleep(0.002)
            process.kill()
        killed += process.returncode == -9
        assert_whole_runs(tmp_path, [2])
    assert killed
    assert ingest(tmp_path, source).status == "ok"
    assert state_of(tmp_path) == clean


def test_two_commands_at_once(lab, tmp_path):
    source, clean = lab
    with subprocess.Popen(command(source, tmp_path)) as one, subprocess.Popen(command(source, tmp_path)) as other:
        assert (one.wait(), other.wait()) == (0, 0)
    assert state_of(tmp_path) == clean


@pytest.mark.parametrize("with_telemetry", ["old", "new", "old new"])
@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
@pytest.mark.slow
def test_another_version_is_ingested_before_every_write(tmp_path, with_telemetry, order):
    for value, age in enumerate(("old", "new"), 1):
        lines = telemetry(value) if age in with_telemetry else []
        url = RawFiles(tmp_path / age).add(day=value, result=mrr(value), telemetry=lines)
        Path(url).rename(Path(url).with_name(f"{age}.info.json"))
    first, second = (tmp_path / age for age in order)
    ingest(tmp_path / "clean", first, second)
    assert values_of(tmp_path / "clean") == [2]
    clean = state_of(tmp_path / "clean")
    for number in range(12):
        lake = tmp_path / str(number)
        with pytest.MonkeyPatch.context() as patch:
            happened = before_write(patch, number, lambda lake=lake: ingest(lake, second))
            assert ingest(lake, first).status == "ok"
        assert happened or number > 9
        assert not happened or state_of(lake) == clean, number


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Re-runs, a tie, a failure and a bad file."""
    root = tmp_path_factory.mktemp("files")
    raw = RawFiles(root / "raw")
    for number, fields in enumerate([{"day": 1}, {"day": 1}, {"day": 0}, {"build": 2, "passed": False}]):
        url = raw.add(result=mrr(number), telemetry=telemetry(1) if number % 2 == 0 else [], **fields)
        Path(url).rename(Path(url).with_name(f"{number}.info.json"))
    add_run(raw, 2)
    raw.put(f"{DAILY}/1/tests/bad.info.json", b"[")
    ingest(root / "clean", raw.url)
    return [raw.storage.url_of(entry.key) for entry in raw.storage.walk()], state_of(root / "clean")


@settings(max_examples=10)
@given(data=st.data())
@pytest.mark.slow
def test_any_order_and_batching_gives_the_same_lake(files, tmp_path_factory, data):
    urls, clean = files
    lake, waiting = tmp_path_factory.mktemp("lake"), data.draw(st.permutations([*urls, urls[0]]))
    while waiting:
        size = data.draw(st.integers(1, 4))
        ingest(lake, *waiting[:size])
        waiting = waiting[size:]
    assert state_of(lake) == clean
