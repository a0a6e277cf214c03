"""Storing the fragments of standalone files, a run at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import NamedTuple

from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.runs.storing import LoadOutcome, attempt_run
from benchlake.etl.ingest.standalone_files.fragments import RunFragment, without_collector
from benchlake.etl.ingest.standalone_files.new_runs import store_new_runs
from benchlake.etl.ingest.standalone_files.run_merge import merged_run
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, require_storable
from benchlake.etl.lake.withdrawals import recorded_withdrawals
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workers.memory_claims import TASK_ALLOWANCE_BYTES, TooHeavy, try_within_allowance
from benchlake.models.errors import UnreadableFileError

# A worker gets small runs in batches, three for each of its threads, as one alone is not worth sending.
RUNS_PER_TASK = 9
# A small run's writer spends much of its time waiting for the disk or S3, so a worker has this many threads.
RUNS_AT_ONCE = 3
# New runs are written together, at most so many: enough that what a batch costs once is small beside its files, and
# few enough to keep those open together.
NEW_RUNS_PER_TASK = 100
# With fewer runs of a job, listing the lake's costs more than writing them together saves.
FEWEST_NEW_RUNS = 10
# Unpacked and stored, a fragment takes at least so many times its packed size.
_LEAST_EXPANSION = 6
# Short numbers expand several times more than that, so a batch takes only this part of a worker's allowance.
_BATCH_WEIGHT = TASK_ALLOWANCE_BYTES // 4

LoadedRun = tuple[RunId, LoadOutcome]
FragmentsOfRun = Sequence[RunFragment]


class _StoredFragments(NamedTuple):
    loaded: LoadedRun
    elsewhere: list[RunFragment]
    """The fragments that turned out to belong to other runs."""


def store_fragments(
    lake: LakeStore, fragments: Sequence[RunFragment], options: IngestOptions, executor: Executor
) -> Iterator[LoadedRun]:
    """Store fragments of any runs. Each run is written once."""
    files_with = Counter(fragment.tests for fragment in fragments if fragment.tests)
    due = [fragment._replace(has_siblings=files_with[fragment.tests] > 1) for fragment in fragments]
    while due:  # a fragment that turns out to belong to another run is stored there in the next round
        runs = _by_run(due)
        due = []
        batches = [] if options.dry_run else list(_batches_of_new_runs(lake, runs))
        for outcomes in executor.map(partial(_try_new_runs, lake, options), batches):
            for run, outcome in outcomes.items():
                del runs[run]
                yield run, outcome
        for done in _load_by_weight(lake, options, list(runs.values()), executor):
            yield done.loaded
            due += done.elsewhere


def _batches_of_new_runs(lake: LakeStore, runs: dict[RunId, list[RunFragment]]) -> Iterator[list[FragmentsOfRun]]:
    """Yield batches of the small runs that the lake has never had, each of one job and within a worker's memory."""
    by_job = defaultdict(list)
    for run, fragments in runs.items():
        if _least_weight(fragments) <= _BATCH_WEIGHT:
            by_job[run.job].append(run)
    for job, own in by_job.items():
        if len(own) < FEWEST_NEW_RUNS:
            continue
        known = {*lake.runs_of(job), *recorded_withdrawals(lake)}
        batch: list[FragmentsOfRun] = []
        weight = 0
        for fragments in (runs[run] for run in own if run not in known):
            weight += _least_weight(fragments)
            if len(batch) == NEW_RUNS_PER_TASK or weight > _BATCH_WEIGHT:
                yield batch
                batch = []
                weight = _least_weight(fragments)
            batch.append(fragments)
        if batch:
            yield batch


def _try_new_runs(lake: LakeStore, options: IngestOptions, runs: Sequence[FragmentsOfRun]) -> dict[RunId, LoadOutcome]:
    with without_collector():
        return store_new_runs(lake, options, runs)


def _load_by_weight(
    lake: LakeStore, options: IngestOptions, runs: Sequence[FragmentsOfRun], executor: Executor
) -> Iterator[_StoredFragments]:
    """Small runs are stored by several threads of each worker, larger ones by a worker each, and heavy ones alone."""
    small = [run for run in runs if _least_weight(run) <= TASK_ALLOWANCE_BYTES // RUNS_AT_ONCE]
    larger = [run for run in runs if TASK_ALLOWANCE_BYTES // RUNS_AT_ONCE < _least_weight(run) <= TASK_ALLOWANCE_BYTES]
    tasks = (small[at : at + RUNS_PER_TASK] for at in range(0, len(small), RUNS_PER_TASK))
    attempts = chain.from_iterable(executor.map(partial(_try_small_runs, lake, options), tasks))
    for run, attempt in zip(small, attempts, strict=True):
        if isinstance(attempt, TooHeavy):
            larger.append(run)
        else:
            yield attempt
    load = partial(_load_single_run, lake, options)
    yield from executor.map_by_weight(load, larger)
    yield from (executor.run_alone(load, run) for run in runs if _least_weight(run) > TASK_ALLOWANCE_BYTES)


def _least_weight(fragments: FragmentsOfRun) -> int:
    """The least memory that storing these fragments takes."""
    return _LEAST_EXPANSION * sum(len(fragment.packed) for fragment in fragments)


def _by_run(fragments: Iterable[RunFragment]) -> dict[RunId, list[RunFragment]]:
    runs = defaultdict(list)
    for fragment in fragments:
        runs[fragment.run].append(fragment)
    return runs


def _try_small_runs(
    lake: LakeStore, options: IngestOptions, runs: Sequence[FragmentsOfRun]
) -> list[_StoredFragments | TooHeavy]:
    attempt = partial(try_within_allowance, partial(_load_run, lake, options), threads=min(RUNS_AT_ONCE, len(runs)))
    with without_collector(), ThreadPoolExecutor(RUNS_AT_ONCE) as threads:
        return list(threads.map(attempt, runs))


def _load_single_run(lake: LakeStore, options: IngestOptions, fragments: FragmentsOfRun) -> _StoredFragments:
    with without_collector():
        return _load_run(lake, options, fragments)


def _load_run(lake: LakeStore, options: IngestOptions, fragments: FragmentsOfRun) -> _StoredFragments:
    """Merge one run's fragments into it, again after each conflict with another writer."""
    run = fragments[0].run
    elsewhere: list[RunFragment] = []

    def attempt(is_retry: bool) -> LoadOutcome:
        merge = merged_run(lake, options, fragments, lake.read_run(run))
        merge.commit(is_retry=is_retry)
        elsewhere[:] = merge.elsewhere
        return merge.outcome

    try:
        require_storable(run)
    except UnreadableFileError as error:  # a branch's name made the build's too long
        return _StoredFragments((run, LoadOutcome(errors=[f"{fragments[0].file.url}: {error}"])), [])
    return _StoredFragments((run, attempt_run(attempt)), elsewhere)
