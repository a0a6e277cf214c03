"""The dashboard on a lake in MinIO, and requests to it as a browser makes them."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import Lake
from benchlake.etl.lake.layout import run_of
from benchlake.etl.snapshot.tables import Snapshot
from benchmarks.bench import Bench, expect
from benchmarks.minio import minio
from benchmarks.processes import Server, benchlake, free_port, serving

VIEWED_JOB = "csit-vpp-perf-mrr-daily-master-3n-icx"


class Answer(NamedTuple):
    seconds: float
    size: int


@contextmanager
def lake_in_minio(bench: Bench, lab: str) -> Iterator[tuple[Snapshot, Callable[[], AbstractContextManager[Server]]]]:
    """The lake's snapshot, and a way to start a server on it. Only VIEWED_JOB's runs are ever read, or uploaded."""
    folder = bench.lake(lab)
    with minio(bench.new_folder()) as storage:
        url = storage.upload("lake", _objects(folder))

        def server() -> AbstractContextManager[Server]:
            port = free_port()
            return serving(benchlake("serve", "--lake", url, "--port", str(port)), port, "/healthz", storage.variables)

        yield load_snapshot(Lake(str(folder))), server


def fetch(address: str, path: str) -> Answer:
    """A whole answer over loopback, compressed."""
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


def _objects(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in folder.rglob("*"):
        run = run_of(key := path.relative_to(folder).as_posix())
        if path.is_file() and (run is None or run.job == VIEWED_JOB):
            yield key, path.read_bytes()
