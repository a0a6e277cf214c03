"""Compaction: packing settled runs, folding amendments in, and putting the packs in the tables.

Each step is chosen from a new listing, so the next compaction finishes what a killed one left. A pack enters a table
only after the files that it replaces have left it, so a plain reader may miss rows for a moment but sees none twice.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import chain, islice

import msgspec

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import PackId, RunId
from benchlake.etl.lake.packs import policy
from benchlake.etl.lake.packs.committing import abandon, commit_pack, may_pack
from benchlake.etl.lake.packs.copies import merge_other_copies
from benchlake.etl.lake.packs.files import RunToPack, encode_measurements, index_in, open_pack, read_packed_run
from benchlake.etl.lake.packs.index import Pack
from benchlake.etl.lake.packs.survey import JobSurvey, survey_job, survey_lake
from benchlake.etl.lake.run_files import decode_run
from benchlake.etl.storage import Entry
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import ConflictError, DamagedLakeError, MissingObjectError
from benchlake.models.times import from_microseconds

# Alone, a compaction needs at most six. One that others keep disturbing leaves the rest to them.
_MOST_STEPS = 20

log = logging.getLogger(__name__)


def compact(lake: LakeStore, executor: Executor, now: datetime) -> None:
    """Compact each job that has something due. It changes no run's content or revision."""
    jobs = [survey.job for survey in survey_lake(lake.storage) if _may_have_work(survey, now)]
    task = partial(_compact_job, lake, now)
    if not all(list(executor.map(task, jobs) if len(jobs) > 1 else map(task, jobs))):
        log.warning(
            "%s is not compacted, as this account may not delete under results/, measurements/ and packs/; "
            "see docker/policies/ingest.json",
            lake.url,
        )


def _may_have_work(survey: JobSurvey, now: datetime) -> bool:
    return len(_small_unpacked(survey)) >= policy.FEWEST_PACKED_RUNS or _is_unfinished(survey, now)


def _is_unfinished(survey: JobSurvey, now: datetime) -> bool:
    """True if there is work on the packs that the job already has."""
    return bool(
        survey.without_index()
        or survey.packs.proposed
        or _to_rewrite(survey, now)
        or survey.replaced_rows()
        or survey.unpublished()
        or any(survey.leftovers())
    )


def _compact_job(lake: LakeStore, now: datetime, job: str) -> bool:
    """Take steps until none is due. Returns False if the account may not."""
    if not may_pack(lake.storage, job):
        return False
    compaction = _JobCompaction(lake, now)
    for _ in range(_MOST_STEPS):
        # Either error means that another writer came between, and the next survey shows what it did.
        with suppress(ConflictError, MissingObjectError):
            if not compaction.step(survey_job(lake.storage, job)):
                break
    return True


class _JobCompaction:
    """The compaction of one job."""

    def __init__(self, lake: LakeStore, now: datetime) -> None:
        self._lake = lake
        self._storage = lake.storage
        self._now = now
        self._has_packed = False
        self._damaged: set[PackId] = set()
        """The packs that could not be read. They stay as they are, for `verify`."""

    def step(self, survey: JobSurvey) -> bool:
        """Do the first thing that is due, and return whether there was any."""
        if lost := [each for each in survey.without_index() if each not in self._damaged]:
            self._restore_index(lost[0])
            return True
        for pack in survey.packs.proposed:  # its packer was killed, or else will leave the runs to this one
            abandon(self._storage, pack)
        return bool(survey.packs.proposed) or (
            merge_other_copies(self._lake, survey)
            or self._pack_settled(survey)
            or self._rewrite(survey)
            or self._publish(survey)
        )

    def _restore_index(self, pack_id: PackId) -> None:
        key = pack_id.key("results")
        try:
            index = index_in(self._storage.read(key).data, self._storage.url_of(key))
        except DamagedLakeError:
            self._damaged.add(pack_id)
        else:
            self._storage.write(pack_id.index_key, msgspec.json.encode(index), None)

    def _pack_settled(self, survey: JobSurvey) -> bool:
        files = _small_unpacked(survey)
        if self._has_packed or len(files) < policy.FEWEST_PACKED_RUNS:
            return False
        self._has_packed = True
        # Builds are mostly numbers or times, and in this order a pack holds a stretch of the history.
        in_order = sorted(filter(policy.may_be_packed, files), key=lambda run: (len(run.build), run.build))
        settled = filter(None, self._storage.overlap(self._read_if_settled, [(run, files[run]) for run in in_order]))
        if len(first := list(islice(settled, policy.FEWEST_PACKED_RUNS))) < policy.FEWEST_PACKED_RUNS:
            return False
        for runs in policy.in_packs(chain(first, settled)):
            commit_pack(self._storage, survey.job, runs, {build: run.revisions[0] for build, run in runs.items()})
        return True

    def _read_if_settled(self, file: tuple[RunId, Entry]) -> tuple[str, RunToPack] | None:
        run, entry = file
        with suppress(DamagedLakeError, MissingObjectError):
            stored = self._storage.read(entry.key)
            results, manifest, _ = decode_run(stored, entry.key)
            # A first ingest and a git clone give an old run a new file, so the run's own age counts too.
            moments = (from_microseconds(entry.modified), results["start_time"].max())
            is_old = any(isinstance(each, datetime) and policy.is_settled(each, self._now) for each in moments)
            if is_old and stored.etag == entry.etag:
                return run.build, RunToPack.of(results, manifest, (stored.etag,))
        return None

    def _rewrite(self, survey: JobSurvey) -> bool:
        """Replace the packs that are outdated or should be joined."""
        groups = _to_rewrite(survey, self._now, self._damaged)
        for group in groups:
            runs: list[tuple[str, RunToPack]] = []
            for pack in group:
                try:
                    runs += list(self._runs_of(survey, pack))
                except DamagedLakeError:
                    self._damaged.add(pack.id)
            # The amendments of a pack may have made it too large, so it can become two.
            for own in policy.in_packs(runs):
                commit_pack(self._storage, survey.job, own, {}, [pack.id for pack in group])
        return bool(groups)

    def _runs_of(self, survey: JobSurvey, pack: Pack) -> Iterator[tuple[str, RunToPack]]:
        """The runs that count of a pack, with their amendments."""
        for build in survey.builds[pack.id]:
            revisions = pack.contents.runs[build].revisions
            if amendment := survey.amended.get(build):
                amendments = survey.packs.amendments(RunId(survey.job, build), survey.files.get)
                revisions += tuple(entry.etag for entry in amendments)
                if (file := self._storage.read(amendment.key)).etag != amendment.etag:
                    raise ConflictError(f"{self._storage.url_of(amendment.key)} has been replaced")
                stored = decode_run(file, amendment.key)
            else:
                stored = read_packed_run(self._storage, pack, build, None)
            yield build, RunToPack.of(stored.results, stored.manifest, revisions)

    def _publish(self, survey: JobSurvey) -> bool:
        """Put the live packs in the tables, in place of the files that they replace, and delete the rest."""
        replaced = survey.replaced_rows()
        unpublished = [pack for pack in survey.unpublished() if pack.id not in self._damaged]
        self._delete(replaced)
        for pack in unpublished:
            try:
                self._publish_pack(survey, pack.id)
            except DamagedLakeError:
                self._damaged.add(pack.id)
        spared = {pack.id.staged_key for pack in survey.live if pack.id in self._damaged}
        leftovers = [[key for key in keys if key not in spared] for keys in survey.leftovers()]
        for keys in leftovers:
            self._delete(keys)
        return bool(replaced or unpublished or any(leftovers))

    def _publish_pack(self, survey: JobSurvey, pack_id: PackId) -> None:
        with open_pack(self._storage, pack_id) as file:
            data = file.read()
        files = {"measurements": encode_measurements(data, pack_id.key("results")), "results": data}
        for table, content in files.items():
            if pack_id.key(table) not in survey.files:
                self._storage.write(pack_id.key(table), content, None)

    def _delete(self, keys: Iterable[str]) -> None:
        list(self._storage.overlap(self._storage.delete, keys))


def _small_unpacked(survey: JobSurvey) -> dict[RunId, Entry]:
    return {run: entry for run, entry in survey.unpacked().items() if entry.size <= policy.LARGEST_PACKED_FILE}


def _to_rewrite(survey: JobSurvey, now: datetime, damaged: Iterable[PackId] = ()) -> Sequence[list[Pack]]:
    """The groups of packs that should each become one new pack."""
    sound = [pack for pack in survey.live if pack.id not in damaged]
    due = {pack.id for pack in sound if policy.may_be_joined(pack, survey.written(pack), now)}
    groups = policy.joined(pack for pack in sound if pack.id in due) + [[pack] for pack in sound if pack.id not in due]
    return [group for group in groups if len(group) > 1 or survey.is_outdated(group[0])]
