"""Grouping, step 5: without telemetry, telling two changes of one night apart by their sizes."""

import numpy as np

from benchlake.models.alerts.candidates import NO_EVIDENCE, Candidates, Group
from benchlake.models.arrays import Floats, Positions

# With fewer tests, a suite's sizes agree by luck.
FEWEST_TESTS = 3
# One cause costs some tests more than others. Sizes are of two causes only if their medians differ by this factor,
LEAST_FACTOR = 1.5
# and by this many times the spread within either side.
LEAST_SPREADS = 3
# The spread is the distance between these quantiles, so that the odd test with both changes does not count.
SPREAD_QUANTILES = (0.1, 0.9)
# A test stands out if it moved by a quarter or more, and its logarithm is this many times the group's lower median.
LEAST_OUTSTANDING_SIZE = np.log(1.25)
OUTSTANDING_FACTOR = 5


def split_off_outstanding(candidates: Candidates, group: Group) -> list[Group]:
    """Give the tests that moved far more than the rest a group of their own, as the median would hide them."""
    rows = group.rows
    sized = rows[~np.isnan(candidates.size[rows])]
    if not len(sized) or group.is_drift or (candidates.suspect[rows] != NO_EVIDENCE).any():
        return [group]
    sizes = candidates.size[sized]
    least = max(LEAST_OUTSTANDING_SIZE, OUTSTANDING_FACTOR * np.quantile(sizes, 0.5, method="lower"))
    # A test's metrics stay together, so it stands out only if all of them do.
    is_ordinary = candidates.in_tests_of(sized[sizes < least])
    stands_out = (candidates.in_tests_of(sized) & ~is_ordinary)[rows]
    if not stands_out.any() or not candidates.is_significant(rows[stands_out]):
        return [group]
    return [Group(rows[~stands_out], group.scope), Group(rows[stands_out])]


def split_by_size(candidates: Candidates, group: Group) -> list[Group]:
    """Two groups if the suites fall into two sets, each of one size. Otherwise the group itself.

    A change of runner gives many sizes, in no such order.
    """
    rows = group.rows
    if len(rows) < 2 * FEWEST_TESTS or group.is_drift or (candidates.suspect[rows] != NO_EVIDENCE).any():
        return [group]
    suites = candidates.background.suite[candidates.test[rows]]
    sizes = candidates.size[rows]
    has_size = ~np.isnan(sizes)
    medians = {suite: np.median(sizes[has_size & (suites == suite)]) for suite in np.unique(suites[has_size])}
    if len(medians) < 2 or _moved_elsewhere_too(candidates, rows):
        return [group]
    ranked = sorted(medians, key=medians.__getitem__)
    widest_gap = int(np.diff(np.log([medians[suite] for suite in ranked])).argmax())
    is_large = np.isin(suites, ranked[widest_gap + 1 :])
    parts = [rows[~is_large], rows[is_large]]
    are_two = _differ_clearly(sizes[has_size & ~is_large], sizes[has_size & is_large]) and all(
        candidates.tests_of(part).sum() >= FEWEST_TESTS and candidates.is_significant(part) for part in parts
    )
    return [Group(part) for part in parts] if are_two else [group]


def _moved_elsewhere_too(candidates: Candidates, rows: Positions) -> bool:
    """True if one of these suites has a change of its own on other testbeds. Here it has both, and so a larger size."""
    moment, _ = candidates.likeliest.at(rows).busiest()
    suites = candidates.background.suite[candidates.test]
    is_other = candidates.likeliest.holds(moment) & np.isin(suites, suites[rows]) & ~candidates.in_tests_of(rows)
    return candidates.is_significant(np.flatnonzero(is_other))


def _differ_clearly(small: Floats, large: Floats) -> bool:
    spread = max(np.ptp(np.quantile(side, SPREAD_QUANTILES)) for side in (small, large))
    low = np.median(small)
    high = np.median(large)
    return bool(high >= LEAST_FACTOR * low and high - low >= LEAST_SPREADS * spread)
