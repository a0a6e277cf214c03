"""Only the code that opens a pool closes it. The case forks, so it runs in a process that has no threads yet."""

import subprocess
import sys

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


def test_an_ingest_leaves_its_callers_pool_open(tmp_path):
    source = tmp_path / "results.csv"
    source.write_text("test,value,unit\nparse,12,ms\n")
    command = [sys.executable, "-c", LIBRARY, str(source), str(tmp_path / "lake")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.strip()) == (0, "in a worker: True"), done.stderr
