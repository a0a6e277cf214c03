"""Running tasks in this process, or on a pool of worker processes that the caller opens and closes."""

import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from itertools import tee
from multiprocessing.connection import wait
from pathlib import Path
from typing import TypeVar

from benchlake.etl.workers.memory_claims import TooHeavy, try_within_allowance
from benchlake.models.errors import BenchlakeError, StorageError

T = TypeVar("T")
R = TypeVar("R")

# Results are taken in order, so enough tasks must be queued that a long one does not leave the other workers idle.
TASKS_AHEAD_PER_WORKER = 16
# Finished results wait in memory for their turn, so for large ones the queue is this many times shorter.
_FEWER_IF_LARGE = 8
# numpy releases the GIL for only a part of its work, and each further thread holds another task in memory.
_THREADS = 2


class Executor:
    """Runs tasks on a pool that someone else owns. Without a pool, they run one by one in this process."""

    def __init__(
        self, pool: futures.Executor | None = None, width: int = 1, launcher: futures.Executor | None = None
    ) -> None:
        """Queue up to `width` tasks ahead on `pool`.

        `launcher` is a process that has done no work, and starts a new one for each heavy task.
        """
        self._pool = pool
        self._width = width
        self._launcher = launcher

    @property
    def has_workers(self) -> bool:
        return self._pool is not None

    def map(self, task: Callable[[T], R], items: Iterable[T], *, has_large_results: bool = False) -> Iterator[R]:
        """Yield the task's result for each item, in order.

        Items are taken lazily, and a task may be run more than once.
        """
        width = max(1, self._width // _FEWER_IF_LARGE) if has_large_results else self._width
        if self._pool is None:
            yield from map(task, items)
            return
        pending: deque[futures.Future[R]] = deque()
        for item in items:
            pending.append(self._pool.submit(task, item))
            if len(pending) > width:
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def map_by_weight(
        self, task: Callable[[T], R], items: Iterable[T], *, has_large_results: bool = False
    ) -> Iterator[R]:
        """Like `map`, but of the tasks that claim much memory, this machine runs one at a time.

        Each task is first tried in a worker. One that claims more than its allowance is stopped, and run again alone.
        """
        if self._launcher is None:
            yield from self.map(task, items, has_large_results=has_large_results)
            return
        originals, attempted = tee(items)
        attempts = self.map(partial(try_within_allowance, task), attempted, has_large_results=has_large_results)
        for item, result in zip(originals, attempts, strict=True):
            yield self.run_alone(task, item) if isinstance(result, TooHeavy) else result

    def run_alone(self, task: Callable[[T], R], item: T) -> R:
        """Run a heavy task in a new process, and return its result.

        The process ends with the task, because allocators keep much of the memory that was freed.
        """
        if self._launcher is None:
            return next(self.map(task, [item]))
        # Through a file, as each pipe on the way would hold two more copies of a large item or result.
        try:
            with tempfile.NamedTemporaryFile(prefix="benchlake-") as file:
                pickle.dump((task, item), file)
                file.flush()
                self._launcher.submit(_run_in_new_process, file.name).result()
                with Path(file.name).open("rb") as written:
                    result: R = pickle.load(written)
        except OSError as error:
            raise StorageError(f"cannot write a temporary file: {error.strerror}; check TMPDIR") from error
        return result

    def _result(self, future: "futures.Future[R]") -> R:
        """Wait for a task. The executor for a cluster overrides this, to notice that its workers are gone."""
        return future.result()


@contextmanager
def process_pool(workers: int = 0) -> Iterator[Executor]:
    """Open a pool of worker processes, by default one for each core, and end them when the block is left.

    Open it after the imports, which forked workers then share, but before polars or S3 have started threads. Idle
    workers keep their memory, so leave the block before work that needs much of it.
    """
    workers = workers or _usable_cores()
    launcher = _new_pool(1)
    pool = _new_pool(workers)
    try:
        # This forks them all now. The launcher is first, or it would keep the workers' pipes open after they died.
        launcher.submit(int)
        pool.submit(int)
        yield Executor(pool, TASKS_AHEAD_PER_WORKER * workers, launcher)
    except BrokenProcessPool as error:
        raise BenchlakeError(
            "a worker process was killed, perhaps for lack of memory; run the command again"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
        launcher.shutdown(cancel_futures=True)


@contextmanager
def thread_pool() -> Iterator[Executor]:
    """Open a few threads, for array code in a process that can no longer fork."""
    with futures.ThreadPoolExecutor(_THREADS) as pool:
        yield Executor(pool, TASKS_AHEAD_PER_WORKER * _THREADS)


def _usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _new_pool(count: int) -> futures.ProcessPoolExecutor:
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    return futures.ProcessPoolExecutor(count, context, _prepare_worker)


def _run_in_new_process(path: str) -> None:
    with _new_pool(1) as process:
        process.submit(_run_from_file, path).result()


def _run_from_file(path: str) -> None:
    """Replace the pickled task and item by their result."""
    with Path(path).open("rb") as file:
        task, item = pickle.load(file)
    result = task(item)
    with Path(path).open("wb") as file:
        pickle.dump(result, file)


def _prepare_worker() -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"  # there is already a worker for each core
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent shuts the pool down
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """End this worker when its parent dies, as a killed parent cannot shut its pool down."""
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
