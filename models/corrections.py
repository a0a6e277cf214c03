"""Which rows of a history were corrected, from one version of its file to the next.

A row's run is often named by its date or commit, so a corrected row looks like one row gone and another come.
So does a file that keeps only its newest rows, and what rolls off such a file must stay in the lake.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

FEWEST_TELLING_ROWS = 3


class HistoryRow(NamedTuple):
    """One result of one test."""

    run: Hashable
    time: datetime
    """The same for all rows that have no date."""
    commit: str | None
    figures: Hashable


_Gaps = dict[Hashable, list[HistoryRow]]
"""Rows by the run of the unchanged row that they follow, or by None."""


def moved_rows(old: Sequence[HistoryRow], new: Sequence[HistoryRow]) -> list[HistoryRow]:
    """The rows of `old` that `new` has in another run. Both are one test's rows, from the file's oldest end."""
    figures = {row.run: row.figures for row in new}
    anchors = {row.run for row in old if figures.get(row.run) == row.figures}
    if not anchors:
        return [row for row in old if row.run not in figures] if _is_relabelled(old, new) else []
    gone = _by_gap(old, anchors, known=set(figures))
    come = _by_gap(new, anchors, known={row.run for row in old})
    last_anchor = next(row.run for row in reversed(new) if row.run in anchors)
    moved: list[HistoryRow] = []
    unpaired: _Gaps = {}
    for gap, rows in gone.items():
        candidates = come.get(gap, [])
        # New runs are appended after the last anchor, so more rows may have come there than went.
        if gap == last_anchor:
            candidates = candidates[: len(rows)]
        is_doubtful = gap == last_anchor and len(anchors) <= len(rows)
        # Between two unchanged rows, only an edit puts one row in the place of another.
        is_inside = gap not in (None, last_anchor)
        is_alike = all(map(partial(_may_be_one, is_doubtful=is_doubtful), rows, candidates))
        if len(rows) == len(candidates) and (is_inside or is_alike):
            moved += rows
            come[gap] = come[gap][len(rows) :]
        else:
            unpaired[gap] = rows
    inserted = {gap: rows for gap, rows in come.items() if gap != last_anchor and rows}
    if misplaced := _misplaced(unpaired, inserted, [row.time for row in new if row.run in anchors]):
        return [*moved, misplaced]
    # Where no two rows have the same figures, a row is known by them wherever it stands.
    are_distinct = len(set(figures.values())) == len(figures)
    arrived = {(row.commit, row.figures) for rows in come.values() for row in rows if are_distinct}
    return moved + [row for rows in unpaired.values() for row in rows if (row.commit, row.figures) in arrived]


def _misplaced(gone: _Gaps, inserted: _Gaps, times: Sequence[datetime]) -> HistoryRow | None:
    """In a file that is sorted by date, the one row whose correction stands in another place than it did."""
    candidates = [(gap, row) for gap, rows in inserted.items() for row in rows]
    if len(candidates) != 1:
        return None
    new_gap, new_row = candidates[0]
    span = max(times) - min(times)
    # Rows at the ends come and go as a file rolls on, but not with dates far from the others.
    suspects = [
        row
        for gap, rows in gone.items()
        for row in rows
        if (gap is not None and new_gap is not None) or not min(times) - 2 * span <= row.time <= max(times) + 2 * span
    ]
    is_alone = len(suspects) == 1 and span > timedelta(0)
    return suspects[0] if is_alone and _may_be_one(suspects[0], new_row) else None


def _by_gap(rows: Sequence[HistoryRow], anchors: set[Hashable], known: set[Hashable]) -> _Gaps:
    """The rows whose runs the other version lacks."""
    gaps = defaultdict(list)
    anchor = None
    for row in rows:
        if row.run in anchors:
            anchor = row.run
        elif row.run not in known:
            gaps[anchor].append(row)
    return dict(gaps)


def _may_be_one(gone: HistoryRow, come: HistoryRow, *, is_doubtful: bool = False) -> bool:
    """`is_doubtful` is for a file that may hold a fixed baseline and then only its newest run."""
    if gone.commit != come.commit:
        return gone.figures == come.figures and gone.time == come.time
    return not is_doubtful or come.time < gone.time


def _is_relabelled(old: Sequence[HistoryRow], new: Sequence[HistoryRow]) -> bool:
    """True if the file still has all its old figures, as after every date was put in another time zone."""
    commits = {row.commit for row in old}
    if None not in commits and len(commits) == len(old) > 1:
        return {(row.commit, row.figures) for row in old} <= {(row.commit, row.figures) for row in new}
    pairs = list(zip(old, new, strict=False))
    if len(old) > len(new) or any((row.commit, row.figures) != (other.commit, other.figures) for row, other in pairs):
        return False
    # A few counts that come again may well be those of later nights.
    are_telling = len({row.figures for row in old}) == len(old) >= FEWEST_TELLING_ROWS
    return are_telling or all(row.time == other.time for row, other in pairs)
