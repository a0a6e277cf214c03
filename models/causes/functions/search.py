"""Finding the functions whose cost changed.

Each candidate is the hypothesis "only these stacks changed". The one that fits the samples best is taken and its stacks
are set aside, and so on while one is beyond noise. The stacks that are left did not move, so they give the scale.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy  # loads `scipy.special` at its first use, which most commands never reach

from benchlake.models.arrays import Mask
from benchlake.models.causes.functions.blame import blamed
from benchlake.models.causes.functions.finding import Extent, FunctionFinding, stacks_of
from benchlake.models.causes.functions.noise import Noise
from benchlake.models.causes.functions.stacks import Stacks
from benchlake.models.profiles.ownership import Owner

# The chance that noise alone gives a finding, over all the functions tried. Real runs vary more than the noise
# model says, and give one about four times as often.
FALSE_FINDINGS = 0.0025
MOST_FINDINGS = 6
# With fewer samples on a side, what is left is not searched further.
_FEWEST_LEFT = 20
# The garbage collector, the compiler and the loading of modules vary this many times as much as the program does.
_BACKGROUND_NOISE = 2.5
_LOADER = r"^(?:_find_and_load|require|ModuleLoader\..*)$"
# If the rest is under this share, those are what the benchmark measures.
_LEAST_FOREGROUND = 0.3
# "A rose" and "all but A fell" give the same shares. These log odds are for the first, or for the measured direction.
_ODDS_OF_A_RISE = 1.5
_ODDS_OF_MEASURED_DIRECTION = 6
# The totals count as evidence only as far as they agree with a candidate, down to this relative difference.
_CLOSEST_TOTALS = 0.01
# A candidate with this share moves whenever the little outside it does, such as the start of the program. So the totals
# must show at least the second figure's part of the change that it implies.
_NEARLY_ALL = 0.9
_LEAST_IN_TOTALS = 0.3
# A subtree's move must show in its leaves by this part of what it implies for them. That can be told only if its leaves
# differ from the others' by the second figure, where 1 means that they have none in common.
_LEAST_IN_LEAVES = 0.4
_LEAST_LEAF_CONTRAST = 0.2
# So many of the best candidates in each direction are checked for that.
_CANDIDATES_CHECKED = 12


class Search(NamedTuple):
    findings: list[FunctionFinding]
    """Those beyond noise. If there is none, the nearest miss, unless no share moved at all."""
    scale: float
    """The cost after as a multiple of that before, if the other functions cost what they did."""
    threshold: float
    """The standard errors that a finding needs, with the number of functions allowed for."""


def search(stacks: Stacks, expected_scale: float, *, is_measured: bool) -> Search:
    """`expected_scale` is the measured cost after over that before, or else the ratio of the profiles' totals."""
    noise = Noise.of(stacks)
    tried = max(1, int(noise.is_sampled(stacks.inclusive_costs()).sum()))
    threshold = float(-scipy.special.ndtri(FALSE_FINDINGS / 2 / tried))

    def best_within(is_counted: Mask, *, is_measured: bool = False) -> FunctionFinding | None:
        before, after = noise.shares(stacks.cost_of(is_counted))
        if Noise.of(stacks, is_counted).fewest_samples < _FEWEST_LEFT and not is_counted.all():
            return None
        return _best(stacks, is_counted, float(expected_scale * after / before), is_measured)

    is_background = background_of(stacks)
    is_steady = ~is_background
    findings: list[FunctionFinding] = []
    found = leader = best_within(is_steady, is_measured=is_measured)
    while found and abs(found.errors) >= threshold and len(findings) < MOST_FINDINGS:
        findings.append(found._replace(is_clear=True))
        is_steady = is_steady & ~found.stacks
        found = best_within(is_steady)
    if is_background.any():
        found = _best(stacks, is_steady | is_background, 1, False, is_background)
        if found and abs(found.errors) >= threshold * _BACKGROUND_NOISE:
            findings.append(found._replace(is_clear=True, is_background=True))
    before, after = noise.shares(stacks.cost_of(is_steady))
    scale = float(before / after) if before > 0 and after > 0 else expected_scale
    return Search(findings or ([leader] if leader else []), scale, threshold)


def background_of(stacks: Stacks) -> Mask:
    """The stacks that load modules, or have only the platform's code, as the garbage collector's do."""
    is_platforms = stacks.owners == Owner.PLATFORM
    is_loader = is_platforms & stacks.functions["name"].str.contains(_LOADER).to_numpy()
    is_background = stacks.holding(is_loader[stacks.frames]) | ~stacks.holding(~is_platforms[stacks.frames])
    foreground = min(Noise.of(stacks).shares(stacks.cost_of(~is_background)))
    return is_background & bool(foreground >= _LEAST_FOREGROUND)


def with_clump_size(stacks: Stacks, expected_scale: float) -> Stacks:
    """With the size of their samples' clumps, as the functions outside the best candidate show it."""
    is_steady = ~background_of(stacks)
    if leader := _best(stacks, is_steady, expected_scale, is_measured=False):
        is_steady &= ~leader.stacks
    size = Noise.of(stacks).clump_size(stacks.cost_by(stacks.leaves, is_steady))
    return stacks if size == 1 else replace(stacks, clump_size=size)


def _best(
    stacks: Stacks, is_left: Mask, expected_scale: float, is_measured: bool, is_tried: Mask | None = None
) -> FunctionFinding | None:
    """The candidate that best explains how the shares within the flagged stacks moved.

    With `is_tried`, a candidate has only those of its stacks.
    """
    noise = Noise.of(stacks, is_left)
    if not noise.fewest_samples:
        return None
    is_tried = is_left if is_tried is None else is_tried
    tables = {
        Extent.SELF: stacks.cost_by(stacks.leaves, is_tried),
        Extent.LIBRARIES: stacks.cost_by(stacks.own_leaves, is_tried),
        Extent.CALLEES: stacks.inclusive_costs(is_tried),
    }
    shifts = noise.shifts(np.concatenate(list(tables.values())))

    def finding(row: int) -> FunctionFinding:
        family, function = divmod(row, len(stacks.functions))
        extent = list(tables)[family]
        return FunctionFinding(
            function, extent, is_tried & stacks_of(stacks, function, extent), float(shifts.errors[row])
        )

    def implied_scale(row: int) -> float:
        return float(max(1 - shifts.before[row], 1e-9) / max(1 - shifts.after[row], 1e-9))

    def is_only_the_rest(row: int) -> bool:
        """Whether it holds nearly everything, and the totals did not move as they would if it had changed."""
        is_nearly_all = min(shifts.before[row], shifts.after[row]) >= _NEARLY_ALL
        implied = np.log(implied_scale(row))
        return bool(is_nearly_all and np.log(expected_scale) * implied < _LEAST_IN_TOTALS * implied**2)

    def best_row(sign: int) -> int | None:
        rows = np.argsort(-sign * shifts.fit, kind="stable")[:_CANDIDATES_CHECKED].tolist()
        # Rounding leaves a deviance far below this where nothing moved.
        moved = (row for row in rows if sign * shifts.fit[row] > 1e-6 and not is_only_the_rest(row))
        return next((row for row in moved if _shows_in_leaves(stacks, noise, finding(row), is_left)), None)

    def log_odds(row: int) -> float:
        agreement = -np.log1p((np.log(implied_scale(row) / expected_scale) / _CLOSEST_TOTALS) ** 2) / 2
        is_favoured = (shifts.fit[row] > 0) == (expected_scale >= 1 or not is_measured)
        odds = _ODDS_OF_MEASURED_DIRECTION if is_measured else _ODDS_OF_A_RISE
        return float(abs(shifts.fit[row]) / 2 + agreement + odds * is_favoured)

    rows = [row for row in map(best_row, (1, -1)) if row is not None]
    return blamed(stacks, finding(max(rows, key=log_odds)), is_left) if rows else None


def _shows_in_leaves(stacks: Stacks, noise: Noise, found: FunctionFinding, is_left: Mask) -> bool:
    """False if the same leaves only hang under other callers, as when a JIT compiler drops or keeps a frame."""
    if found.extent != Extent.CALLEES:
        return True
    inside = np.array(noise.shares(stacks.cost_by(stacks.leaves, found.stacks)))
    whole = np.array(noise.shares(stacks.cost_by(stacks.leaves, is_left)))
    outside = (whole - inside).sum(axis=0)
    if outside.sum() <= 0:
        return True
    belonging = inside.sum(axis=0) / np.maximum(whole.sum(axis=0), 1e-12)
    contrast = belonging @ (inside.sum(axis=0) / inside.sum() - outside / outside.sum())
    implied = contrast * (inside[1] - inside[0]).sum()
    return bool(contrast < _LEAST_LEAF_CONTRAST or belonging @ (whole[1] - whole[0]) / implied >= _LEAST_IN_LEAVES)
