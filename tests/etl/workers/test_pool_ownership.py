"""Only the code that opens a pool closes it. Each case forks, so it runs in a process that has no threads yet."""

import subprocess
import sys

import pytest

LIBRARY = """
import os, sys
from benchlake.etl.ingest.pipeline import ingest
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import Access
from benchlake.etl.workers.executors import process_pool
from benchlake.models.settings import Settings

def process_id(_):
    return os.getpid()

with process_pool(1) as executor:
    assert ingest(LakeStore(sys.argv[2]), [Source(sys.argv[1], Access())], Settings(), executor).results == 1
    print("in a worker:", list(executor.map(process_id, [0])) != [os.getpid()])
"""
COMMAND = """
import multiprocessing, runpy, sys
from benchlake.etl.analysis import refresh

def counting_workers(*arguments, build=refresh.build_snapshot):
    print("workers during analysis:", len(multiprocessing.active_children()))
    return build(*arguments)

refresh.build_snapshot = counting_workers
sys.argv[1:] = ["ingest", sys.argv[1], "--lake", sys.argv[2], "--workers", "1"]
runpy.run_module("benchlake", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("script", "expected"),
    [(LIBRARY, "in a worker: True"), (COMMAND, "workers during analysis: 0")],
    ids=["an ingest leaves its caller's pool open", "the command closes its pool before the analysis"],
)
def test_a_pool_ends_where_it_was_opened(tmp_path, script, expected):
    source = tmp_path / "results.csv"
    source.write_text("test,value,unit\nparse,12,ms\n")
    command = [sys.executable, "-c", script, str(source), str(tmp_path / "lake")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.strip()) == (0, expected), done.stderr
