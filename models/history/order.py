"""The order of one stream's runs: that of the code where it is known, and otherwise that of the runs.

Times are microseconds since 1970.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby, pairwise, zip_longest
from typing import Any, NamedTuple

from benchlake.models.versions import natural_key, version_family, version_key

SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR
# A checkout, a copy or an unpacked archive writes its files within moments, in no useful order.
COPY_GAP = 2 * SECOND
# A job that went back to earlier code for this many runs and this long was rolled back, not run again.
ROLLBACK_RUNS = 5
ROLLBACK_SPAN = 7 * DAY
# A commit that ran within this time was measured by CI as it came, and not by a later backfill.
_PROMPT_RUN_DELAY = DAY
# A run that began this long after the next commit was made filled in the past. It is drawn at its commit's time, or a
# history of years that was measured in one night would be drawn within that night.
BACKFILL_DELAY = 7 * DAY
_NO_COMMIT = frozenset({None, "HEAD", "unknown"})
_HASH = re.compile(r"[0-9a-f]{7,64}")
_DIGITS = re.compile(r"[0-9]+")


class RunFacts(NamedTuple):
    """What is known of a run that bears on its place in the history."""

    number: int
    """Tells it from the other runs."""
    build: str
    start: int
    end: int
    """When its last test started."""
    commit: str | None = None
    version: str | None = None
    commit_time: int | None = None
    file: str = ""
    written: int = 0
    """When that file was written. A file without dates gives its runs this time."""
    row: int = 0
    """The run's place in a file that holds several."""


@lru_cache(maxsize=1024)
def numbered_series(name: str) -> str:
    """What names such as `run-01.json` and `run-12.json` have in common."""
    return _DIGITS.sub("0", name)


def in_run_order(runs: Iterable[RunFacts]) -> list[RunFacts]:
    """One job's runs by time. Where times cannot tell, by build number, by the numbers in file names, and by row.

    Each run that it returns has a start of its own, so that they lie apart on a time axis.
    """
    runs = list(runs)
    is_numbered = all(run.build.isascii() and run.build.isdigit() for run in runs)

    def key(run: RunFacts) -> tuple[int, int, int, str, int, str]:
        number = int(run.build) if is_numbered else 0
        return run.start, number, run.written, natural_key(run.file), run.row, natural_key(run.build)

    ordered = sorted(runs, key=key)
    starts = _spread_ties([run.start for run in ordered])
    # Among runs of one moment, files of one numbered series go by their numbers.
    moment_of = _moments(ordered)
    ordered = _sort_within_groups(
        ordered,
        lambda run: (moment_of.get(run.number, 0), numbered_series(run.file)),
        lambda run: int(run.build) if is_numbered else natural_key(run.file),
    )
    return [
        run if start == run.start else run._replace(start=start, end=start)
        for run, start in zip(ordered, starts, strict=True)
    ]


def _moments(ordered: Sequence[RunFacts]) -> dict[int, int]:
    """A moment for each run but the first, whose moment is 0. Runs share one if their times cannot order them."""
    moment_of = {}
    moment = 0
    for earlier, run in pairwise(ordered):
        are_undated = earlier.start == earlier.written and run.start == run.written
        if run.start - earlier.start > (COPY_GAP if are_undated else 0):
            moment += 1
        moment_of[run.number] = moment
    return moment_of


def _spread_ties(times: Sequence[int]) -> list[int]:
    """Move apart those of the sorted times that share a second.

    Times that are only dates are spread over their day. Others are moved back, a second apart at most.
    """
    groups = [list(group) for _, group in groupby(times, lambda time: time // SECOND)]
    found: list[int] = []
    for group, following in zip_longest(groups, groups[1:]):
        count = len(group)
        if count == 1:
            found += group
        elif group[-1] % DAY == 0:
            available = min(DAY, following[0] - group[-1]) if following else DAY
            found += [group[-1] + number * min(HOUR, available // count) for number in range(count)]
        else:
            available = group[-1] - (found[-1] if found else 0)
            found += [group[-1] - number * min(SECOND, available // count) for number in reversed(range(count))]
    return found


def in_code_order(runs: Sequence[RunFacts]) -> list[RunFacts]:
    """Runs that are in run order, by their commits' times or their versions. The runs of one commit lie together."""
    runs = _without_rollbacks(_with_whole_hashes(runs))
    # First by when each code was made.
    first_seen: dict[Hashable, int] = {}
    made: dict[Hashable, int] = {}
    for position, (run, time) in enumerate(zip(runs, _code_times(runs), strict=True)):
        code = _code_identity(run)
        first_seen.setdefault(code, position)
        made[code] = min(time, made.get(code, time))
    ordered = sorted(runs, key=lambda run: (made[_code_identity(run)], first_seen[_code_identity(run)]))
    # Then by version, among the runs that have no commit time and share a numbering scheme.
    dated = {_code_identity(run) for run in runs if run.commit_time is not None}
    return _sort_within_groups(
        ordered,
        lambda run: version_family(run.version) if run.version and _code_identity(run) not in dated else None,
        lambda run: version_key((run.version or "").removeprefix("v"))[0],
    )


def history_times(runs: Sequence[RunFacts]) -> list[int]:
    """A rising time for each of these ordered runs. As many as possible keep their own start, unless backfilled.

    The others stand at their commit's time if that fits, or else just after the run before them.
    """
    timely = _timely_positions(runs)
    rising = _longest_rising_subsequence([runs[position] for position in timely])
    times = {timely[place]: runs[timely[place]].start for place in rising}
    times |= _commit_times_that_fit(runs, times)
    for before, after in pairwise([-1, *sorted(times), len(runs)]):
        if count := after - before - 1:
            previous = runs[before] if before >= 0 else None
            filled = _times_between(previous, times.get(before), times.get(after), count)
            times.update(zip(range(before + 1, after), filled, strict=True))
    return [times[position] for position in range(len(runs))]


def _timely_positions(runs: Sequence[RunFacts]) -> list[int]:
    """The positions of the runs that were not backfilled. The last is always among them."""
    positions: list[int] = []
    next_made = None
    for made, group in groupby(reversed(range(len(runs))), lambda position: runs[position].commit_time):
        if made is None or next_made is None:
            positions += group
        else:
            positions += [position for position in group if runs[position].start - next_made < BACKFILL_DELAY]
        next_made = next_made if made is None else made
    return positions[::-1]


def _commit_times_that_fit(runs: Sequence[RunFacts], times: dict[int, int]) -> dict[int, int]:
    """By position, the commit time of each run without a time, if it lies a second inside its neighbours' times."""
    fitting = {}
    for before, after in pairwise([-1, *sorted(times), len(runs)]):
        low = times.get(before, -1)
        high = times.get(after)
        for position in range(before + 1, after):
            made = runs[position].commit_time
            if made is not None and low + SECOND <= made and (high is None or made + SECOND <= high):
                fitting[position] = made
                low = made
    return fitting


def _with_whole_hashes(runs: Sequence[RunFacts]) -> list[RunFacts]:
    """The runs, with each abbreviated commit as another run spells it out."""
    hashes = sorted({run.commit for run in runs if run.commit and _HASH.fullmatch(run.commit)}, reverse=True)
    whole: dict[str | None, str] = {}
    for longer, shorter in pairwise(hashes):
        if longer.startswith(shorter):
            whole[shorter] = whole.get(longer, longer)
    return [run._replace(commit=whole[run.commit]) if run.commit in whole else run for run in runs]


def _code_identity(run: RunFacts) -> Hashable:
    """A key that the runs of the same code share. A run without a commit shares it with none."""
    return run.number if run.commit in _NO_COMMIT else (run.commit, run.version)


def _code_times(runs: Sequence[RunFacts]) -> list[int]:
    """For each run, its commit's time, or else the latest time at which its code can have been made."""
    times = []
    next_made = None
    for run in reversed(runs):
        if run.commit_time is None:
            times.append(run.start if next_made is None else min(run.start, next_made))
            continue
        times.append(run.commit_time)
        # A commit that CI measures promptly follows the runs before it, even those that began after it was made.
        if run.start - run.commit_time < _PROMPT_RUN_DELAY:
            next_made = run.commit_time if next_made is None else min(next_made, run.commit_time)
    return times[::-1]


def _without_rollbacks(runs: Sequence[RunFacts]) -> list[RunFacts]:
    """The runs, with nothing known of the code in those that followed a rollback, so that they stay in their place."""
    seen = set()
    found = []
    for code, group in groupby(runs, lambda run: (run.commit, run.version)):
        stretch = list(group)
        if code in seen and len(stretch) >= ROLLBACK_RUNS and stretch[-1].start - stretch[0].start >= ROLLBACK_SPAN:
            stretch = [run._replace(commit=None, version=None, commit_time=None) for run in stretch]
        seen.add(code)
        found += stretch
    return found


def _sort_within_groups(
    runs: Sequence[RunFacts], group_of: Callable[[RunFacts], Hashable], key: Callable[[RunFacts], Any]
) -> list[RunFacts]:
    """Each group's runs, sorted among the places that they hold. Runs whose group is None stay where they are."""
    places = defaultdict(list)
    for position, run in enumerate(runs):
        places[group_of(run)].append(position)
    places.pop(None, None)
    ordered = list(runs)
    for own in places.values():
        if len(own) > 1:
            for position, run in zip(own, sorted((runs[each] for each in own), key=key), strict=True):
                ordered[position] = run
    return ordered


def _longest_rising_subsequence(runs: Sequence[RunFacts]) -> list[int]:
    """The positions of as many runs as possible that each started later than the one before."""
    # Item i of both lists describes the earliest end of any rising sequence of i + 1 runs so far.
    last_starts: list[int] = []
    last_positions: list[int] = []
    previous = {}
    for position, run in enumerate(runs):
        length = bisect_left(last_starts, run.start)
        previous[position] = last_positions[length - 1] if length else None
        last_starts[length : length + 1] = [run.start]
        last_positions[length : length + 1] = [position]
    found = []
    current = last_positions[-1] if last_positions else None
    while current is not None:
        found.append(current)
        current = previous[current]
    return found[::-1]


def _times_between(before: RunFacts | None, low: int | None, high: int | None, count: int) -> list[int]:
    """Even times for `count` runs between two others, of which one may be missing."""
    if low is None or before is None:
        step = min(HOUR, (high or 0) // (count + 1))
        return [(high or 0) - step * number for number in range(count, 0, -1)]
    # If there is space, they follow the last test of the run before them, not its first.
    if low == before.start and (high is None or before.end < high):
        low = before.end
    step = (HOUR if high is None else min(HOUR, high - low)) // (count + 1)
    return [low + step * number for number in range(1, count + 1)]
