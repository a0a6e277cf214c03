"""Whether a series that got worse has come back, judged from its later levels and steps."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from benchlake.models.arrays import Floats, Mask

Numbers = TypeVar("Numbers", float, Floats)

ALL_BUT_GONE = 0.1
"""A series is back when less than this share of its change is left. A fix seldom restores the very same level."""
GONE_IF_WITHIN_NOISE = 1 / 3
"""Up to this share may be left, if that is less than one run's deviation."""
RELAPSED = 2 / 3
"""With more than this share left again, and no later alert to say so, an earlier return no longer counts."""
FEWEST_RUNS = 3
"""A shorter level is no return: `mdl` makes a level of any outlier."""


class Level(NamedTuple):
    """A stretch of a series."""

    start: int
    runs: int
    value: float
    stdev: float


class Step(NamedTuple):
    """A confirmed step or drift of a series."""

    position: int
    settled: int
    """The first point that is wholly at the new level. For a step that is `position`."""
    before: float
    after: float
    is_worse: bool
    is_alerted: bool
    suspect: str | None


class Course(NamedTuple):
    """What became of a series after a step for the worse."""

    level: float
    """Where it stands, leaving out what later alerts are about."""
    stdev: float
    back_at: int | None
    """The point from which it was back, if it was."""
    is_offset: bool
    """True if it came back only by a gain with another suspect, so that the cause is probably still there."""
    next_alert_at: int | None
    """The point of its next regression that has an alert."""


def share_left(value: Numbers, before: Numbers, after: Numbers) -> Numbers:
    """How much of a change remains at `value`: 1 at the level after it, and 0 at the level before."""
    return (value - before) / (after - before)


def is_back(value: Numbers, stdev: Numbers, before: Numbers, after: Numbers) -> bool | Mask:
    """True where `value` is as good as the level before a change, or better."""
    left = share_left(value, before, after)
    return (left < ALL_BUT_GONE) | ((left < GONE_IF_WITHIN_NOISE) & (abs(value - before) < stdev))


def course_after(step: Step, steps: Sequence[Step], levels: Sequence[Level]) -> Course:
    """Follow a series from one of its `steps`. Both lists are the whole series', oldest first."""
    later_steps = [each for each in steps if each.position > step.position]
    later_alerts = [each for each in later_steps if each.is_worse and each.is_alerted]
    later_levels = [each for each in levels if each.start > step.settled and each.runs >= FEWEST_RUNS]
    present = later_levels[-1] if later_levels else Level(step.settled, 0, step.after, levels[-1].stdev)
    back_at = _first_return(step, later_levels, later_alerts)
    if back_at is None:
        back_at = _mirror_of(step, later_steps)
    candidates = [present.value, *(each.before for each in later_alerts)]
    return Course(
        level=min(candidates, key=lambda value: share_left(value, step.before, step.after)),
        stdev=present.stdev,
        back_at=back_at,
        is_offset=back_at is not None and _is_offset(step, later_steps, back_at),
        next_alert_at=later_alerts[0].position if later_alerts else None,
    )


def _first_return(step: Step, later_levels: Sequence[Level], later_alerts: Sequence[Step]) -> int | None:
    """Where the first level that is back begins. None too if the series is bad again and no later alert says so."""
    first = next((each for each in later_levels if is_back(each.value, each.stdev, step.before, step.after)), None)
    if first is None:
        return None
    has_relapsed = share_left(later_levels[-1].value, step.before, step.after) > RELAPSED
    is_reported = any(each.position > first.start for each in later_alerts)
    return None if has_relapsed and not is_reported else first.start


def _mirror_of(step: Step, later_steps: Sequence[Step]) -> int | None:
    """The position of a gain of the step's own size, which takes it back although a later regression remains.

    A gain is put down to the newest regression of its size.
    """
    rivals: list[Step] = []
    for later in later_steps:
        if later.is_worse:
            rivals.append(later)
        elif matching := [rival for rival in rivals if _cancels(later, rival, GONE_IF_WITHIN_NOISE)]:
            rivals.remove(matching[-1])
        elif any(rival.is_alerted for rival in rivals) and _cancels(later, step, ALL_BUT_GONE):
            return later.position
    return None


def _cancels(gain: Step, loss: Step, tolerance: float) -> bool:
    """True if the two steps' ratios cancel, to within this share of the loss."""
    if min(gain.before, gain.after, loss.before, loss.after) <= 0:
        return False
    lost = math.log(loss.after) - math.log(loss.before)
    return abs(lost + math.log(gain.after) - math.log(gain.before)) < tolerance * abs(lost)


def _is_offset(step: Step, later_steps: Sequence[Step], back_at: int) -> bool:
    """True if the gain that brought the series back has another suspect, and no gain has had the step's own."""
    gains = [each for each in later_steps if not each.is_worse]
    earlier = [each for each in gains if each.position <= back_at]
    if not (step.suspect and earlier and earlier[-1].suspect):
        return False
    return all(each.suspect != step.suspect for each in gains)
