"""Merging new results into a run of the lake, wherever they were read from."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from benchlake.etl.analysis.facts import Facts
from benchlake.etl.ingest.history import Problem
from benchlake.etl.ingest.profiles.files import WantedProfile
from benchlake.etl.ingest.runs.rows import IncomingResult, NewRows
from benchlake.etl.ingest.runs.summaries import stored_summaries, summarise_incoming
from benchlake.etl.lake.commit import RunWriter
from benchlake.etl.lake.lake import LakeStore, StoredRun
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import SourceFile
from benchlake.etl.lake.result_ids import beating, same_content, slot_of
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.storage import Entry
from benchlake.etl.storage.base import RefusedError, retry_conflicts
from benchlake.models.errors import BenchlakeError, NewerLakeError, StorageError


@dataclass
class LoadOutcome:
    """What loading one run did, or would do in a dry run."""

    passed_over: datetime | None = None
    """When the run started, if that is outside the window."""
    last_start: datetime | None = None
    """When the last of the run's results started."""
    is_stored: bool = False
    """Whether the lake has the run now."""
    files: int = 0
    """How many were new or changed."""
    results: int = 0
    """How many were added or replaced by different ones."""
    rejected: dict[str, Problem] = field(default_factory=dict)
    """Every listed file that stands rejected, new or not, by a fingerprint of its revision."""
    repeats_rejections: bool = False
    """Whether those that were reported before are logged again, as the user has asked for these files."""
    damaged: list[Problem] = field(default_factory=list)
    replaced: list[Problem] = field(default_factory=list)
    """The stored results that gave way to a correction."""
    remarks: list[str] = field(default_factory=list)
    """Warnings that do not change the ingest's status."""
    errors: list[str] = field(default_factory=list)
    """What failed for a reason outside the files, and will be tried again."""
    is_outage: bool = False
    """Whether other runs are likely to fail for the same reason."""
    is_unfinished: bool = False
    """Whether a file may load next time: it was gone after it was listed, was refused, or is of a time to come."""
    wanted_profiles: list[WantedProfile] = field(default_factory=list)
    """The profiles that are named for the run's results. `profiles.attaching` takes them from here."""
    profiles: int = 0
    """How many were attached."""
    facts: Facts | None = None
    """What the snapshot needs of the runs that were created together with this one, on one of their outcomes."""


def attempt_run(load: Callable[[bool], LoadOutcome]) -> LoadOutcome:
    """Call `load` until no other writer gets in between, and turn an expected error into an outcome.

    `load` is told whether it is being tried again.
    """
    try:
        return retry_conflicts(lambda attempt: load(attempt > 0))
    except NewerLakeError:
        raise
    except BenchlakeError as error:
        return LoadOutcome(errors=[str(error)], is_outage=is_outage(error))


def is_outage(error: BenchlakeError) -> bool:
    """True if the storage itself has failed, and has not just refused one request."""
    return isinstance(error, StorageError) and not isinstance(error, RefusedError)


def modified_after(earlier: SourceFile | None, entry: Entry) -> int:
    """A file's time, moved past that of the version that it replaces: it is the newer, whatever the clocks say."""
    return max(entry.modified, earlier.modified + 1) if earlier else entry.modified


def count_fresh(
    outcome: LoadOutcome, stored: StoredRun, winners: Sequence[IncomingResult], urls: Mapping[str, str]
) -> None:
    """Count in the outcome the results that differ from the stored ones, and their damage. `urls` are by source key."""
    identifiers = () if stored.results.is_empty() else stored.results["result_id"]
    before = {slot_of(identifier): identifier for identifier in identifiers}
    fresh = [each for each in winners if not same_content(each.result_id, before.get(slot_of(each.result_id), ""))]
    outcome.results = len(fresh)
    outcome.damaged = [Problem(urls[each.source_key], cause) for each in fresh for cause in each.result.damage]


def choose_standing(
    stored_ids: Iterable[str], incoming: Sequence[IncomingResult]
) -> tuple[set[str], list[IncomingResult]]:
    """Keep the greatest id in each slot. Returns those ids, and the incoming results that have one of them."""
    by_id = {each.result_id: each for each in incoming}
    greatest_by_slot = {slot_of(identifier): identifier for identifier in sorted([*stored_ids, *by_id])}
    standing = set(greatest_by_slot.values())
    return standing, [each for identifier, each in by_id.items() if identifier in standing]


def store_run(
    lake: LakeStore,
    run: RunId,
    stored: StoredRun,
    standing: set[str],
    winners: Sequence[IncomingResult],
    retracted: Collection[str] = (),
) -> None:
    """Write the winners' details, then commit the run with the results in `standing`. May raise ConflictError.

    `retracted` has the ids of stored results that leave the run without a successor.
    """
    if standing or stored.manifest.sources:
        stored.manifest.emptied = None
    # Until the commit, readers see the stored results, so those keep their details even where they are beaten.
    committed = {slot_of(each): each for each in stored.results["result_id"]}
    visible = {min(each, committed.get(slot_of(each), each)) for each in standing}
    writer = RunWriter(lake, run, visible)
    _pass_on_profiles(stored.results, winners)
    rows = NewRows(run, winners)
    new_ids = {each.result_id for each in winners}
    writer.merge("telemetry", rows.telemetry(), new_ids)
    writer.merge("costs", rows.costs(), new_ids)
    writer.merge("histograms", rows.histograms(), new_ids)
    kept = stored.results.filter(pl.col("result_id").is_in(list(standing - new_ids)))
    # A writer drops only beaten rows, so each retracted result is beaten by an id that no result has.
    taken = {slot_of(each) for each in standing}
    tombstones = {beating(each, each) for each in retracted if slot_of(each) not in taken}
    writer = RunWriter(lake, run, standing | tombstones)
    writer.commit(pl.concat([kept, rows.results()]), stored.manifest, stored.revision)
    if visible != standing or tombstones:
        prune(writer)


def _pass_on_profiles(stored: pl.DataFrame, winners: Sequence[IncomingResult]) -> None:
    """Give each winner the profile of the result that it replaces, if both are of the same execution of the test."""
    if stored["profile"].null_count() == len(stored):
        return
    profiled = stored.drop_nulls("profile")
    digests = dict(profiled.select("result_id", "profile").rows())
    summaries = stored_summaries(profiled, [slot_of(each.result_id) for each in winners])
    for winner in winners:
        if old := summaries.get(slot_of(winner.result_id)):
            new = summarise_incoming(winner)
            has_its_figures = new.has_same_figures(old) or new.extends(old)
            if same_content(new.result_id, old.result_id) or (has_its_figures and new.start_time == old.start_time):
                winner.profile = digests[old.result_id]


def prune(writer: RunWriter) -> None:
    """Drop the rows of replaced results from each of the run's detail tables."""
    for table in TABLES:
        if table != "results":
            retry_conflicts(lambda _: writer.prune(table))  # noqa: B023 - called at once
