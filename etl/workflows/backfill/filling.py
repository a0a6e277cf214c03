"""Carrying out the planner's tasks, until none is left or the budget is spent."""

import logging
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.workflows.backfill.defining import define
from benchlake.etl.workflows.backfill.journal import BackfillRecord, RetriedCommits, Round, SkippedCommit, journal_of
from benchlake.etl.workflows.backfill.known import Known
from benchlake.etl.workflows.backfill.merges import search_merge, unsearched_merges
from benchlake.etl.workflows.backfill.outcome import BackfillOutcome, conclude
from benchlake.etl.workflows.backfill.planner import BackfillTask, CompareNeighbours, tasks
from benchlake.etl.workflows.backfill.reading import RangeState, read_range
from benchlake.etl.workflows.backfill.request import BackfillRequest
from benchlake.etl.workflows.backfill.rounds import gaps_of, measure_round, run_of
from benchlake.etl.workflows.backfill.storing import CommitRun, store_runs
from benchlake.etl.workflows.bisect.progress import BisectProgress
from benchlake.etl.workflows.measuring.benchmarks import Profiles
from benchlake.etl.workflows.measuring.worktree_pool import WorktreePool
from benchlake.models.errors import BenchlakeError
from benchlake.models.redaction.redactor import redact
from benchlake.models.settings import Settings

T = TypeVar("T")
log = logging.getLogger(__name__)


class _SkippedError(Exception):
    """A commit of the task did not build or run, and that is now on record."""


def backfill(
    lake: LakeStore, settings: Settings, request: BackfillRequest, trees: WorktreePool, progress: BisectProgress
) -> BackfillOutcome:
    """Measure what the lake lacks of the range. `progress` is for the searches of merged branches."""
    return _Backfill(lake, settings, request, trees).run(progress)


class _Backfill:
    """Connects the planner, which knows only positions, with commits, their work trees and the lake."""

    def __init__(self, lake: LakeStore, settings: Settings, request: BackfillRequest, trees: WorktreePool) -> None:
        self._started = time.monotonic()
        self._lake = lake
        self._settings = settings
        self._request = request
        self._trees = trees
        self._journal = journal_of(request.site)
        self._is_first = not (lake.exists() and self._journal.read(lake))
        self._definition = define(lake, request, trees)
        self._tried: set[int] = set()
        """The commits that this call was the first to try."""
        self._new_runs = 0

    def run(self, progress: BisectProgress) -> BackfillOutcome:
        """Fill the main line, and then search the merges at which it has a step."""
        request = self._request
        state = self._read()
        if self._is_first:
            self._warn_of_other_runs(state.snapshot)
        if request.retry_skipped and state.known.skipped:
            self._record(RetriedCommits([request.line[position] for position in sorted(state.known.skipped)]))
            state = self._read()
        while task := self._next_task(state.known):
            self._do(task, state.known)
            earlier = state.known
            state = self._read()
            _require_progress(earlier, state.known, request)
        is_finished = next(tasks(state.known, request.samples), None) is None
        for step in unsearched_merges(request, state.known, state.records):
            if self._is_out_of_time():
                is_finished = False
                break
            self._record(search_merge(request, step, self._trees, progress))
        return conclude(self._lake, request, self._read(), self._new_runs, is_finished=is_finished)

    def _read(self) -> RangeState:
        return read_range(self._lake, self._settings, self._request)

    def _warn_of_other_runs(self, snapshot: Snapshot) -> None:
        site = self._request.site
        if count := snapshot.results.filter(**site._asdict())["run_index"].n_unique():
            log.warning(
                "%s already has %d runs, which the new ones join; "
                "give another --job or --testbed unless they are of this benchmark on this kind of machine",
                *(site, count),
            )

    def _next_task(self, known: Known) -> BackfillTask | None:
        """The most useful task that the budget allows."""
        if self._is_out_of_time():
            return None
        most = self._request.max_commits
        for task in tasks(known, self._request.samples):
            untried = {position for position in task if not known.runs[position]}
            if most is None or len(self._tried | untried) <= most:
                self._tried |= untried
                return task
        return None

    def _is_out_of_time(self) -> bool:
        minutes = self._request.max_minutes
        return minutes is not None and time.monotonic() - self._started >= 60 * minutes

    def _do(self, task: BackfillTask, known: Known) -> None:
        commits = [self._request.line[position] for position in task]
        verb = "comparing" if isinstance(task, CompareNeighbours) else "measuring"
        names = " with ".join(commit[:12] for commit in commits)
        log.info("%s %s (%d of %d commits have runs)", verb, names, len(+known.runs), known.commits)
        with suppress(_SkippedError):
            self._measure(commits, is_comparison=isinstance(task, CompareNeighbours))

    def _measure(self, commits: list[str], *, is_comparison: bool) -> None:
        """Give each commit a run. The two of a comparison are also profiled, and their gaps recorded."""
        request = self._request
        reference = self._definition.reference
        # All are built before any runs, so that no build comes between the measurements.
        for commit in (reference, *commits):
            self._attempt(commit, self._trees.prepare)
        start = datetime.now(UTC)
        executions = measure_round(
            commits,
            reference,
            request.repeats,
            lambda commit: self._attempt(commit, self._trees.results),
            random.Random(),
        )
        profiles, error = self._profile(commits) if is_comparison else ({}, None)
        levels = dict(self._definition.levels)
        runs = [
            CommitRun(commit, start, run_of(own, levels), profiles.get(commit, {}))
            for commit, own in zip(commits, executions, strict=True)
        ]
        store_runs(self._lake, self._settings, request, runs)
        self._new_runs += len(runs)
        if is_comparison:
            self._record(Round(commits[0], commits[1], list(gaps_of(*executions).items()), request.profiler, error))

    def _profile(self, commits: Sequence[str]) -> tuple[dict[str, Profiles], str | None]:
        """The profiles of each commit, or else why there are none."""
        if (profiler := self._request.profiler) is None:
            return {}, None
        try:
            return {commit: self._trees.profile(commit, profiler) for commit in commits}, None
        except TestError as error:
            log.warning("going on without profiles: %s", error)
            return {}, redact(str(error))

    def _attempt(self, commit: str, work: Callable[[str], T]) -> T:
        """Apply `work` to a commit. If that fails, skip the commit and raise _SkippedError."""
        try:
            return work(commit)
        except TestError as error:
            if commit == self._definition.reference:
                raise BenchlakeError(
                    f"{commit[:12]}, beside which every commit of {self._request.site} is measured, now fails: "
                    f"{error}; mend that and give the same command again, or give another --job"
                ) from error
            log.warning("skipping %s: %s", commit[:12], error)
            self._record(SkippedCommit(commit, redact(str(error))))
            raise _SkippedError from error

    def _record(self, record: BackfillRecord) -> None:
        self._journal.extend(self._lake, lambda _: [record])


def _require_progress(before: Known, after: Known, request: BackfillRequest) -> None:
    """Raise BenchlakeError if a task left no trace, since the planner would then ask for it without end."""
    if (before.runs, before.skipped) == (after.runs, after.skipped):
        raise BenchlakeError(f"the new runs do not show in the history of {request.site}; give another --job")
