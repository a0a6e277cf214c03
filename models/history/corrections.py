"""Which rows of a history were corrected, from one version of its file to the next.

A row's run is often named by its date or commit, so a corrected row looks like one row removed and another added. So
does a file that keeps only its newest rows, and what rolls off such a file must stay in the lake.

An *anchor* is a row that both versions have unchanged, and a *gap* is the place after an anchor, or before the first.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

_FEWEST_DISTINCT_ROWS = 3
"""One or two figures may come again by chance. This many distinct ones in the same order are the same rows."""
_FAR_SPANS = 2
"""A date is a mistake, and not just old, if it lies this many times the anchors' whole period outside that period."""


class HistoryRow(NamedTuple):
    """One result of one test."""

    run: Hashable
    time: datetime
    """The same for all rows that have no date."""
    commit: str | None
    figures: Hashable


_Gaps = dict[Hashable, list[HistoryRow]]
"""Rows by their gap: the run of the anchor that they follow, or None."""


def moved_rows(old: Sequence[HistoryRow], new: Sequence[HistoryRow]) -> list[HistoryRow]:
    """The rows of `old` that `new` has in another run. Both are one test's rows, from the file's oldest end."""
    figures = {row.run: row.figures for row in new}
    anchors = {row.run for row in old if figures.get(row.run) == row.figures}
    if not anchors:
        return [row for row in old if row.run not in figures] if _is_relabelled(old, new) else []
    removed = _by_gap(old, anchors, other_runs=set(figures))
    added = _by_gap(new, anchors, other_runs={row.run for row in old})
    last_anchor = next(row.run for row in reversed(new) if row.run in anchors)

    # First, rows that were edited where they stand.
    moved: list[HistoryRow] = []
    for gap, rows in list(removed.items()):
        if _are_replaced(rows, added.get(gap, []), gap, last_anchor, len(anchors)):
            moved += removed.pop(gap)
            added[gap] = added[gap][len(rows) :]

    # Then a row whose corrected date sorted it into another gap.
    inserted = {gap: rows for gap, rows in added.items() if gap != last_anchor and rows}
    if resorted := _resorted_row(removed, inserted, [row.time for row in new if row.run in anchors]):
        return [*moved, resorted]

    # Last, where no two rows have the same figures, a row is known by them wherever it stands.
    if len(set(figures.values())) == len(figures):
        arrived = {(row.commit, row.figures) for rows in added.values() for row in rows}
        moved += [row for rows in removed.values() for row in rows if (row.commit, row.figures) in arrived]
    return moved


def _are_replaced(
    removed: list[HistoryRow], added: list[HistoryRow], gap: Hashable, last_anchor: Hashable, anchor_count: int
) -> bool:
    """True if the rows that were added to a gap are corrections of those that were removed from it, one for one."""
    is_last = gap == last_anchor
    if is_last:
        # New runs are appended here, so more rows may have been added than were removed.
        added = added[: len(removed)]
    if len(removed) != len(added):
        return False
    if gap is not None and not is_last:
        # Between two anchors, only an edit puts one row in the place of another.
        return True
    # A file may hold a fixed baseline and then only its newest run, which each later run replaces.
    may_be_next_run = is_last and anchor_count <= len(removed)
    return all(map(partial(_may_be_same_row, may_be_next_run=may_be_next_run), removed, added))


def _resorted_row(removed: _Gaps, inserted: _Gaps, anchor_times: Sequence[datetime]) -> HistoryRow | None:
    """In a file that is sorted by date, the one row whose correction stands in another gap than it did."""
    candidates = [(gap, row) for gap, rows in inserted.items() for row in rows]
    if len(candidates) != 1:
        return None
    new_gap, new_row = candidates[0]
    first = min(anchor_times)
    last = max(anchor_times)
    margin = _FAR_SPANS * (last - first)
    # Rows before the first anchor come and go as a file rolls on, but not with dates far from the others.
    suspects = [
        row
        for gap, rows in removed.items()
        for row in rows
        if (gap is not None and new_gap is not None) or not first - margin <= row.time <= last + margin
    ]
    is_alone = len(suspects) == 1 and first < last
    return suspects[0] if is_alone and _may_be_same_row(suspects[0], new_row) else None


def _by_gap(rows: Sequence[HistoryRow], anchors: set[Hashable], other_runs: set[Hashable]) -> _Gaps:
    """The rows whose runs the other version lacks, by their gap."""
    gaps = defaultdict(list)
    anchor = None
    for row in rows:
        if row.run in anchors:
            anchor = row.run
        elif row.run not in other_runs:
            gaps[anchor].append(row)
    return dict(gaps)


def _may_be_same_row(removed: HistoryRow, added: HistoryRow, *, may_be_next_run: bool = False) -> bool:
    """True if `added` can be a correction of `removed`. One that may be the next run must have an earlier date."""
    if removed.commit != added.commit:
        return removed.figures == added.figures and removed.time == added.time
    return not may_be_next_run or added.time < removed.time


def _is_relabelled(old: Sequence[HistoryRow], new: Sequence[HistoryRow]) -> bool:
    """True if the file still has all its old figures, as after every date was put in another time zone."""
    commits = {row.commit for row in old}
    # Rows that each have their own commit are matched by it, and any others by their place in the file.
    if None not in commits and len(commits) == len(old) > 1:
        return {(row.commit, row.figures) for row in old} <= {(row.commit, row.figures) for row in new}
    pairs = list(zip(old, new, strict=False))
    if len(old) > len(new) or any((row.commit, row.figures) != (other.commit, other.figures) for row, other in pairs):
        return False
    # A few counts that come again may well be those of later nights.
    are_distinctive = len({row.figures for row in old}) == len(old) >= _FEWEST_DISTINCT_ROWS
    return are_distinctive or all(row.time == other.time for row, other in pairs)
