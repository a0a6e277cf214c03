"""Reading what many runs of the lake have, to compare a file with them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import TypeVar

from benchlake.etl.ingest.runs.summaries import SUMMARY_COLUMNS, ResultSummary, stored_summaries
from benchlake.etl.ingest.standalone_files.rejections import Sources
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import DamagedLakeError

T = TypeVar("T")
# Reading one run's manifest is too little work to be worth sending to a worker.
RUNS_PER_TASK = 50


def read_sources(lake: LakeStore, runs: list[RunId], executor: Executor) -> dict[RunId, Sources]:
    """The files that each run was made from."""
    return _read_each(executor, partial(_sources_of, lake), runs)


def read_summaries(lake: LakeStore, runs: list[RunId], executor: Executor) -> dict[RunId, dict[str, ResultSummary]]:
    """Each run's results, by slot."""
    return _read_each(executor, partial(_summaries_of, lake), runs)


def _read_each(executor: Executor, read: Callable[[Sequence[RunId]], list[T]], runs: list[RunId]) -> dict[RunId, T]:
    """Call `read` on batches of the runs, in the workers if there are several, and return its answer for each run."""
    batches = [runs[at : at + RUNS_PER_TASK] for at in range(0, len(runs), RUNS_PER_TASK)]
    answers = executor.map(read, batches) if len(batches) > 1 else map(read, batches)
    return dict(zip(runs, chain.from_iterable(answers), strict=True))


def _sources_of(lake: LakeStore, runs: Sequence[RunId]) -> list[Sources]:
    def read(run: RunId) -> Sources:
        with suppress(DamagedLakeError):  # storing the run, or the snapshot, reports it
            return lake.read_manifest(run).sources
        return {}

    return list(lake.storage.overlap(read, runs))


def _summaries_of(lake: LakeStore, runs: Sequence[RunId]) -> list[dict[str, ResultSummary]]:
    def read(run: RunId) -> dict[str, ResultSummary]:
        with suppress(DamagedLakeError):
            return stored_summaries(lake.read_run(run, SUMMARY_COLUMNS).results)
        return {}

    return list(lake.storage.overlap(read, runs))
