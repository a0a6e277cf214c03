"""The steps of the `robust` method, from three views of a series: as measured, less shared noise, and as bands."""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats
from benchlake.models.detection import bands, robust
from benchlake.models.detection.drifts import jump_scores
from benchlake.models.detection.evidence import Support, support_of
from benchlake.models.detection.noise import Fit, fit
from benchlake.models.detection.peers import Company
from benchlake.models.detection.periods import History
from benchlake.models.detection.shared_noise import SharedNoise

_LEAST_EVIDENCE = 2
"""A step with less was one view's rough version of a step that another view has placed beside it."""
_CLEARLY_BETTER = 2
"""With this many times the evidence, the view without shared noise also gives the better size."""


class Steps(NamedTuple):
    support: Support
    jumps: Floats
    """For each step, its `drifts.jump_scores` in the view where it is sharpest."""
    fitted: Fit
    """The levels and the noise of the measured values."""
    cleared_levels: Floats
    """Indexed [before or after, step]: the levels without shared noise, where that view is the best. Otherwise NaN."""


def steps_in_any_view(history: History, company: Company | None) -> Steps:
    """The steps that any view shows. Each has the place and the evidence of the view that shows it most clearly."""
    steps = robust.steps_in(history)
    shared = SharedNoise(history, steps, company) if company else None
    if shared:
        steps = shared.steps()
    fitted = fit(history, steps)
    hidden = bands.hidden_steps(history, fitted)
    if len(hidden.position):
        steps = np.union1d(steps, hidden.position)
        fitted = fit(history, steps)

    best = support_of(steps, history, fitted)
    jumps = jump_scores(steps, history, fitted)
    best = best.improved(*bands.support_of(best, history, fitted))
    best = best.improved(np.searchsorted(steps, hidden.position), hidden)
    cleared = np.full((2, len(steps)), np.nan)
    if shared:
        close = shared.close_ups(steps)
        close_fit = fit(close.history, close.steps)
        centres = close.steps[close.centres]
        position, earliest, latest, evidence = support_of(centres, close.history, close_fit)
        is_best = evidence > _CLEARLY_BETTER * best.evidence[close.numbers]
        after = close_fit.segments.holding(centres[is_best])
        cleared[:, close.numbers[is_best]] = close_fit.levels[[after - 1, after]]
        support = Support(close.rows[position], close.rows[earliest], close.rows[latest], evidence)
        best = best.improved(close.numbers, support)
        jumps[close.numbers] = np.maximum(jumps[close.numbers], jump_scores(centres, close.history, close_fit))

    is_kept = best.evidence >= _LEAST_EVIDENCE
    best = best.at(is_kept)
    if not np.array_equal(best.position, steps):
        fitted = fit(history, best.position)
    return Steps(best, jumps[is_kept], fitted, cleared[:, is_kept])
