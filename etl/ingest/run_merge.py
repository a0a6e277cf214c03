"""Merging files outside the key layout into one run.

A stored result gives way only to the same figures, to a correction of its own history file, or to `--replace`.
Any other file that has its test is refused whole.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from benchlake.etl.formats.expansion import storing_weight
from benchlake.etl.ingest.file_names import free_key, keys_named, name_of
from benchlake.etl.ingest.held import (
    Held,
    conflict_cause,
    held_results,
    outgrown,
    outgrown_cause,
    renamed_results,
    replacement_note,
)
from benchlake.etl.ingest.history import Problem
from benchlake.etl.ingest.notices import fingerprint
from benchlake.etl.ingest.placement import Overlap, is_relabelled, other_run, said_by
from benchlake.etl.ingest.plan import Options
from benchlake.etl.ingest.rejections import clear_rejections, is_at_same_place, record_rejection
from benchlake.etl.ingest.room import RunFullError, RunLimit, stored_weight
from benchlake.etl.ingest.rows import Arrival
from benchlake.etl.ingest.shares import Share, place_of
from benchlake.etl.ingest.storing import Outcome, count_fresh, settle, store_run
from benchlake.etl.lake.lake import Lake
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import SourceFile
from benchlake.etl.lake.result_ids import SLOT, beating, result_id, slot_of
from benchlake.models.records import Result

PARTLY_REPLACED = "replaced"
"""The ETag of a file of which the run no longer has every result, so that it does not count as loaded."""


class RunMerge:
    """One attempt to bring shares into a run. `commit` may raise ConflictError."""

    def __init__(self, lake: Lake, run: RunId, options: Options) -> None:
        self._lake = lake
        self._run = run
        self._options = options
        self._stored = lake.read_run(run)
        self._limit = RunLimit(self._stored.results)
        self._sources = self._stored.manifest.sources
        self._sources_before = dict(self._sources)
        self._arrivals: dict[str, Arrival] = {}
        """By slot."""
        self._retracted: dict[str, str] = {}
        """Ids by slot."""
        self._urls: dict[str, str] = {}
        self.outcome = Outcome(is_stored=True)
        self.elsewhere: list[Share] = []
        """Shares that belong to another run than the one that they named."""

    def add(self, share: Share) -> None:
        if share.retracts:
            self._retract(share)
        if not (share.packed or share.rejected) or self._is_loaded(share):
            if not share.retracts:
                clear_rejections(self._sources, share.file, is_replacing=False)
            return
        new = [self._arrival(share, result) for result in share.results()]
        held = self._held(new)
        overlap = Overlap(share, new, held)
        if share.file.only_fills_gaps and not self._takes_exports():
            self._compare_export(share, new, held)
        elif other := other_run(self._lake, overlap, self._options, self._sources, self._branches()):
            self.elsewhere.append(share._replace(run=other, named_by="options"))
        elif share.rejected:
            self._reject(share, share.rejected)
        elif is_relabelled(overlap, self._options):
            if share.file.is_named and share.named_by != "file":
                self.outcome.remarks.append(
                    f"{self._run} has {share.file.url} with another commit, version or release; "
                    "to change that, pass --replace"
                )
        elif old := self._outgrown(share, new):
            self._reject(share, outgrown_cause(self._run, old[0]))
        else:
            self._merge(share, new, held)

    def commit(self, *, is_retry: bool) -> None:
        stored = self._stored
        staying = [each for each in stored.results["result_id"] if slot_of(each) not in self._retracted]
        standing, winners = settle(staying, list(self._arrivals.values()))
        is_changed = winners or self._retracted or self._sources != self._sources_before
        # After a conflict the run is written even without news, to clear rows of the lost attempt that were beaten.
        if is_changed or (is_retry and stored.revision):
            self._forget_sources_without_results(standing, winners)
            if self._retracted:  # it is kept only if nothing is left
                stored.manifest.emptied = "a correction of their file took its results out"
            elif self._sources_before:
                stored.manifest.emptied = "its rejected file has since been loaded"
            if not self._options.dry_run:
                store_run(self._lake, self._run, stored, standing, winners, self._retracted.values())
        count_fresh(self.outcome, stored, winners, self._urls)

    def _is_loaded(self, share: Share) -> bool:
        sources = (self._sources[key] for key in keys_named(self._sources, share.file.name))
        return not self._options.replace and any(each.etag == share.revision and not each.rejected for each in sources)

    def _arrival(self, share: Share, result: Result) -> Arrival:
        place = place_of(result)
        return Arrival(result_id(result, place, share.file.modified), share.file.name, place, result)

    def _held(self, new: Sequence[Arrival]) -> dict[str, Held]:
        """What the run has by now in the slots of these results."""
        slots = {slot_of(each.result_id) for each in new}
        stored = held_results(self._stored.results, slots)
        found = {slot: held for slot, held in stored.items() if slot not in self._retracted}
        return found | {slot: said_by(self._arrivals[slot]) for slot in slots & self._arrivals.keys()}

    def _takes_exports(self) -> bool:
        """True if the run is new, or has come from exports alone."""
        return not self._stored.manifest.emptied and all(source.is_export for source in self._sources.values())

    def _compare_export(self, share: Share, new: Sequence[Arrival], held: dict[str, Held]) -> None:
        known = renamed_results(self._stored.results, self._options.aliases) | held
        slots = [slot_of(each.result_id) for each in new]
        if not all(slot in known and said_by(each).repeats(known[slot]) for slot, each in zip(slots, new, strict=True)):
            self.outcome.remarks.append(
                f"the export {share.file.url} differs from {self._run}, which stays as it is; to load it, name the file"
            )

    def _outgrown(self, share: Share, new: Sequence[Arrival]) -> list[Held]:
        """The file's results from before every column was read, if it would now add them again under longer names."""
        source = self._sources.get(share.file.name)
        if source is None or source.listed:
            return []
        stored = held_results(self._stored.results.filter(source_key=share.file.name)).items()
        tests = {(each.result.test_id, each.place[0]) for each in new}
        found = outgrown((held for slot, held in stored if slot not in self._retracted), tests)
        if not self._options.replace:
            return found
        self._retract(share._replace(retracts=frozenset(held.result_id for held in found)))
        return []

    def _branches(self) -> set[str | None]:
        results = self._stored.results
        staying = results.filter(~SLOT.is_in(list(self._retracted))) if self._retracted else results
        return {*staying["branch"].unique(), *(each.result.branch for each in self._arrivals.values())}

    def _merge(self, share: Share, new: Sequence[Arrival], held: dict[str, Held]) -> None:
        renamed = renamed_results(self._stored.results, self._options.aliases) if self._options.aliases else {}
        taken: list[Arrival] = []
        replaced: list[tuple[Held, Held]] = []
        conflicts: list[tuple[Held, Held]] = []
        for arrival in new:
            slot = slot_of(arrival.result_id)
            if slot not in held:
                if slot not in renamed or not said_by(arrival).repeats(renamed[slot]):
                    taken.append(arrival)
                continue
            old = held[slot]
            if share.named_by == "file" and not self._options.relabels:  # the labels of an earlier run's rows stand
                for name in share.supplied:
                    setattr(arrival.result, name, getattr(old, name))
            said = said_by(arrival)
            is_dated = share.file.is_dated(said.start_time)
            if self._is_rewritten(share, old, said) or said.extends(old, is_dated=is_dated):
                taken.append(arrival)
            elif said.repeats(old, is_dated=is_dated):
                continue
            elif self._may_replace(share, old):
                taken.append(arrival)
                replaced.append((old, said))
            else:
                conflicts.append((old, said))
        if conflicts:
            self._reject(share, conflict_cause(self._run, *conflicts[0], len(conflicts)))
            return
        try:
            self._limit.add((each.result for each in taken), self._weight_replaced_by(taken, held))
        except RunFullError as error:
            self._reject(share, str(error))
            return
        if clear_rejections(self._sources, share.file, is_replacing=self._options.replace):
            self.outcome.remarks.append(
                f"another {share.file.name} stays rejected in {self._run}; "
                f"if {share.file.url} is its repair, pass --replace"
            )
        if taken:
            self._take(share, taken, held)
        self.outcome.replaced += [Problem(share.file.url, replacement_note(self._run, *each)) for each in replaced]

    def _weight_replaced_by(self, taken: Sequence[Arrival], held: dict[str, Held]) -> int:
        if not (held or self._retracted):
            return 0
        slots = {slot_of(each.result_id) for each in taken}
        arrived = sum(storing_weight(self._arrivals[slot].result) for slot in slots & self._arrivals.keys())
        stored = list((slots | self._retracted.keys()) - self._arrivals.keys())
        return arrived + stored_weight(self._stored.results.filter(SLOT.is_in(stored)))

    def _is_rewritten(self, share: Share, old: Held, said: Held) -> bool:
        """True if the file that gave `old` comes again with the same figures, and perhaps another time or commit."""
        if name_of(old.source_key) != share.file.name and share.file.location is not None:
            return False
        source = self._sources.get(old.source_key)
        if source and not source.etag and said.repeats(old, is_dated=False):
            return True  # `verify` found its details lost
        return said.has_same_figures(old) and (said.has_details or not old.has_details)

    def _may_replace(self, share: Share, old: Held) -> bool:
        if slot_of(old.result_id) in self._arrivals:
            return False  # of two files that come together, neither corrects the other
        is_new_version = share.file.names_its_run and is_at_same_place(share.file, old.source_key, self._sources)
        return self._options.replace or old.result_id in share.corrects or is_new_version

    def _take(self, share: Share, taken: Sequence[Arrival], held: dict[str, Held]) -> None:
        own_keys = sorted({each.source_key for each in held.values() if name_of(each.source_key) == share.file.name})
        key = own_keys[0] if own_keys else free_key(self._sources, share.file.name)
        earlier = self._sources.get(key)
        listed = share.listed
        # A file that was edited or copied has a new time, which must not move a run that kept its place in it.
        keeps_place = bool(earlier and earlier.listed and listed and earlier.listed.rank == listed.rank)
        if earlier and keeps_place:
            listed = earlier.listed
        for arrival in taken:
            slot = slot_of(arrival.result_id)
            if old := held.get(slot):
                is_undated = not share.file.is_dated(arrival.result.start_time)
                if is_undated and (keeps_place or not (earlier and earlier.listed)):
                    arrival.result.start_time = old.start_time
                arrival.result_id = beating(arrival.result_id, old.result_id)
                if old.source_key != key and old.source_key in self._sources:
                    self._sources[old.source_key] = replace(self._sources[old.source_key], etag=PARTLY_REPLACED)
            elif retracted := self._retracted.get(slot):
                arrival.result_id = beating(arrival.result_id, retracted)
            arrival.source_key = key
            self._arrivals[slot] = arrival
        self._sources[key] = SourceFile(
            share.revision,
            share.file.modified,
            location=share.file.location,
            listed=listed,
            is_export=share.file.is_export,
        )
        self._urls[key] = share.file.url
        self.outcome.files += 1

    def _reject(self, share: Share, cause: str) -> None:
        self.outcome.rejected[fingerprint(self._run, share.file.name, share.revision)] = Problem(share.file.url, cause)
        self.outcome.files += record_rejection(self._sources, share, cause)

    def _retract(self, share: Share) -> None:
        for held in held_results(self._stored.results, {slot_of(each) for each in share.retracts}).values():
            if held.result_id in share.retracts:
                self._retracted[slot_of(held.result_id)] = held.result_id
                self.outcome.replaced.append(Problem(share.file.url, replacement_note(self._run, held, None)))
                if source := self._sources.get(held.source_key):
                    self._sources[held.source_key] = replace(source, etag=PARTLY_REPLACED)

    def _forget_sources_without_results(self, standing: set[str], winners: Sequence[Arrival]) -> None:
        owners = self._stored.results.select("result_id", "source_key").rows()
        before = {key for _, key in owners}
        now = {key for identifier, key in owners if identifier in standing} | {each.source_key for each in winners}
        for key in before - now:
            if key in self._sources and self._sources[key].etag == PARTLY_REPLACED:
                del self._sources[key]
