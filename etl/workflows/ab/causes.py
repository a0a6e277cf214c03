"""Why a series got worse: the command waits more, or a profile of each commit names a function."""

import logging
from collections.abc import Sequence

import numpy as np

from benchlake.etl.formats.profiles import read_profile
from benchlake.etl.testbed.agent.profilers.recording import REPEAT_SECONDS
from benchlake.etl.workflows.ab.instructions import INSTRUCTIONS
from benchlake.etl.workflows.ab.pairs_so_far import PairsSoFar
from benchlake.etl.workflows.ab.report import SeriesRow
from benchlake.etl.workflows.ab.stopwatch import CPU_TIME, TIME, TIME_AT_EQUAL_CPU
from benchlake.etl.workflows.measuring.benchmarks import ALL_TESTS, COMMAND_TEST_ID, FollowedMetric
from benchlake.etl.workflows.measuring.pairs import gap
from benchlake.etl.workflows.measuring.worktree_pool import WorktreePool
from benchlake.models.alerts.counts import is_side_count
from benchlake.models.causes.cause import Cause
from benchlake.models.causes.functions import explain_profiles

MOST_PROFILED = 3
"""Only the worst tests of a plan are profiled, since someone is waiting for the verdict."""
SHORT_SECONDS = 0.1
SHORT_PROFILE_SECONDS = 4.0
"""A command that short is judged in seconds, so it is repeated under the profiler for no longer than this."""
SAMPLED_PERCENT = 30
"""That gives a few hundred samples, which show only a change of about this size."""
WAITING_SHARE = 0.7
"""A slowdown is put down to waiting if CPU time leaves this share of it unexplained."""
_WAITING = Cause("The extra time is spent waiting, such as in a sleep or for a disk or a lock, and not on the CPU.")

log = logging.getLogger(__name__)


def waiting_cause(worse: Sequence[SeriesRow], pairs: PairsSoFar) -> Cause | None:
    """The cause if a timed command got slower by waiting, which no profile of the processor would show."""
    wall = FollowedMetric(COMMAND_TEST_ID, TIME, "s", "lower")
    cpu = pairs.values.get(wall._replace(metric=CPU_TIME), [])
    series = [(row.test_id, row.metric) for row in worse]
    if series == [(COMMAND_TEST_ID, TIME_AT_EQUAL_CPU)]:
        return _WAITING
    if series != [wall[:2]] or len(cpu) != len(pairs.values[wall]):
        return None
    # Relative changes are compared, since queueing for a core multiplies the wall time and its change alike.
    slowdowns = np.array([gap(*pair) for pair in pairs.values[wall]])
    unexplained = slowdowns - [gap(*pair) for pair in cpu]
    return _WAITING if np.median(unexplained) >= WAITING_SHARE * np.median(slowdowns) else None


def profiled_causes(
    trees: WorktreePool, commits: tuple[str, str], worse: Sequence[SeriesRow], profiler: str, tests: int
) -> dict[str, Cause]:
    """By test id, what profiles of the base and the head say. `tests` is how many the benchmark has.

    Raises BenchlakeError if there are no profiles.
    """
    # A profile of the processor says nothing about allocations or a tool's counters.
    worst = {row.test_id: row for row in reversed(worse) if not is_side_count(row.metric)}
    if not (wanted := [row.test_id for row in worse if worst.get(row.test_id) is row][:MOST_PROFILED]):
        return {}
    log.info("profiling both commits; --profiler none leaves that out")
    first = worst[wanted[0]]
    is_short = first.test_id == COMMAND_TEST_ID and first.unit == "s" and first.ref_value < SHORT_SECONDS
    seconds = SHORT_PROFILE_SECONDS if is_short else REPEAT_SECONDS
    counts = first.metric == INSTRUCTIONS or (is_short and (first.change_percent or 0) < SAMPLED_PERCENT)
    before, after = (trees.profile(each, profiler, wanted, seconds=seconds, wants_counts=counts) for each in commits)

    def explain(key: str, row: SeriesRow | None) -> Cause:
        ratio = _cost_ratio(row) if row else None
        return explain_profiles([read_profile(before[key])], [read_profile(after[key])], ratio)

    if ALL_TESTS in before:
        # One test's change does not tell how the cost of several together has changed.
        return dict.fromkeys(worst, explain(ALL_TESTS, first if tests == 1 else None))
    return {test_id: explain(test_id, worst[test_id]) for test_id in wanted if test_id in before and test_id in after}


def _cost_ratio(row: SeriesRow) -> float | None:
    """What an operation costs at the head, divided by what it costs at the base."""
    if row.change_percent is None or (ratio := 1 + row.change_percent / 100) <= 0:
        return None
    return ratio if row.better == "lower" else 1 / ratio
