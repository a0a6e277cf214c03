"""Grouping the changes of one stream and direction into alerts.

The steps are those of "How changes are grouped" in docs/alerts.md. Step 1, which gives each change its windows of
time, is done by the caller.
"""

import numpy as np

from benchlake.models.alerts.candidates import Candidates, Group
from benchlake.models.alerts.drift_groups import take_drifts
from benchlake.models.alerts.joining import join_alike, split_by_suspect
from benchlake.models.alerts.sizes import split_by_size, split_off_outstanding
from benchlake.models.alerts.step_groups import take_steps

# With less than this percentage of its changes confirmed, a group is judged by its newest runs alone.
LEAST_CONFIRMED_PERCENT = 10


def group_changes(candidates: Candidates) -> list[Group]:
    """The groups that become alerts. A change is in at most one."""
    is_free = np.ones(len(candidates.series), bool)
    drifts = take_drifts(candidates, is_free)
    steps = take_steps(candidates, is_free)
    steps = [part for group in steps for part in split_by_suspect(candidates, group)]
    steps = join_alike(candidates, steps)
    steps = [part for group in steps for part in split_by_size(candidates, group)]
    steps = [part for group in steps for part in split_off_outstanding(candidates, group)]
    return keep_significant(candidates, [*drifts, *steps])


def keep_significant(candidates: Candidates, groups: list[Group]) -> list[Group]:
    """The groups that chance cannot explain. One that only its newest runs make significant stays unconfirmed."""
    kept = []
    for group in groups:
        confirmed = group.rows[candidates.confirmed[group.rows]]
        newest = np.setdiff1d(group.rows, confirmed)
        has_enough_confirmed = 100 * len(confirmed) >= LEAST_CONFIRMED_PERCENT * len(group.rows)
        group.is_confirmed = has_enough_confirmed and candidates.is_significant(confirmed)
        # A change in the newest run was not picked from among all moments, so it need not pay for that choice.
        if group.is_confirmed or candidates.is_significant(newest, at_given_moment=True):
            kept.append(group)
    return kept
