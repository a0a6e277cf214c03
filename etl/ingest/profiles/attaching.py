"""Giving stored results the profiles that their files or the user name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import polars as pl

from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.profiles.files import WantedProfile
from benchlake.etl.ingest.profiles.storing import ProfileTask, store_profile
from benchlake.etl.ingest.runs.memory_budget import stored_weight
from benchlake.etl.ingest.runs.storing import LoadOutcome, attempt_run
from benchlake.etl.lake.commit import RunWriter
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.result_ids import slot_and_content
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workers.memory_claims import claim_memory
from benchlake.models.errors import DamagedLakeError

RunOutcome = tuple[RunId | None, LoadOutcome]


class _StoredResult(NamedTuple):
    run: RunId
    identity: str
    """The part of its id that stays when another writer stores the same result again."""


class _Attachments(NamedTuple):
    """The new profiles of one run's results."""

    run: RunId
    digests: Mapping[str, str]
    """By the results' identities."""


def with_profiles(
    lake: LakeStore, loaded: Iterable[RunOutcome], executor: Executor, options: IngestOptions
) -> Iterator[RunOutcome]:
    """Yield the outcomes of loading some runs, then attach the profiles that they want, and yield those outcomes."""
    wanted: dict[RunId, list[WantedProfile]] = defaultdict(list)
    for run, outcome in loaded:
        yield run, outcome
        if run and outcome.wanted_profiles:
            wanted[run] += outcome.wanted_profiles
            outcome.wanted_profiles = []
    if not wanted:
        return
    if (count := sum(map(_takes_given_profile_in_folder, wanted.values()))) > 1:
        cure = "name one file of results or one build, or let each result name its `profile`"
        yield None, LoadOutcome(errors=[f"--profile is not attached, as the folder holds {count} runs; {cure}"])
        return
    tasks = _plan(lake, wanted, options)
    digests: dict[RunId, dict[str, str]] = defaultdict(dict)
    store = partial(store_profile, lake, dry_run=options.dry_run)
    for (task, results), stored in zip(tasks, executor.map_by_weight(store, (task for task, _ in tasks)), strict=True):
        yield None, stored.outcome
        if stored.digest and stored.digest != task.attached:
            for run, identity in results:
                digests[run][identity] = stored.digest
    runs = [_Attachments(run, own) for run, own in digests.items()]
    yield from zip(digests, executor.map_by_weight(partial(_attach, lake, options), runs), strict=True)


def _takes_given_profile_in_folder(wanted: Sequence[WantedProfile]) -> bool:
    """True if a run wants the profile of `--profile` for a file that was only found in a folder."""
    return any(each.is_given and not each.is_named for each in wanted)


def _plan(
    lake: LakeStore, wanted: Mapping[RunId, Sequence[WantedProfile]], options: IngestOptions
) -> list[tuple[ProfileTask, list[_StoredResult]]]:
    """A task for each distinct profile, with the results that it is for."""
    tasks: dict[object, tuple[ProfileTask, list[_StoredResult]]] = {}
    for run, attached in zip(wanted, lake.storage.overlap(partial(_attached_profiles, lake), wanted), strict=True):
        for each in wanted[run]:
            is_asked_for = each.is_named or each.is_given
            urls = tuple(file.url for file in each.files)
            for identity in map(slot_and_content, each.result_ids):
                task = ProfileTask(run, each.files, attached.get(identity), is_asked_for, options.replace)
                _, results = tasks.setdefault((run.job, urls, task.attached, is_asked_for), (task, []))
                results.append(_StoredResult(run, identity))
    return list(tasks.values())


def _attached_profiles(lake: LakeStore, run: RunId) -> dict[str, str | None]:
    """The digest of each result's profile, by the result's identity."""
    with suppress(DamagedLakeError):  # committing the run reports it
        rows = lake.read_run(run, ["result_id", "profile"]).results.rows()
        return {slot_and_content(result_id): digest for result_id, digest in rows}
    return {}


def _attach(lake: LakeStore, options: IngestOptions, attachments: _Attachments) -> LoadOutcome:
    """Commit the run with its results' new profiles. A result that was replaced meanwhile does not get one."""
    run, digests = attachments
    if options.dry_run:
        return LoadOutcome(profiles=len(set(digests.values())))

    def attempt(_: bool) -> LoadOutcome:
        results, manifest, revision = lake.read_run(run)
        claim_memory(stored_weight(results))
        new = pl.Series([digests.get(slot_and_content(each)) for each in results["result_id"]], dtype=pl.String)
        old = results["profile"]
        # Of two writers with different profiles, the first keeps its own unless the second may replace it.
        profiles = new.fill_null(old) if options.replace else old.fill_null(new)
        changed = profiles.filter(profiles.ne_missing(old))
        if len(changed):
            writer = RunWriter(lake, run, results["result_id"].to_list())
            writer.commit(results.with_columns(profile=profiles), manifest, revision)
        return LoadOutcome(profiles=changed.n_unique())

    return attempt_run(attempt)
