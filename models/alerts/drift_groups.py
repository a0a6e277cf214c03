"""Grouping, step 2: the drifts. They go first, since noisy series show a drift as a step at some time within it."""

import numpy as np

from benchlake.models.alerts.candidates import Candidates, Group
from benchlake.models.arrays import Floats, Integers, Mask, Positions

# A step that fits this much better than a ramp (in log-likelihood, so about 400 times) is no part of a drift.
CLEARLY_A_STEP = -6
# Nor is one with this much evidence that is placed to within this many runs. A step that is fitted to a slope is not.
SHARP_EVIDENCE = 50
SHARP_RUNS = 2
# Noise makes a few of many equal steps look like ramps. The ramps are taken for such steps where over this many times
# as many steps agree on one moment, and those are over this share of all steps in that time and part of the lab.
STEPS_PER_FALSE_DRIFT = 4
LEAST_AGREEING_SHARE = 1 / 3


def are_sharp(ramp: Floats, evidence: Floats, runs_of_doubt: Integers) -> Mask:
    """Which changes are clearly steps. `runs_of_doubt` is the distance from their earliest place to their latest."""
    is_well_placed = (evidence >= SHARP_EVIDENCE) & (runs_of_doubt <= SHARP_RUNS)
    return (ramp <= CLEARLY_A_STEP) | (is_well_placed & (ramp < 0))


def take_drifts(candidates: Candidates, is_free: Mask) -> list[Group]:
    """A group for each drift, the most widely shared first. The changes that they take are cleared in `is_free`."""
    plausible = candidates.plausible
    groups = []
    is_untried = candidates.drift.copy()
    while (is_untried := is_untried & is_free).any():
        moment, _ = plausible.at(is_untried).busiest()
        core = np.flatnonzero(is_untried & plausible.holds(moment))
        is_untried[core] = False
        start = float(np.median(plausible.opens[core]))
        end = float(np.median(plausible.closes[core]))

        steps = np.flatnonzero(is_free & ~candidates.drift & candidates.nearby.overlaps(start, end))
        if _are_noisy_steps(candidates, core, steps):
            continue

        if scope := candidates.scope_of(core, start, end):
            is_related = scope.inside[candidates.test]
            is_untried[core] = ~is_related[core]  # the drifts outside the scope get another turn
        else:
            is_related = candidates.in_tests_of(core)
        is_part = is_free & is_related & ~candidates.sharp & plausible.overlaps(start, end)
        parts = _without_steps_on_drifts(candidates, np.flatnonzero(is_part))
        rows = candidates.first_of_each_series(parts, -candidates.evidence[parts])
        is_free[rows] = False
        # A noisy series may show the drift in pieces. The clearest speaks for it, and the others raise nothing.
        middles = np.mean(plausible.at(parts), axis=0)
        is_free[parts[(start <= middles) & (middles <= end)]] = False
        if len(rows):
            groups.append(Group(rows, scope, is_drift=True))
    return groups


def _without_steps_on_drifts(candidates: Candidates, rows: Positions) -> Positions:
    """Where a series' drift was found, a step that no ramp fits better is a change of its own."""
    is_step = ~candidates.drift[rows] & (candidates.ramp[rows] < 0)
    return rows[~(is_step & candidates.shares_series(rows, rows[candidates.drift[rows]]))]


def _are_noisy_steps(candidates: Candidates, drifts: Positions, steps: Positions) -> bool:
    """True if so many steps in the drifts' part of the lab agree on a moment that the drifts are likely steps too."""
    family = candidates.background.family[candidates.test]
    related = steps[np.isin(family[steps], family[drifts])]
    if not len(related):
        return False
    windows = candidates.likeliest.at(related)
    moment, _ = windows.busiest()
    agreeing = int(windows.holds(moment).sum())
    return agreeing > max(STEPS_PER_FALSE_DRIFT * len(drifts), LEAST_AGREEING_SHARE * len(related))
