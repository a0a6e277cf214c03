"""Storing the shares of files outside the key layout, a run at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import NamedTuple

import msgspec

from benchlake.etl.ingest.plan import Options
from benchlake.etl.ingest.run_merge import RunMerge
from benchlake.etl.ingest.shares import Share, place_of, without_collector
from benchlake.etl.ingest.storing import Outcome, attempt_run
from benchlake.etl.lake.lake import Lake
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workers.heavy import LIGHT_BYTES, Heavy, attempt_lightly
from benchlake.models.csit.job_names import side_branch
from benchlake.models.errors import UnreadableFileError

RUNS_PER_TASK = 9
# A small run's writer spends much of its time waiting for the disk or S3.
RUNS_AT_ONCE = 3
# Unpacked and stored, a share takes at least so many times its packed size.
_LEAST_EXPANSION = 6

Loaded = tuple[RunId, Outcome]
Shares = Sequence[Share]
"""Those of one run."""


class _Done(NamedTuple):
    loaded: Loaded
    elsewhere: list[Share]
    """The shares that turned out to belong to other runs."""


def load_shares(lake: Lake, shares: Sequence[Share], options: Options, executor: Executor) -> Iterator[Loaded]:
    """Store shares of any runs. Each run is written once."""
    files_with = Counter(share.tests for share in shares if share.tests)
    due = [share._replace(has_siblings=files_with[share.tests] > 1) for share in shares]
    while due:
        runs = list(_by_run(due).values())
        due = []
        for done in _load_by_weight(lake, options, runs, executor):
            yield done.loaded
            due += done.elsewhere


def _load_by_weight(lake: Lake, options: Options, runs: Sequence[Shares], executor: Executor) -> Iterator[_Done]:
    """Small runs are stored by several threads of each worker, larger ones by a worker each, and heavy ones alone."""
    small = [run for run in runs if _least_weight(run) <= LIGHT_BYTES // RUNS_AT_ONCE]
    larger = [run for run in runs if LIGHT_BYTES // RUNS_AT_ONCE < _least_weight(run) <= LIGHT_BYTES]
    tasks = (small[at : at + RUNS_PER_TASK] for at in range(0, len(small), RUNS_PER_TASK))
    attempts = chain.from_iterable(executor.map(partial(_attempt_runs, lake, options), tasks))
    for run, attempt in zip(small, attempts, strict=True):
        if isinstance(attempt, Heavy):
            larger.append(run)
        else:
            yield attempt
    load = partial(_load_single_run, lake, options)
    yield from executor.map_by_weight(load, larger)
    yield from (executor.alone(load, run) for run in runs if _least_weight(run) > LIGHT_BYTES)


def _least_weight(shares: Shares) -> int:
    return _LEAST_EXPANSION * sum(len(share.packed) for share in shares)


def _by_run(shares: Iterable[Share]) -> dict[RunId, list[Share]]:
    runs = defaultdict(list)
    for share in shares:
        runs[share.run].append(share)
    return runs


def _attempt_runs(lake: Lake, options: Options, runs: Sequence[Shares]) -> list[_Done | Heavy]:
    attempt = partial(attempt_lightly, partial(_load_run, lake, options), threads=min(RUNS_AT_ONCE, len(runs)))
    with without_collector(), ThreadPoolExecutor(RUNS_AT_ONCE) as threads:
        return list(threads.map(attempt, runs))


def _load_single_run(lake: Lake, options: Options, shares: Shares) -> _Done:
    with without_collector():
        return _load_run(lake, options, shares)


def _load_run(lake: Lake, options: Options, shares: Shares) -> _Done:
    run = shares[0].run
    shares = _with_common_branch(shares)
    elsewhere: list[Share] = []

    def attempt(is_retry: bool) -> Outcome:
        merge = RunMerge(lake, run, options)
        # Where branches share a build number, the main one keeps it.
        for share in sorted(shares, key=lambda each: (not each.retracts, side_branch(each.branch) is not None)):
            merge.add(share)
        merge.commit(is_retry=is_retry)
        elsewhere[:] = merge.elsewhere
        return merge.outcome

    try:
        run_key("results", run)
    except UnreadableFileError as error:  # a branch's name made the build's too long
        return _Done((run, Outcome(errors=[f"{shares[0].file.url}: {error}"])), [])
    return _Done((run, attempt_run(attempt)), elsewhere)


def _with_common_branch(shares: Sequence[Share]) -> Sequence[Share]:
    """Of one build's files, often only one says which branch it is. The others would join the main trend."""
    branches = {share.branch for share in shares if share.packed}
    if len(branches) != 2 or None not in branches or not (branch := side_branch(max(filter(None, branches)))):
        return shares
    results = [share.results() for share in shares]
    tests = [(each.test_id, place_of(each)) for own in results for each in own]
    if len(set(tests)) < len(tests):
        return shares  # two builds with one number
    for result in chain.from_iterable(results):
        result.branch = branch
    return [
        share._replace(branch=branch, packed=msgspec.msgpack.encode(own), supplied=share.supplied | {"branch"})
        if own and share.branch is None
        else share
        for share, own in zip(shares, results, strict=True)
    ]
