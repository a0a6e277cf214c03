"""Where runs are loaded: in this process, on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import TypeVar

from models.errors import BenchlakeError

T = TypeVar("T")
R = TypeVar("R")

# Results are taken in order, so one long task must not leave the other workers without any.
TASKS_AHEAD_PER_WORKER = 16


class Executor:
    """Without a pool, tasks run one by one in this process."""

    def __init__(self, pool: futures.Executor | None = None, width: int = 1) -> None:
        self._pool, self._width = pool, width

    def map(self, task: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """The results, in order. Only `width` items are taken ahead, and a task may be run more than once."""
        if self._pool is None:
            yield from map(task, items)
            return
        pending: deque[futures.Future[R]] = deque()
        for item in items:
            pending.append(self._pool.submit(task, item))
            if len(pending) > self._width:
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def dismiss(self) -> None:
        """End this machine's worker processes, which keep their memory while idle. Later tasks run in this one."""
        if isinstance(self._pool, futures.ProcessPoolExecutor):
            self._pool.shutdown()
            self._pool = None

    def _result(self, future: "futures.Future[R]") -> R:
        return future.result()


@contextmanager
def process_pool(workers: int = 0) -> Iterator[Executor]:
    """Open it after the imports, which forked workers then share, but before polars or S3 have started threads."""
    is_linux = sys.platform == "linux"
    workers = workers or (len(os.sched_getaffinity(0)) if is_linux else os.cpu_count()) or 1
    context = multiprocessing.get_context("fork" if is_linux else "spawn")
    pool = futures.ProcessPoolExecutor(workers, context, _prepare_worker)
    try:
        pool.submit(int)  # forks them all now
        yield Executor(pool, TASKS_AHEAD_PER_WORKER * workers)
    except BrokenProcessPool as error:
        raise BenchlakeError(
            "a worker process was killed, perhaps for lack of memory; run the command again"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
