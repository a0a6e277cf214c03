"""Merging the fragments of standalone files into one run.

A stored result gives way only to the same figures, to a correction of its own history file, or to `--replace`.
Any other file that has its test is refused whole.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from benchlake.etl.formats.expansion import storing_weight
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.file_identity import file_name_of, free_key, keys_named
from benchlake.etl.ingest.history import Problem
from benchlake.etl.ingest.profiles.files import wanted_profiles
from benchlake.etl.ingest.reported_rejections import fingerprint
from benchlake.etl.ingest.runs.memory_budget import RunFullError, RunLimit, stored_weight
from benchlake.etl.ingest.runs.rows import IncomingResult
from benchlake.etl.ingest.runs.storing import LoadOutcome, choose_standing, count_fresh, store_run
from benchlake.etl.ingest.runs.summaries import (
    ResultSummary,
    conflict_cause,
    outgrown_cause,
    outgrown_results,
    renamed_summaries,
    replacement_note,
    stored_summaries,
    summarise_incoming,
)
from benchlake.etl.ingest.standalone_files.fragments import RunFragment, place_of
from benchlake.etl.ingest.standalone_files.placement import (
    FragmentOverlap,
    find_other_run,
    is_relabelled,
    with_common_branch,
)
from benchlake.etl.ingest.standalone_files.rejections import clear_rejections, is_at_same_place, record_rejection
from benchlake.etl.lake.lake import LakeStore, StoredRun
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import SourceFile
from benchlake.etl.lake.result_ids import SLOT, beating, result_id, same_content, slot_of
from benchlake.models.history.streams import side_branch
from benchlake.models.records import Result

PARTLY_REPLACED = "replaced"
"""The ETag of a file of which the run no longer has every result, so that it does not count as loaded."""
_KEPT_LABELS = ("commit", "commit_time", "dut_version", "release", "repository", "pull_request")


class _MergeDecisions(NamedTuple):
    """How a file's results relate to the run's. Each pair is the run's result and then the file's."""

    taken: list[IncomingResult]
    """Those that are new to the run, or take another's place."""
    replaced: list[tuple[ResultSummary, ResultSummary]]
    """Those of them that correct a different result."""
    conflicts: list[tuple[ResultSummary, ResultSummary]]
    """Those that differ from the run's, and may not replace them."""


class RunMerge:
    """One attempt to bring fragments into a run. `commit` may raise ConflictError."""

    def __init__(self, lake: LakeStore, run: RunId, options: IngestOptions, stored: StoredRun) -> None:
        self._lake = lake
        self.run = run
        self._options = options
        self._stored = stored
        self.manifest = stored.manifest
        self._limit = RunLimit(self._stored.results)
        self._sources = self._stored.manifest.sources
        self._sources_before = dict(self._sources)
        self._incoming: dict[str, IncomingResult] = {}
        """The new results that the run takes, by slot."""
        self._retracted: dict[str, str] = {}
        """The ids of the stored results that leave the run, by slot."""
        self._urls: dict[str, str] = {}
        """The URL of each file that results were taken from, by its key."""
        self.outcome = LoadOutcome(is_stored=True)
        self.elsewhere: list[RunFragment] = []
        """Fragments that belong to another run than the one that they named."""

    def add(self, fragment: RunFragment) -> None:
        """Take a fragment's results, reject its file, or set it aside in `elsewhere`. Nothing is written yet."""
        if not fragment.is_only_for_profiles:
            self._add_results(fragment)
        if fragment.has_profiles:
            self._want_profiles(fragment)

    def _add_results(self, fragment: RunFragment) -> None:
        if fragment.retracts:
            self._retract(fragment)
        if not (fragment.packed or fragment.rejected) or self._is_loaded(fragment):
            if not fragment.retracts:
                clear_rejections(self._sources, fragment.file, is_replacing=False)
            return
        new = [self._with_id(fragment, result) for result in fragment.results()]
        current = self._current_results(new)
        overlap = FragmentOverlap(fragment, new, current)
        if fragment.file.only_fills_gaps and not self._accepts_exports():
            self._warn_if_export_differs(fragment, new, current)
        elif other := find_other_run(self._lake, overlap, self._options, self._sources, self._branches()):
            self.elsewhere.append(fragment._replace(run=other, named_by="options"))
        elif fragment.rejected:
            self._reject(fragment, fragment.rejected)
        elif is_relabelled(overlap, self._options):
            if fragment.file.is_named and fragment.named_by != "file" and not self._options.is_commit_guessed:
                self.outcome.remarks.append(
                    f"{self.run} has {fragment.file.url} with another commit, version or release; "
                    "to change that, pass --replace"
                )
        elif old := self._outgrown_results(fragment, new):
            self._reject(fragment, outgrown_cause(self.run, old[0]))
        else:
            self._merge(fragment, new, current)

    def commit(self, *, is_retry: bool) -> None:
        """Write the run if it has changed, and count its new results in the outcome."""
        stored = self._stored
        staying = [each for each in stored.results["result_id"] if slot_of(each) not in self._retracted]
        standing, winners = choose_standing(staying, list(self._incoming.values()))
        is_changed = winners or self._retracted or self._sources != self._sources_before
        # After a conflict the run is written even without news, to clear rows of the lost attempt that were beaten.
        if is_changed or (is_retry and stored.revision):
            self._forget_sources_without_results(standing, winners)
            if self._retracted:  # it is kept only if nothing is left
                stored.manifest.emptied = "a correction of their file took its results out"
            elif self._sources_before:
                stored.manifest.emptied = "its rejected file has since been loaded"
            if not self._options.dry_run:
                store_run(self._lake, self.run, stored, standing, winners, self._retracted.values())
        count_fresh(self.outcome, stored, winners, self._urls)

    @property
    def incoming(self) -> list[IncomingResult]:
        return list(self._incoming.values())

    def count_created(self) -> None:
        """In place of `commit`, for a new run that the caller has written from `incoming` and `manifest`."""
        count_fresh(self.outcome, self._stored, self.incoming, self._urls)

    def _want_profiles(self, fragment: RunFragment) -> None:
        """Note in the outcome the profiles of those of the fragment's results that the run has by now."""
        is_elsewhere = any(each.file is fragment.file for each in self.elsewhere)
        if is_elsewhere or self._rejection_mark(fragment) in self.outcome.rejected:
            return
        new = [self._with_id(fragment, result) for result in fragment.results()]
        current = self._current_results(new)
        paths: dict[str, Sequence[str]] = {}
        for candidate in new:
            summary = summarise_incoming(candidate)
            old = current.get(slot_of(candidate.result_id))
            if old and old.passed == summary.passed and summary.figures <= old.figures:
                paths[old.result_id] = candidate.result.profiles or ()
        file = fragment.file
        self.outcome.wanted_profiles += wanted_profiles(
            file.stored_at, paths, self._options.profiles, is_named=file.is_named
        )

    def _is_loaded(self, fragment: RunFragment) -> bool:
        """True if the run has this very revision of the file, and `--replace` does not ask for it again."""
        if self._options.replace:
            return False
        sources = (self._sources[key] for key in keys_named(self._sources, fragment.file.name))
        return any(each.etag == fragment.revision and not each.rejected for each in sources)

    def _with_id(self, fragment: RunFragment, result: Result) -> IncomingResult:
        place = place_of(result)
        return IncomingResult(result_id(result, place, fragment.file.modified), fragment.file.name, place, result)

    def _current_results(self, new: Sequence[IncomingResult]) -> dict[str, ResultSummary]:
        """What the run has by now in the slots of these results."""
        slots = {slot_of(each.result_id) for each in new}
        stored = stored_summaries(self._stored.results, slots)
        found = {slot: old for slot, old in stored.items() if slot not in self._retracted}
        return found | {slot: summarise_incoming(self._incoming[slot]) for slot in slots & self._incoming.keys()}

    def _accepts_exports(self) -> bool:
        """True if the run is new, or has come from exports alone."""
        return not self._stored.manifest.emptied and all(source.is_export for source in self._sources.values())

    def _warn_if_export_differs(
        self, fragment: RunFragment, new: Sequence[IncomingResult], current: dict[str, ResultSummary]
    ) -> None:
        known = self._renamed | current

        def is_known(candidate: IncomingResult) -> bool:
            old = known.get(slot_of(candidate.result_id))
            return old is not None and summarise_incoming(candidate).repeats(old)

        if not all(map(is_known, new)):
            self.outcome.remarks.append(
                f"the export {fragment.file.url} differs from {self.run}, which stays as it is; "
                "to load it, name the file"
            )

    def _outgrown_results(self, fragment: RunFragment, new: Sequence[IncomingResult]) -> list[ResultSummary]:
        """The file's results from before every column was read, if it would now add them again under longer names.

        With `--replace` they are retracted, and none is returned.
        """
        source = self._sources.get(fragment.file.name)
        if source is None or source.listed:
            return []
        stored = stored_summaries(self._stored.results.filter(source_key=fragment.file.name)).items()
        tests = {(each.result.test_id, each.place[0]) for each in new}
        found = outgrown_results((old for slot, old in stored if slot not in self._retracted), tests)
        if not self._options.replace:
            return found
        self._retract(fragment._replace(retracts=frozenset(old.result_id for old in found)))
        return []

    def _branches(self) -> set[str | None]:
        """The branches of the results that the run has by now."""
        results = self._stored.results
        staying = results.filter(~SLOT.is_in(list(self._retracted))) if self._retracted else results
        stored = () if staying.is_empty() else staying["branch"].unique()
        return {*stored, *(each.result.branch for each in self._incoming.values())}

    def _merge(self, fragment: RunFragment, new: Sequence[IncomingResult], current: dict[str, ResultSummary]) -> None:
        """Take a file's results, unless one conflicts with the run or they do not fit: then reject the file."""
        taken, replaced, conflicts = self._compare(fragment, new, current)
        if conflicts:
            self._reject(fragment, conflict_cause(self.run, *conflicts[0], len(conflicts)))
            return
        try:
            self._limit.add((each.result for each in taken), self._weight_replaced_by(taken, current))
        except RunFullError as error:
            self._reject(fragment, str(error))
            return
        if clear_rejections(self._sources, fragment.file, is_replacing=self._options.replace):
            self.outcome.remarks.append(
                f"another {fragment.file.name} stays rejected in {self.run}; "
                f"if {fragment.file.url} is its repair, pass --replace"
            )
        if taken:
            self._take(fragment, taken, current)
        self.outcome.replaced += [Problem(fragment.file.url, replacement_note(self.run, *each)) for each in replaced]

    def _compare(
        self, fragment: RunFragment, new: Sequence[IncomingResult], current: dict[str, ResultSummary]
    ) -> _MergeDecisions:
        renamed = self._renamed if self._options.aliases else {}
        found = _MergeDecisions([], [], [])
        for candidate in new:
            slot = slot_of(candidate.result_id)
            if slot not in current:
                # An export has a renamed test under its present name, and that is no new result.
                if slot not in renamed or not summarise_incoming(candidate).repeats(renamed[slot]):
                    found.taken.append(candidate)
                continue
            old = current[slot]
            if fragment.named_by == "file" and not self._options.relabels:  # the labels of an earlier run's rows stand
                for name in fragment.supplied:
                    setattr(candidate.result, name, getattr(old, name))
            if same_content(candidate.result_id, old.result_id) and self._options.keeps_labels:
                self._keep_labels(candidate.result, old)
            summary = summarise_incoming(candidate)
            is_dated = fragment.file.is_dated(summary.start_time)
            if self._is_rewritten(fragment, old, summary) or summary.extends(old, is_dated=is_dated):
                found.taken.append(candidate)
            elif summary.repeats(old, is_dated=is_dated):
                continue
            elif self._may_replace(fragment, old):
                found.taken.append(candidate)
                found.replaced.append((old, summary))
            else:
                found.conflicts.append((old, summary))
        return found

    def _keep_labels(self, result: Result, old: ResultSummary) -> None:
        """Give a result that comes again what options said of it the first time, where they now say nothing."""
        for name, label in zip(_KEPT_LABELS, self._stored_labels.get(old.result_id, ()), strict=False):
            if getattr(result, name) is None:
                setattr(result, name, label)

    @cached_property
    def _stored_labels(self) -> dict[str, list[object]]:
        rows = self._stored.results.select("result_id", *_KEPT_LABELS).rows()
        return {identifier: labels for identifier, *labels in rows}

    @cached_property
    def _renamed(self) -> dict[str, ResultSummary]:
        return renamed_summaries(self._stored.results, self._options.aliases)

    def _weight_replaced_by(self, taken: Sequence[IncomingResult], current: dict[str, ResultSummary]) -> int:
        """The weight of the results that leave the run when it takes these."""
        if not (current or self._retracted):
            return 0
        slots = {slot_of(each.result_id) for each in taken}
        arrived = sum(storing_weight(self._incoming[slot].result) for slot in slots & self._incoming.keys())
        stored = list((slots | self._retracted.keys()) - self._incoming.keys())
        return arrived + stored_weight(self._stored.results.filter(SLOT.is_in(stored)))

    def _is_rewritten(self, fragment: RunFragment, old: ResultSummary, summary: ResultSummary) -> bool:
        """True if the file that gave `old` comes again with the same figures, and perhaps another time or commit."""
        if file_name_of(old.source_key) != fragment.file.name and fragment.file.location is not None:
            return False
        source = self._sources.get(old.source_key)
        if source and not source.etag and summary.repeats(old, is_dated=False):
            return True  # `verify` found its details lost
        return summary.has_same_figures(old) and (summary.has_details or not old.has_details)

    def _may_replace(self, fragment: RunFragment, old: ResultSummary) -> bool:
        """True if the fragment may replace `old` by different figures."""
        if slot_of(old.result_id) in self._incoming:
            return False  # of two files that come together, neither corrects the other
        is_new_version = fragment.file.names_its_run and is_at_same_place(fragment.file, old.source_key, self._sources)
        return self._options.replace or old.result_id in fragment.corrects or is_new_version

    def _take(self, fragment: RunFragment, taken: Sequence[IncomingResult], current: dict[str, ResultSummary]) -> None:
        """Enter the results and their file in the run. Each gets an id that beats the result that it replaces."""
        name = fragment.file.name
        own_keys = {each.source_key for each in current.values() if file_name_of(each.source_key) == name}
        key = min(own_keys) if own_keys else free_key(self._sources, name)
        earlier = self._sources.get(key)
        listed = fragment.listed
        # A file that was edited or copied has a new time, which must not move a run that kept its place in it.
        keeps_place = bool(earlier and earlier.listed and listed and earlier.listed.rank == listed.rank)
        if earlier and keeps_place:
            listed = earlier.listed
        for candidate in taken:
            slot = slot_of(candidate.result_id)
            if old := current.get(slot):
                is_undated = not fragment.file.is_dated(candidate.result.start_time)
                if is_undated and (keeps_place or not (earlier and earlier.listed)):
                    candidate.result.start_time = old.start_time
                candidate.result_id = beating(candidate.result_id, old.result_id)
                if old.source_key != key and old.source_key in self._sources:
                    self._sources[old.source_key] = replace(self._sources[old.source_key], etag=PARTLY_REPLACED)
            elif retracted := self._retracted.get(slot):
                candidate.result_id = beating(candidate.result_id, retracted)
            candidate.source_key = key
            self._incoming[slot] = candidate
        self._sources[key] = SourceFile(
            fragment.revision,
            fragment.file.modified,
            location=fragment.file.location,
            listed=listed,
            is_export=fragment.file.is_export,
        )
        self._urls[key] = fragment.file.url
        self.outcome.files += 1

    def _reject(self, fragment: RunFragment, cause: str) -> None:
        self.outcome.rejected[self._rejection_mark(fragment)] = Problem(fragment.file.url, cause)
        self.outcome.files += record_rejection(self._sources, fragment, cause)

    def _rejection_mark(self, fragment: RunFragment) -> str:
        return fingerprint(self.run, fragment.file.name, fragment.revision)

    def _retract(self, fragment: RunFragment) -> None:
        """Take out the stored results that the fragment retracts."""
        slots = {slot_of(each) for each in fragment.retracts}
        for slot, old in stored_summaries(self._stored.results, slots).items():
            if old.result_id in fragment.retracts:
                self._retracted[slot] = old.result_id
                self.outcome.replaced.append(Problem(fragment.file.url, replacement_note(self.run, old, None)))
                if source := self._sources.get(old.source_key):
                    self._sources[old.source_key] = replace(source, etag=PARTLY_REPLACED)

    def _forget_sources_without_results(self, standing: set[str], winners: Sequence[IncomingResult]) -> None:
        """Drop from the manifest the files whose last result has been replaced or retracted."""
        owners = self._stored.results.select("result_id", "source_key").rows()
        before = {key for _, key in owners}
        now = {key for identifier, key in owners if identifier in standing} | {each.source_key for each in winners}
        for key in before - now:
            if key in self._sources and self._sources[key].etag == PARTLY_REPLACED:
                del self._sources[key]


def merged_run(
    lake: LakeStore, options: IngestOptions, fragments: Sequence[RunFragment], stored: StoredRun
) -> RunMerge:
    """The merge of one run's fragments with what is stored of it, ready to be committed."""
    merge = RunMerge(lake, fragments[0].run, options, stored)
    # Retractions go first. Then the main branch: where branches have one build number, it keeps the number.
    for fragment in sorted(
        with_common_branch(fragments), key=lambda each: (not each.retracts, side_branch(each.branch) is not None)
    ):
        merge.add(fragment)
    return merge
