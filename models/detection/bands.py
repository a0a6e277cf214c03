"""Steps that hide in bands. Runners of several kinds each draw a narrow band, and the gaps between them pass for noise.

A step that is small beside those gaps still moves every band to where no values were before.
"""

import numpy as np

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.evidence import PLAUSIBLE_LOSS, Support
from benchlake.models.detection.noise import Fit, variance_inflation
from benchlake.models.detection.partitioning import step_penalty
from benchlake.models.detection.periods import History
from benchlake.models.detection.robust import spare_runs
from benchlake.models.detection.stretches import Stretches, gather_ranges

_FEWEST_RUNS = 20
"""On each side of a step. Fewer do not show where their bands are."""
_NARROW_SHARE = 0.15
"""If a band has 40% of the runs, this share of all neighbours lie in it together."""
_NARROW_DISTANCE = 0.18
"""In noise widths. With bands, _NARROW_SHARE of the neighbours are closer than this; with normal noise, than 0.27."""
_WAVES = 8
"""A distribution is described by this many cosines of its ranks, which show a band that has an eighth of the runs."""
_CHARGE_PER_WAVE = 2
"""What each further cosine must gain: twice its mean by chance."""
_MARGIN = 12
"""What a split must gain beyond chance. It is more than for a step in level, as it has more ways to fit noise."""
_MOST_RUNS = 100
"""On each side of a step: the runs whose bands are compared, pair by pair."""
_BAND_REACH = 0.5
"""Of the distance that _NARROW_SHARE of the neighbours keep within: two values this close overlap."""
_LEAST_REACH = 1e-7  # for bands of equal values
_LEAST_CROWDING = 1.8
"""With bands, this many times as many pairs of values overlap as with normal noise."""
_LEAST_OVERLAP_RATIO = 2.5
"""The two sides must overlap this many times as much after a shift. If only the bands' shares changed, they do not."""
_MOST_SHIFT = 10
"""In runs: how far a step may be from where the ranks put it. These runs do not help to describe the bands."""
_STRAY_SHARE = 0.3
"""The share of values that are expected anywhere between the bands."""
_AMPLE_EVIDENCE = 50
"""A step with this much, and only one possible place, has nothing to gain from its bands."""
_ROUNDS = 3
"""A round finds one step in each segment."""


def hidden_steps(history: History, fitted: Fit) -> Support:
    """The steps, in no order, that move the bands within the segments of `fitted`."""
    starts = fitted.segments.starts
    ends = fitted.segments.offsets[1:]
    found = []
    for _ in range(_ROUNDS):
        numbers, support = _search(history, fitted, starts, ends)
        found.append(support)
        starts = np.append(starts[numbers], support.position)
        ends = np.append(support.position, ends[numbers])
    return Support._make(map(np.concatenate, zip(*found, strict=True)))


def support_of(steps: Support, history: History, fitted: Fit) -> tuple[Positions, Support]:
    """The numbers of the steps that move bands, and the support that those give them."""
    doubtful = np.flatnonzero((steps.latest > steps.earliest) | (steps.evidence < _AMPLE_EVIDENCE))
    segments = fitted.segments
    after = segments.holding(steps.position[doubtful])
    numbers, support = _search(history, fitted, segments.offsets[after - 1], segments.offsets[after + 1])
    shifts = support.position - steps.position[doubtful[numbers]]
    spare = spare_runs(segments)
    is_same_step = (-spare[after[numbers] - 1] <= shifts) & (shifts <= spare[after[numbers]])
    return doubtful[numbers[is_same_step]], support.at(is_same_step)


def _search(history: History, fitted: Fit, starts: Positions, ends: Positions) -> tuple[Positions, Support]:
    """The numbers of the ranges starts[i]:ends[i] in which bands move, and the clearest step of each."""
    numbers = np.flatnonzero(ends - starts >= 2 * _FEWEST_RUNS)
    rows, ranges = gather_ranges(starts[numbers], ends[numbers])
    is_narrow = ranges.distances(history.values[rows]) < _NARROW_DISTANCE * fitted.noise[rows]
    numbers = numbers[ranges.sum(is_narrow) - 1 > _NARROW_SHARE * ranges.sizes]

    rows, ranges = gather_ranges(starts[numbers], ends[numbers])
    ranks = ranges.quantile_ranks(history.values[rows])
    gains = _split_gains(ranks, ranges)
    penalties = step_penalty(history.series.sizes[history.series.holding(starts[numbers])], _MARGIN)
    found = []
    evidence = []
    for place in np.flatnonzero(ranges.reduce(np.maximum, gains) > penalties):
        own = slice(ranges.offsets[place], ranges.offsets[place + 1])
        split = int(gains[own].argmax())
        gain = gains[own][split] / _inflation(ranks[own], split)
        if gain > penalties[place] and (places := _moved_bands(history, rows[own], split)):
            found.append((numbers[place], *places))
            evidence.append(gain / 2)
    numbers, position, earliest, latest = np.array(found, np.int64).reshape(-1, 4).T
    return numbers, Support(position, earliest, latest, np.array(evidence))


def _wave(ranks: Floats, number: int) -> Floats:
    """A cosine of the ranks. All have the variance 1, and no two are correlated."""
    return np.asarray(np.sqrt(2) * np.cos(np.pi * number * ranks))


def _split_gains(ranks: Floats, segments: Stretches) -> Floats:
    """For each value: how much the distribution before it differs from that of the rest, by Neyman's smooth test."""
    before = segments.ranks
    after = segments.spread(segments.sizes) - before
    weights = (np.minimum(before, after) >= _FEWEST_RUNS) * (1 / np.maximum(1, before) + 1 / after)
    total = np.full(len(ranks), float(_CHARGE_PER_WAVE))
    best = np.zeros(len(ranks))
    for number in range(1, _WAVES + 1):
        wave = _wave(ranks, number)
        wave -= segments.spread(segments.mean(wave))
        # Each segment sums to zero now, so one running sum serves all.
        total += (np.cumsum(wave) - wave) ** 2 * weights - _CHARGE_PER_WAVE
        np.maximum(best, total, out=best)
    return best


def _inflation(ranks: Floats, split: int) -> float:
    """How many times as much the waves' sums vary as they would if runs were independent, on average."""
    sides = Stretches.of(np.tile([split, len(ranks) - split], _WAVES))
    waves = np.concatenate([_wave(ranks, number) for number in range(1, _WAVES + 1)])
    residuals = waves - sides.spread(sides.mean(waves))
    whole = Stretches.of(np.array([len(waves)]))
    return float(variance_inflation(residuals, whole, whole.sizes - len(sides.sizes))[0])


def _moved_bands(history: History, rows: Positions, split: int) -> tuple[int, int, int] | None:
    """The position, earliest and latest of a step near rows[split], if a shift makes the bands of both sides meet."""
    old = history.values[rows[:split][-_MOST_RUNS:]]
    new = history.values[rows[split:][:_MOST_RUNS]]
    narrow_distance = np.quantile(np.abs(np.diff(np.append(old, new))), _NARROW_SHARE)
    reach = max(_BAND_REACH * narrow_distance, history.rounding[rows[split]], _LEAST_REACH)
    shift = _shift_of_bands(old, new, reach)
    if shift is None:
        return None

    support = _support_of_places(old, new, shift, reach)
    cumulative = np.cumsum(np.exp(support))
    places = rows[split] + np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
    plausible = places[support >= -PLAUSIBLE_LOSS]
    return places[(cumulative >= cumulative[-1] / 2).argmax()], plausible[0], plausible[-1]


def _shift_of_bands(old: Floats, new: Floats, reach: float) -> float | None:
    """The shift that brings the most pairs of an old and a new value within `reach`. None if no bands moved."""
    gaps = np.sort((new[:, None] - old).ravel())
    shifts = np.append(0, gaps)
    overlaps = np.searchsorted(gaps, shifts + reach, "right") - np.searchsorted(gaps, shifts - reach)
    shift = float(shifts[overlaps.argmax()])
    # Correlated noise also has close neighbours, but no more close pairs than normal noise of its width.
    normal_share = reach / (np.sqrt(np.pi) * np.append(old, new - shift).std() + reach)
    has_bands = overlaps.max() >= _LEAST_CROWDING * normal_share * len(gaps)
    has_moved = overlaps.max() >= _LEAST_OVERLAP_RATIO * overlaps[0]
    # The levels that are reported are means, so they must have moved the way that the bands did.
    return shift if has_bands and has_moved and shift * (new.mean() - old.mean()) > 0 else None


def _support_of_places(old: Floats, new: Floats, shift: float, reach: float) -> Floats:
    """The log-likelihood of the step at each place within _MOST_SHIFT of the split, less that of the likeliest."""
    near = np.append(old[-_MOST_SHIFT:], new[:_MOST_SHIFT])
    known = np.append(old[:-_MOST_SHIFT], new[_MOST_SHIFT:] - shift)

    def log_density(points: Floats) -> Floats:
        """How likely each point is under the old bands: a narrow and a wide Cauchy curve around every known value."""
        squares = (points[:, None] - known) ** 2
        narrow, wide = (np.mean(width / (width**2 + squares), axis=1) for width in (2 * reach, known.std() + reach))
        return np.asarray(np.log((1 - _STRAY_SHARE) * narrow + _STRAY_SHARE * wide))

    support = np.cumsum(np.append(0, log_density(near) - log_density(near - shift)))
    return np.asarray(support - support.max())
