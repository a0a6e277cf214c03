"""The dashboard on a lake in MinIO, and requests to it as a browser makes them."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import job_of
from benchlake.etl.snapshot.tables import Snapshot
from benchmarks.bench import Bench, expect
from benchmarks.minio import minio
from benchmarks.processes import Server, benchlake, free_port, serving

VIEWED_JOB = "csit-vpp-perf-mrr-daily-master-3n-icx"
# After it is ready, the server fills its caches. On the 130-day lab that takes under 2 s.
CACHE_FILL_SECONDS = 3
SAMPLES = 7  # requests of which a server time is the median
BARE_APP = "A Dash app with three points"


class Answer(NamedTuple):
    seconds: float
    size: int
    """In bytes, as sent."""


@contextmanager
def lake_in_minio(bench: Bench, lab: str) -> Iterator[tuple[Snapshot, Callable[[], AbstractContextManager[Server]]]]:
    """Upload a lab's lake, and give its snapshot and a function that starts a server on it.

    Of the runs, only VIEWED_JOB's are uploaded, because the cases read no others.
    """
    folder = bench.lake(lab)
    with minio(bench.new_folder()) as storage:
        url = storage.upload("lake", _objects_to_upload(folder))

        def server() -> AbstractContextManager[Server]:
            port = free_port()
            return serving(benchlake("serve", "--lake", url, "--port", str(port)), port, "/healthz", storage.variables)

        yield load_snapshot(LakeStore(str(folder))), server


def fetch(address: str, path: str) -> Answer:
    """Read a whole answer over loopback, compressed, and fail the case unless its status is 200."""
    connection = HTTPConnection(address.removeprefix("http://"), timeout=60)
    try:
        started = time.perf_counter()
        connection.request("GET", path, headers={"Accept-Encoding": "zstd, gzip"})
        response = connection.getresponse()
        size = len(response.read())
        expect(f"the status of {path}", response.status, 200)
        return Answer(time.perf_counter() - started, size)
    finally:
        connection.close()


def bare_app_milliseconds(address: str) -> float:
    """Return the median server time of the `one_chart` baseline, which no Dash page can beat."""
    return statistics.median(fetch(address, "/_dash-layout").seconds for _ in range(SAMPLES)) * 1000


def _objects_to_upload(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in folder.rglob("*"):
        key = path.relative_to(folder).as_posix()
        if path.is_file() and job_of(key) in (None, VIEWED_JOB):
            yield key, path.read_bytes()
