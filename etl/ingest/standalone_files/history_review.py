"""Comparing a history file with what the lake has from it, before any of its runs is written.

A history is a standalone file with several runs, and a *row* is one test's result in one of them.
A file that still has most of its earlier rows is the same file, and its other rows are corrections.
One that disagrees without that, such as another machine's file of the same name, is refused whole.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from benchlake.etl.ingest.context.options import ALL_TIME, IngestOptions
from benchlake.etl.ingest.discovery.file_identity import file_name_of, keys_named
from benchlake.etl.ingest.runs.summaries import (
    ResultSummary,
    conflict_cause,
    outgrown_cause,
    outgrown_results,
    summarise,
)
from benchlake.etl.ingest.standalone_files.fragments import FragmentFile, RunFragment, for_profiles_only, place_of
from benchlake.etl.ingest.standalone_files.rejections import Sources
from benchlake.etl.ingest.standalone_files.splitting import SplitFile, refused_file
from benchlake.etl.ingest.standalone_files.stored_runs import read_sources, read_summaries
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import PlaceInFile, SourceFile
from benchlake.etl.lake.result_ids import slot
from benchlake.etl.workers.executors import Executor
from benchlake.models.history.corrections import HistoryRow, moved_rows
from benchlake.models.history.streams import branch_build, side_branch
from benchlake.models.times import EPOCH, from_microseconds

# A file from another path is a version of a stored one only if more than this fraction of their rows agree. Two
# machines' rounded values agree in some rows by chance, but not in most.
MIN_UNCHANGED_FRACTION = 0.5
# The same path is evidence too, so there a smaller fraction shows that the file has been edited.
MIN_UNCHANGED_FRACTION_IN_PLACE = 1 / 3

log = logging.getLogger(__name__)


class _TrackedTest(NamedTuple):
    """One test at one place, followed through the runs of a job and branch."""

    job: str
    slot: str
    branch: str | None


class _ReviewedRow(NamedTuple):
    """One test's result in one run, from the lake or from the file."""

    run: RunId
    summary: ResultSummary
    is_dated: bool
    location: str | None = None
    """That of the file that it came from."""

    def as_history_row(self) -> HistoryRow:
        time = self.summary.start_time if self.is_dated else EPOCH
        return HistoryRow(self.run, time, self.summary.commit, (self.summary.passed, self.summary.figures))


_RowsByTest = dict[_TrackedTest, list[_ReviewedRow]]


def review_history(
    lake: LakeStore,
    fragments: Sequence[RunFragment],
    options: IngestOptions,
    executor: Executor,
    present: Collection[str],
) -> SplitFile:
    """Those of one file's fragments that are to be stored, with what they correct; or the file's refusal.

    `present` has the locations of all the files of this ingest.
    """
    if len(fragments) < 2:
        return SplitFile(fragments)
    runs = {run for job in {fragment.run.job for fragment in fragments} for run in lake.runs_of(job)}
    fragments = [_in_run_of_its_branch(fragment, runs) for fragment in fragments]
    reviewed = _review_runs(lake, fragments, runs, options, executor, present)
    if reviewed.refused:
        return reviewed
    due = {fragment.run for fragment in reviewed.fragments if fragment.packed}
    loaded = for_profiles_only(fragment for fragment in fragments if fragment.run not in due)
    return SplitFile([*reviewed.fragments, *loaded])


def _review_runs(
    lake: LakeStore,
    fragments: Sequence[RunFragment],
    runs: set[RunId],
    options: IngestOptions,
    executor: Executor,
    present: Collection[str],
) -> SplitFile:
    """The fragments that are not loaded yet, or the file's refusal. `runs` has those of their jobs in the lake."""
    file = fragments[0].file
    sources = read_sources(lake, [fragment.run for fragment in fragments if fragment.run in runs], executor)
    due = [
        fragment
        for fragment in fragments
        if options.relabels or not _is_loaded(fragment, sources.get(fragment.run, {}))
    ]
    if not (due or options.replace) or not runs:
        return SplitFile(due)
    # An earlier version of the file may have had rows in runs that this one does not name.
    others = read_sources(lake, sorted(runs - sources.keys()), executor)
    others = {run: own for run, own in others.items() if _is_among(file, own)}
    if not others and not options.replace and not any(fragment.run in runs for fragment in due):
        return SplitFile(due)  # the file has only grown
    sources |= others
    summaries = read_summaries(lake, [run for run in sources if sources[run]], executor)
    return _review_rows(fragments, due, _stored_rows(summaries, sources), options, present)


def _review_rows(
    fragments: Sequence[RunFragment],
    due: list[RunFragment],
    old: _RowsByTest,
    options: IngestOptions,
    present: Collection[str],
) -> SplitFile:
    """Compare the file's rows with the `old` ones in the lake. `due` has its fragments that are not loaded yet."""
    file = fragments[0].file
    new = _new_rows(fragments, {} if options.relabels else old)
    if not options.replace and (renamed := _outgrown_row(file, old, new)):
        return refused_file(file, outgrown_cause(renamed.run, renamed.summary), file.content)
    edited = _edited_locations(file, old, new, options, present)
    corrects: dict[RunId, set[str]] = defaultdict(set)
    conflicts = []
    for stored, row in _disagreements(file, old, new):
        if stored.location in edited and _is_from(file, stored):
            corrects[row.run].add(stored.summary.result_id)
        elif not options.replace:
            conflicts.append((row.run, stored.summary, row.summary))
    if conflicts:
        return refused_file(file, conflict_cause(*conflicts[0], len(conflicts)), file.content)
    retracts = _retractions(file, old, new, edited, options)
    due = [fragment._replace(corrects=frozenset(corrects[fragment.run])) for fragment in due]
    # What is left of a run that lost a row has to be entered as loaded again.
    due_runs = {fragment.run for fragment in due}
    due += [fragment for fragment in fragments if fragment.run in retracts and fragment.run not in due_runs]
    return SplitFile([*due, *(RunFragment(run, file, "", retracts=frozenset(own)) for run, own in retracts.items())])


def _retractions(
    file: FragmentFile, old: _RowsByTest, new: _RowsByTest, edited: set[str | None], options: IngestOptions
) -> dict[RunId, set[str]]:
    """The ids of the results to take out of each run: rows that have moved, and with `--replace` removed ones."""
    if options.window != ALL_TIME:
        return {}  # a window hides rows that the file still has
    moved, removed = _rows_that_left(file, old, new, edited)
    retracts: dict[RunId, set[str]] = defaultdict(set)
    for row in [*moved, *(removed if options.replace else ())]:
        retracts[row.run].add(row.summary.result_id)
    if removed and not options.replace:
        log.warning(
            "%s no longer has %d of its rows, such as %r in %s; they stay in the lake, unless you pass --replace",
            *(file.url, len(removed), removed[0].summary.test_id[:80], removed[0].run),
        )
    return retracts


def _in_run_of_its_branch(fragment: RunFragment, runs: Collection[RunId]) -> RunFragment:
    """The fragment, moved to the run `<branch>-<build>` if the lake has that."""
    own = RunId(fragment.run.job, branch_build(fragment.run.build, fragment.branch))
    return fragment._replace(run=own) if own in runs else fragment


def _is_loaded(fragment: RunFragment, sources: Sources) -> bool:
    """True if the run has this revision of the fragment's file, and no rejected file of its name."""
    own = [sources[key] for key in keys_named(sources, fragment.file.name)]
    return any(each.etag == fragment.revision for each in own) and not any(each.rejected for each in own)


def _is_among(file: FragmentFile, sources: Sources) -> bool:
    """True if one of a run's sources has the file's name or location."""
    return any(file_name_of(key) == file.name or source.location == file.location for key, source in sources.items())


def _is_from(file: FragmentFile, row: _ReviewedRow) -> bool:
    """True if a stored row came from a file with this one's name or location."""
    return file.location is not None and (
        row.location == file.location or file_name_of(row.summary.source_key) == file.name
    )


def _stored_rows(summaries: dict[RunId, dict[str, ResultSummary]], sources: dict[RunId, Sources]) -> _RowsByTest:
    """Each test's rows, in the order in which their files had them."""
    placed = []
    for run, own in summaries.items():
        for test_slot, each in own.items():
            source = sources[run].get(each.source_key) or SourceFile("", 0)
            listed = source.listed or PlaceInFile(0, 0, 0)
            test = _TrackedTest(run.job, test_slot, side_branch(each.branch))
            is_dated = each.start_time != from_microseconds(listed.written or source.modified)
            row = _ReviewedRow(run, each, is_dated, source.location)
            placed.append(((listed.written, listed.row, each.start_time), test, row))
    rows: _RowsByTest = defaultdict(list)
    for _, test, row in sorted(placed, key=lambda each: each[0]):
        rows[test].append(row)
    return rows


def _new_rows(fragments: Sequence[RunFragment], old: _RowsByTest) -> _RowsByTest:
    """Each test's rows in the file. Those that `old` has keep its labels, whatever options and CI say this time."""
    stored = {(row.run, test.slot): row.summary for test, rows in old.items() for row in rows}
    rows: _RowsByTest = defaultdict(list)
    for fragment in fragments:
        for result in fragment.results():
            place = place_of(result)
            test_slot = slot(result.test_id, place)
            summary = summarise(result, "", fragment.file.name, place[0])
            earlier = stored.get((fragment.run, test_slot))
            # Other figures on another branch are that branch's own build of this number.
            is_same_branch = earlier and side_branch(summary.branch) == side_branch(earlier.branch)
            if earlier and (is_same_branch or summary.has_same_figures(earlier)):
                summary = summary._replace(**{name: getattr(earlier, name) for name in fragment.supplied})
            is_dated = fragment.file.is_dated(result.start_time)
            test = _TrackedTest(fragment.run.job, test_slot, side_branch(summary.branch))
            rows[test].append(_ReviewedRow(fragment.run, summary, is_dated))
    return rows


def _outgrown_row(file: FragmentFile, old: _RowsByTest, new: _RowsByTest) -> _ReviewedRow | None:
    """A row from before every column was read, if the file would now add it again under a longer name."""
    tests = {(rows[0].summary.test_id, rows[0].summary.testbed) for rows in new.values()}
    earlier = {
        row.summary: row for rows in old.values() for row in rows if row.location is None and _is_from(file, row)
    }
    return next((earlier[summary] for summary in outgrown_results(earlier, tests)), None)


def _pairs(old: _RowsByTest, new: _RowsByTest) -> Iterator[tuple[_TrackedTest, _ReviewedRow, _ReviewedRow]]:
    """Each stored row that the file has a row for, and that row."""
    for test, rows in new.items():
        stored = {row.run: row for row in old.get(test, ())}
        yield from ((test, stored[row.run], row) for row in rows if row.run in stored)


def _disagreements(
    file: FragmentFile, old: _RowsByTest, new: _RowsByTest
) -> Iterator[tuple[_ReviewedRow, _ReviewedRow]]:
    """Each stored row that the file contradicts, and the file's row."""
    for _, stored, row in _pairs(old, new):
        in_file = row.summary
        in_lake = stored.summary
        agrees = in_file.repeats(in_lake, is_dated=row.is_dated) or in_file.extends(in_lake, is_dated=row.is_dated)
        is_relabelled = in_file.has_same_figures(in_lake) and (file.location is None or _is_from(file, stored))
        if not (agrees or is_relabelled):
            yield stored, row


def _edited_locations(
    file: FragmentFile, old: _RowsByTest, new: _RowsByTest, options: IngestOptions, present: Collection[str]
) -> set[str | None]:
    """The locations of the stored files that this one is an edited version of."""
    rows: dict[str | None, Counter[_TrackedTest]] = defaultdict(Counter)
    unchanged: dict[str | None, Counter[_TrackedTest]] = defaultdict(Counter)
    for test, stored, row in _pairs(old, new):
        if _is_from(file, stored):
            is_same = row.summary.has_same_figures(stored.summary)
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
        kept = unchanged[location].total() / counts.total()
        is_mostly_kept = kept >= MIN_UNCHANGED_FRACTION_IN_PLACE if is_in_place else kept > MIN_UNCHANGED_FRACTION
        # Exact counts agree on every machine, so each test with a history has to show that it is the same.
        if is_mostly_kept and all(unchanged[location][test] for test, count in counts.items() if count > 1):
            edited.add(location)
    return edited


def _rows_that_left(
    file: FragmentFile, old: _RowsByTest, new: _RowsByTest, edited: set[str | None]
) -> tuple[list[_ReviewedRow], list[_ReviewedRow]]:
    """The file's stored rows that it no longer has in their run: the moved ones, and the removed ones.

    A moved row is now in another run or under another name. A removed row is missing from the period that the file
    covers.
    """
    # A test was renamed if its figures turn up in the same run under a name that the run does not have yet.
    arrived = set()
    for test, rows in new.items():
        stored_runs = {row.run for row in old.get(test, ())}
        added = [row for row in rows if row.run not in stored_runs and row.summary.figures]
        arrived |= {(row.run, row.as_history_row().figures) for row in added}
    testbeds = {row.summary.testbed for rows in new.values() for row in rows}
    new_runs = {row.run for rows in new.values() for row in rows}
    times = [row.summary.start_time for rows in new.values() for row in rows if row.is_dated]
    period = (min(times), max(times)) if times else None
    moved = []
    removed = []
    for test, rows in old.items():
        own = [row for row in rows if _is_from(file, row) and row.location in {None, file.location, *edited}]
        present = new.get(test, [])
        before = [row.as_history_row() for row in own]
        after = [row.as_history_row() for row in present]
        moved_runs = {row.run for row in moved_rows(before, after)}
        runs = {row.run for row in present}
        for row in own:
            if row.run in runs or row.summary.testbed not in testbeds:
                continue
            is_renamed = row.location in edited and (row.run, row.as_history_row().figures) in arrived
            if row.run in moved_runs or is_renamed:
                moved.append(row)
            elif row.run in new_runs or (period and period[0] <= row.summary.start_time <= period[1]):
                removed.append(row)
    return moved, removed
