"""Steps that came with a merge. The merged branch is bisected, but not stored: the trend is of the main line."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

from benchlake.etl.workflows.backfill.journal import BackfillRecord, MergeSearch
from benchlake.etl.workflows.backfill.known import Known
from benchlake.etl.workflows.backfill.locating import ConfirmedStep, confirmed_steps
from benchlake.etl.workflows.backfill.request import BackfillRequest
from benchlake.etl.workflows.bisect.bisection import bisect
from benchlake.etl.workflows.bisect.progress import BisectProgress
from benchlake.etl.workflows.bisect.search import Limits
from benchlake.etl.workflows.measuring.benchmarks import choose_target
from benchlake.etl.workflows.measuring.worktree_pool import WorktreePool
from benchlake.models.errors import BenchlakeError

MOST_PAIRS = 60
"""For each comparison in a branch. The step has shown in half as many on the main line."""

log = logging.getLogger(__name__)


def unsearched_merges(
    request: BackfillRequest, known: Known, records: Sequence[BackfillRecord]
) -> Iterator[ConfirmedStep]:
    """The largest confirmed step at each merge that has an alert and has not been searched."""
    searched = {record.merge for record in records if isinstance(record, MergeSearch)}
    for step in confirmed_steps(known):
        before, after = (request.line[position] for position in step.neighbours)
        is_due = after not in searched and any(map(step.neighbours.hold, known.alerts))
        is_single = step.neighbours.after == step.neighbours.before + 1
        if is_due and is_single and request.repository.merged_branches(before, after):
            searched.add(after)
            yield step


def search_merge(
    request: BackfillRequest, step: ConfirmedStep, trees: WorktreePool, progress: BisectProgress
) -> MergeSearch:
    """Bisect from the commit before a merge to the merge, which leads into its branch."""
    before, merge = (request.line[position] for position in step.neighbours)
    test_id, metric = step.series.name
    choose = partial(choose_target, test=test_id, metric=metric)
    limits = Limits(100 * step.series.least_size, MOST_PAIRS)
    search = MergeSearch(merge, test_id, before, merge, None)
    try:
        found = bisect(request.repository, [before, merge], trees, progress, choose, limits)
        if found.merged_by and found.step:
            search = MergeSearch(merge, test_id, found.last_good, found.first_bad, found.step.change_percent)
    except BenchlakeError as error:
        log.warning("the branch that %s merged cannot be searched: %s", merge[:12], error)
    progress.forget()
    return search
