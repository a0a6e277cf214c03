"""Comparing a history file with what the lake has from it, before any of its runs is written.

A file that still has most of its earlier rows is the same file, and its other rows are corrections.
One that disagrees without that, such as another machine's file of the same name, is refused whole.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

from benchlake.etl.ingest.file_names import keys_named, name_of
from benchlake.etl.ingest.held import (
    HELD_COLUMNS,
    Held,
    as_held,
    conflict_cause,
    held_results,
    outgrown,
    outgrown_cause,
)
from benchlake.etl.ingest.load import ALL_TIME
from benchlake.etl.ingest.loose import Split, refusal
from benchlake.etl.ingest.plan import Options
from benchlake.etl.ingest.rejections import Sources
from benchlake.etl.ingest.shares import Share, ShareFile, place_of
from benchlake.etl.lake.lake import Lake
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import Listed, SourceFile
from benchlake.etl.lake.result_ids import slot
from benchlake.etl.workers.executors import Executor
from benchlake.models.corrections import HistoryRow, moved_rows
from benchlake.models.csit.job_names import branch_build, side_branch
from benchlake.models.errors import DamagedLakeError
from benchlake.models.times import EPOCH, from_microseconds

T = TypeVar("T")
RUNS_PER_TASK = 50
# Two machines' rounded values agree in some rows by chance, but not in most.
UNCHANGED_SHARE = 0.5
# At the same path, a file that keeps this share of its rows has been edited.
UNCHANGED_SHARE_IN_PLACE = 1 / 3

log = logging.getLogger(__name__)


class _Test(NamedTuple):
    job: str
    slot: str
    branch: str | None


class _Row(NamedTuple):
    run: RunId
    held: Held
    is_dated: bool
    location: str | None = None
    """That of the file that it came from."""

    def compared(self) -> HistoryRow:
        time = self.held.start_time if self.is_dated else EPOCH
        return HistoryRow(self.run, time, self.held.commit, (self.held.passed, self.held.figures))


_Rows = dict[_Test, list[_Row]]


def review(
    lake: Lake, shares: Sequence[Share], options: Options, executor: Executor, present: Collection[str]
) -> Split:
    """Those of one file's shares that are to be stored, with what they correct; or the file's refusal.

    `present` has the locations of all the files of this ingest.
    """
    if len(shares) < 2:
        return Split(shares)
    file = shares[0].file
    runs = {run for job in {share.run.job for share in shares} for run in lake.runs_of(job)}
    shares = [_in_own_run(share, runs) for share in shares]
    sources = _read_each(executor, partial(_sources, lake), [share.run for share in shares if share.run in runs])
    due = [share for share in shares if options.relabels or not _is_loaded(share, sources.get(share.run, {}))]
    if not (due or options.replace) or not runs:
        return Split(due)
    others = _read_each(executor, partial(_sources, lake), sorted(runs - sources.keys()))
    others = {run: own for run, own in others.items() if _is_among(file, own)}
    if not others and not options.replace and not any(share.run in runs for share in due):
        return Split(due)
    sources |= others
    old = _stored_rows(_read_each(executor, partial(_held, lake), [run for run in sources if sources[run]]), sources)
    new = _new_rows(shares, {} if options.relabels else old)
    if not options.replace and (renamed := _outgrown(file, old, new)):
        return refusal(file, outgrown_cause(renamed.run, renamed.held), file.content)
    edited = _edited_locations(file, old, new, options, present)
    corrects: dict[RunId, set[str]] = defaultdict(set)
    conflicts = []
    for stored, row in _disagreements(file, old, new):
        if stored.location in edited and _is_from(file, stored):
            corrects[row.run].add(stored.held.result_id)
        elif not options.replace:
            conflicts.append((row.run, stored.held, row.held))
    if conflicts:
        return refusal(file, conflict_cause(*conflicts[0], len(conflicts)), file.content)
    # A window hides rows that the file still has.
    moved, removed = _rows_that_left(file, old, new, edited) if options.window == ALL_TIME else ([], [])
    retracts: dict[RunId, set[str]] = defaultdict(set)
    for row in [*moved, *(removed if options.replace else ())]:
        retracts[row.run].add(row.held.result_id)
    if removed and not options.replace:
        log.warning(
            "%s no longer has %d of its rows, such as %r in %s; they stay in the lake, unless you pass --replace",
            *(file.url, len(removed), removed[0].held.test_id[:80], removed[0].run),
        )
    due = [share._replace(corrects=frozenset(corrects[share.run])) for share in due]
    # What is left of a run that lost a row has to be entered as loaded again.
    due_runs = {share.run for share in due}
    due += [share for share in shares if share.run in retracts and share.run not in due_runs]
    return Split([*due, *(Share(run, file, "", retracts=frozenset(own)) for run, own in retracts.items())])


def _in_own_run(share: Share, runs: Collection[RunId]) -> Share:
    own = RunId(share.run.job, branch_build(share.run.build, share.branch))
    return share._replace(run=own) if own in runs else share


def _is_loaded(share: Share, sources: Sources) -> bool:
    own = [sources[key] for key in keys_named(sources, share.file.name)]
    return any(each.etag == share.revision for each in own) and not any(each.rejected for each in own)


def _read_each(executor: Executor, read: Callable[[Sequence[RunId]], list[T]], runs: list[RunId]) -> dict[RunId, T]:
    batches = [runs[at : at + RUNS_PER_TASK] for at in range(0, len(runs), RUNS_PER_TASK)]
    return dict(zip(runs, chain.from_iterable(executor.map(read, batches)), strict=True))


def _sources(lake: Lake, runs: Sequence[RunId]) -> list[Sources]:
    def read(run: RunId) -> Sources:
        with suppress(DamagedLakeError):  # storing the run, or the snapshot, reports it
            return lake.read_manifest(run).sources
        return {}

    return list(lake.storage.overlap(read, runs))


def _held(lake: Lake, runs: Sequence[RunId]) -> list[dict[str, Held]]:
    return list(lake.storage.overlap(lambda run: held_results(lake.read_run(run, HELD_COLUMNS).results), runs))


def _is_among(file: ShareFile, sources: Sources) -> bool:
    return any(name_of(key) == file.name or source.location == file.location for key, source in sources.items())


def _is_from(file: ShareFile, row: _Row) -> bool:
    return file.location is not None and (row.location == file.location or name_of(row.held.source_key) == file.name)


def _stored_rows(held: dict[RunId, dict[str, Held]], sources: dict[RunId, Sources]) -> _Rows:
    """Each test's rows, in the order in which their files had them."""
    placed = []
    for run, own in held.items():
        for test_slot, each in own.items():
            source = sources[run].get(each.source_key) or SourceFile("", 0)
            listed = source.listed or Listed(0, 0, 0)
            test = _Test(run.job, test_slot, side_branch(each.branch))
            is_dated = each.start_time != from_microseconds(listed.written or source.modified)
            row = _Row(run, each, is_dated, source.location)
            placed.append(((listed.written, listed.row, each.start_time), test, row))
    rows: _Rows = defaultdict(list)
    for _, test, row in sorted(placed, key=lambda each: each[0]):
        rows[test].append(row)
    return rows


def _new_rows(shares: Sequence[Share], old: _Rows) -> _Rows:
    """Rows that `old` has keep their labels there, whatever options and CI say this time."""
    stored = {(row.run, test.slot): row.held for test, rows in old.items() for row in rows}
    rows: _Rows = defaultdict(list)
    for share in shares:
        for result in share.results():
            place = place_of(result)
            test_slot = slot(result.test_id, place)
            said = as_held(result, "", share.file.name, place[0])
            earlier = stored.get((share.run, test_slot))
            # Other figures on another branch are that branch's own build of this number.
            if earlier and (said.has_same_figures(earlier) or side_branch(said.branch) == side_branch(earlier.branch)):
                said = said._replace(**{name: getattr(earlier, name) for name in share.supplied})
            is_dated = share.file.is_dated(result.start_time)
            rows[_Test(share.run.job, test_slot, side_branch(said.branch))].append(_Row(share.run, said, is_dated))
    return rows


def _outgrown(file: ShareFile, old: _Rows, new: _Rows) -> _Row | None:
    """A row from before every column was read, if the file would now add it again under a longer name."""
    tests = {(rows[0].held.test_id, rows[0].held.testbed) for rows in new.values()}
    earlier = {row.held: row for rows in old.values() for row in rows if row.location is None and _is_from(file, row)}
    return next((earlier[held] for held in outgrown(earlier, tests)), None)


def _pairs(old: _Rows, new: _Rows) -> Iterator[tuple[_Test, _Row, _Row]]:
    """Each stored row that the file has a row for, and that row."""
    for test, rows in new.items():
        stored = {row.run: row for row in old.get(test, ())}
        yield from ((test, stored[row.run], row) for row in rows if row.run in stored)


def _disagreements(file: ShareFile, old: _Rows, new: _Rows) -> Iterator[tuple[_Row, _Row]]:
    for _, stored, row in _pairs(old, new):
        said = row.held
        held = stored.held
        is_dated = row.is_dated
        is_relabelled = said.has_same_figures(held) and (file.location is None or _is_from(file, stored))
        if not (said.repeats(held, is_dated=is_dated) or said.extends(held, is_dated=is_dated) or is_relabelled):
            yield stored, row


def _edited_locations(
    file: ShareFile, old: _Rows, new: _Rows, options: Options, present: Collection[str]
) -> set[str | None]:
    """The locations of the stored files that this one is an edited version of."""
    rows: dict[str | None, Counter[_Test]] = defaultdict(Counter)
    unchanged: dict[str | None, Counter[_Test]] = defaultdict(Counter)
    for test, stored, row in _pairs(old, new):
        if _is_from(file, stored):
            is_same = row.held.has_same_figures(stored.held)
            # The legs of a matrix may each have added their row for the running build to one shared history.
            if not is_same and row.run.build in (options.build, options.ci.build):
                return set()
            rows[stored.location][test] += 1
            unchanged[stored.location][test] += is_same
    edited = set()
    for location, counts in rows.items():
        is_in_place = location in (None, file.location)
        if not is_in_place and location in present:
            continue  # both files are here, so neither is a version of the other
        share = unchanged[location].total() / counts.total()
        is_mostly_kept = share >= UNCHANGED_SHARE_IN_PLACE if is_in_place else share > UNCHANGED_SHARE
        # Exact counts agree on every machine, so each test with a history has to show that it is the same.
        if is_mostly_kept and all(unchanged[location][test] for test, count in counts.items() if count > 1):
            edited.add(location)
    return edited


def _rows_that_left(file: ShareFile, old: _Rows, new: _Rows, edited: set[str | None]) -> tuple[list[_Row], list[_Row]]:
    """Stored rows that the file now has in another run or under another name, and those that it has lost from the
    period that it covers."""
    arrived = {
        (row.run, row.compared().figures)
        for test, rows in new.items()
        for stored_runs in [{each.run for each in old.get(test, ())}]
        for row in rows
        if row.run not in stored_runs and row.held.figures
    }
    testbeds = {row.held.testbed for rows in new.values() for row in rows}
    new_runs = {row.run for rows in new.values() for row in rows}
    times = [row.held.start_time for rows in new.values() for row in rows if row.is_dated]
    period = (min(times), max(times)) if times else None
    moved = []
    removed = []
    for test, rows in old.items():
        own = [row for row in rows if _is_from(file, row) and row.location in {None, file.location, *edited}]
        present = new.get(test, [])
        moved_runs = {
            row.run for row in moved_rows([row.compared() for row in own], [row.compared() for row in present])
        }
        runs = {row.run for row in present}
        for row in own:
            if row.run in runs or row.held.testbed not in testbeds:
                continue
            is_renamed = row.location in edited and (row.run, row.compared().figures) in arrived
            if row.run in moved_runs or is_renamed:
                moved.append(row)
            elif row.run in new_runs or (period and period[0] <= row.held.start_time <= period[1]):
                removed.append(row)
    return moved, removed
