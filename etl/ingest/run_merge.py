"""Merging files outside the key layout into one run.

A stored result gives way only to the same figures, to a correction of its own history file, or to `--replace`.
Any other file that has its test is refused whole.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from etl.ingest.file_names import digest, free_key, is_repair, keys_named, name_of
from etl.ingest.held import Held, as_held, conflict_cause, held_results, renamed_results, replacement_note
from etl.ingest.history import Problem
from etl.ingest.notices import fingerprint
from etl.ingest.plan import Options
from etl.ingest.rows import Arrival
from etl.ingest.shares import Share, place_of
from etl.ingest.storing import Outcome, count_fresh, settle, store_run
from etl.lake.lake import Lake
from etl.lake.layout import RunId
from etl.lake.manifest import SourceFile
from etl.lake.result_ids import SLOT, beating, result_id, slot_of
from models.history_order import numbered_series
from models.job_names import branch_build, side_branch
from models.records import Result
from models.times import from_microseconds

PARTLY_REPLACED = "replaced"
"""The ETag of a file of which the run no longer has every result, so that it does not count as loaded."""


class RunMerge:
    """One attempt to bring shares into a run. `commit` may raise ConflictError."""

    def __init__(self, lake: Lake, run: RunId, options: Options) -> None:
        self._lake = lake
        self._run = run
        self._options = options
        self._stored = lake.read_run(run)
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
        if not (share.packed or share.rejected):
            return
        if self._is_loaded(share):
            self._clear_rejections(share)
            return
        new = [self._arrival(share, result) for result in share.results()]
        held = self._held(new)
        if other := self._other_run(share, new, held):
            self.elsewhere.append(share._replace(run=other, is_named_by_content=False))
        elif share.rejected:
            self._reject(share, share.rejected, share.file.opening)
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
            if standing or self._sources:
                stored.manifest.emptied = None
            elif self._retracted:
                stored.manifest.emptied = "a correction of their file took its results out"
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
        return found | {slot: _said(self._arrivals[slot]) for slot in slots & self._arrivals.keys()}

    def _other_run(self, share: Share, new: Sequence[Arrival], held: dict[str, Held]) -> RunId | None:
        """The share's own run, if this one is another branch's, or that of an equal file in a numbered series."""
        job, build = self._run
        name = share.file.name
        is_in_series = numbered_series(name) in map(numbered_series, self._sources)
        if share.is_named_by_content and is_in_series and name not in self._sources:
            return RunId(job, f"{build}-{digest(name.encode())[:6]}")
        branches = self._branches()
        if not branches or side_branch(share.branch) in map(side_branch, branches):
            return None
        if self._options.replace and new and all(_has_same_figures(each, held) for each in new):
            return None  # the same file, with its branch corrected
        other = RunId(job, branch_build(build, share.branch))
        # A file that names no branch may be a part of this build, unless it has one of its tests.
        if held or (share.branch and None not in branches) or self._lake.has_run(other):
            return other
        return other if share.rejected and share.branch else None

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
                if slot not in renamed or not _said(arrival).repeats(renamed[slot]):
                    taken.append(arrival)
                continue
            old, said = held[slot], _said(arrival)
            is_dated = said.start_time != from_microseconds(share.file.modified)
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
            self._reject(share, conflict_cause(self._run, *conflicts[0], len(conflicts)), opening=())
            return
        self._clear_rejections(share)
        if taken:
            self._take(share, taken, held)
        self.outcome.replaced += [Problem(share.file.url, replacement_note(self._run, *each)) for each in replaced]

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
        return self._options.replace or old.result_id in share.corrects or self._is_new_version(share, old.source_key)

    def _is_new_version(self, share: Share, key: str) -> bool:
        return share.file.names_its_run and self._is_at_same_place(share, key)

    def _is_at_same_place(self, share: Share, key: str) -> bool:
        source = self._sources.get(key)
        if source and source.location:
            return source.location == share.file.location
        return name_of(key) == share.file.name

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
                is_undated = arrival.result.start_time == from_microseconds(share.file.modified)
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
            share.revision, share.file.modified, location=share.file.location, listed=listed
        )
        self._urls[key] = share.file.url
        self.outcome.files += 1

    def _reject(self, share: Share, cause: str, opening: tuple[int, ...]) -> None:
        file = share.file
        self.outcome.rejected[fingerprint(self._run, file.name, share.revision)] = Problem(file.url, cause)
        keys = [key for key in keys_named(self._sources, file.name) if self._sources[key].rejected]
        if any(self._sources[key].content == file.content for key in keys):
            return
        for key in keys:
            is_repeated = self._sources[key].rejected == cause and self._is_at_same_place(share, key)
            if is_repeated or self._is_new_version(share, key):
                del self._sources[key]
        self._sources[free_key(self._sources, file.name)] = SourceFile(
            share.revision, file.modified, cause, location=file.location, content=file.content, opening=opening
        )
        self.outcome.files += 1

    def _clear_rejections(self, share: Share) -> None:
        """Forget that this file was refused, or that an earlier version of it could not be read."""
        file = share.file
        for key, source in list(self._sources.items()):
            if not source.rejected:
                continue
            is_namesake = name_of(key) == file.name
            is_repaired = self._is_at_same_place(share, key) and is_repair(source.opening, file.opening)
            is_replaced = (self._options.replace and is_namesake) or self._is_new_version(share, key)
            if source.content == file.content or is_repaired or is_replaced:
                del self._sources[key]
            elif is_namesake and not self._is_loaded(share):
                self.outcome.remarks.append(
                    f"another {file.name} stays rejected in {self._run}; if {file.url} is its repair, pass --replace"
                )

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


def _said(arrival: Arrival) -> Held:
    return as_held(arrival.result, arrival.result_id, arrival.source_key, arrival.place[0])


def _has_same_figures(arrival: Arrival, held: dict[str, Held]) -> bool:
    old = held.get(slot_of(arrival.result_id))
    return old is not None and _said(arrival).has_same_figures(old)
