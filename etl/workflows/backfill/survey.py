"""The first, sparse look at a line of commits."""

from collections import deque
from collections.abc import Iterator

from benchlake.etl.workflows.backfill.known import Known

FEWEST_RUNS = 12
"""With fewer, the detector cannot tell a step from the noise, so the commits of a short range are measured again."""


def survey(known: Known, samples: int) -> Iterator[int]:
    """The commits still to measure, so that each of `samples` equal stretches of the line has a run.

    The ends come first, then the middle, then the quarters, so that the first few already show the whole trend.
    """
    missing = list(_missing_samples(known, samples))
    usable = [position for position in +known.runs if position not in known.skipped]
    if not missing and usable and known.runs.total() < FEWEST_RUNS:
        missing.append(min(usable, key=lambda position: (known.runs[position], position)))
    yield from missing


def _missing_samples(known: Known, samples: int) -> Iterator[int]:
    stretches = _stretches(known.commits, min(samples, known.commits))
    for number in _coarse_to_fine(len(stretches)):
        stretch = stretches[number]
        end = {0: 0, len(stretches) - 1: known.commits - 1}.get(number)
        if end is not None and end not in known.skipped:
            if not known.runs[end]:
                yield end
        elif not any(known.runs[position] for position in stretch):
            yield from _choices(stretch, known)[:1]


def _stretches(commits: int, count: int) -> list[range]:
    """The commits that are nearest to each of `count` evenly spaced points, of which the ends are two."""
    spacing = (commits - 1) / (count - 1)
    starts = [0, *(int((number - 0.5) * spacing) + 1 for number in range(1, count))]
    return list(map(range, starts, [*starts[1:], commits]))


def _choices(stretch: range, known: Known) -> list[int]:
    """The middle of a stretch and then its quarters, less those that were skipped.

    Commits that do not build come in rows, so trying all of a stretch would mostly be a waste.
    """
    choices = (stretch[len(stretch) * quarters // 4] for quarters in (2, 1, 3))
    return [position for position in choices if position not in known.skipped]


def _coarse_to_fine(count: int) -> Iterator[int]:
    """The numbers below `count`: the last, the first, and then always the middle of the widest gap."""
    yield from (count - 1, 0)
    gaps = deque([(0, count - 1)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            middle = (low + high) // 2
            yield middle
            gaps += [(low, middle), (middle, high)]
