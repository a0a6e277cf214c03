"""Committing a pack, and committing a run that a pack may hold.

A packer proposes its pack, checks that the runs are as it read them, and then commits the proposal by compare-and-swap.
A writer replaces a run's own file, and then abandons every proposal that has the run. So either the packer sees the
write, or the writer stops the pack, or the writer finds the run packed and starts again with an amendment.
"""

import secrets
from collections.abc import Collection, Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from benchlake.etl.lake.layout import PACKS_FOLDER, PackId, RunId, amendment_key, job_folder, run_key, run_of
from benchlake.etl.lake.packs.files import RunToPack, encode_pack
from benchlake.etl.lake.packs.index import JobPacks, Pack, PackIndex, current_packs, last_seen_packs, read_with_packs
from benchlake.etl.lake.schemas import PACKED_TABLES
from benchlake.etl.storage.base import RefusedError, Storage, retry_conflicts
from benchlake.models.errors import ConflictError


def may_pack(storage: Storage, job: str) -> bool:
    """True if this account may delete the files that a pack replaces. Otherwise their rows would be there twice."""
    return all(storage.may_delete(job_folder(folder, job)) for folder in (*PACKED_TABLES, PACKS_FOLDER))


def commit_pack(
    storage: Storage,
    job: str,
    runs: Mapping[str, RunToPack],
    own_files: Mapping[str, str | None],
    replaced: Collection[PackId] = (),
) -> bool:
    """Commit a staged pack of these runs. Returns False, with the lake as it was, if one has changed or been packed.

    `own_files` has the ETag of the results file of each build that was in no pack, or None for a new run. The other
    runs come from the `replaced` packs.
    """
    data, index = encode_pack(runs)
    latest = max((int(pack.id.name.partition("-")[0]) for pack in last_seen_packs(storage, job).packs), default=0)
    pack_id = PackId(job, f"{latest + 1:06}-{secrets.token_hex(4)}")
    etag = storage.write(pack_id.index_key, msgspec.json.encode(replace(index, state="proposed")), None)
    storage.write(pack_id.staged_key, data, None)
    listing = storage.walk(job_folder("results", job)) if own_files else []
    found = {run.build: entry.etag for entry in listing if (run := run_of(entry.key))}
    homes = abandon_proposals(storage, job, runs, but=pack_id).homes
    is_as_read = all(
        found.get(build) == own_files[build] and build not in homes
        if build in own_files
        else build in homes and homes[build].id in replaced
        for build in runs
    )
    with suppress(ConflictError):
        storage.write(pack_id.index_key, msgspec.json.encode(index if is_as_read else PackIndex("abandoned")), etag)
        if is_as_read:
            return True
    # Only its packer could still commit it, so the packer alone may delete an abandoned index.
    if any(pack.id == pack_id and pack.contents.state == "abandoned" for pack in current_packs(storage, job).packs):
        storage.delete(pack_id.staged_key)
        storage.delete(pack_id.index_key)
    return False


def abandon_proposals(storage: Storage, job: str, builds: Collection[str], but: PackId | None = None) -> JobPacks:
    """Stop the proposed packs that have one of these builds, and return the job's packs as they then are."""

    def attempt(_: int) -> JobPacks:
        packs = current_packs(storage, job)
        for pack in packs.proposed:
            if pack.id != but and any(build in pack.contents.runs for build in builds):
                abandon(storage, pack)
        return packs

    return retry_conflicts(attempt)


def abandon(storage: Storage, pack: Pack) -> None:
    """Stop a proposed pack. Raises ConflictError if it has been decided meanwhile."""
    # The index is not deleted, as MinIO would let the packer commit over a missing one.
    storage.write(pack.id.index_key, msgspec.json.encode(PackIndex("abandoned")), pack.etag)


def is_packed(storage: Storage, run: RunId) -> bool:
    """True if the run was in a pack when its job's packs were last listed, which every read of a run does."""
    return run.build in last_seen_packs(storage, run.job).homes


def write_results(storage: Storage, run: RunId, data: bytes, revision: str | None) -> None:
    """Store a run's results file in place of `revision`, as an amendment if it is packed. May raise ConflictError."""
    if is_packed(storage, run):
        _amend(storage, run, data, revision)
    elif not confirm_own_files(storage, run.job, {run.build: storage.write(run_key("results", run), data, revision)}):
        raise _conflict(storage, run)


def confirm_own_files(storage: Storage, job: str, written: Mapping[str, str]) -> dict[str, str]:
    """Those of the just written results files, as ETags by build, that count. The others' runs were packed first."""
    packs = abandon_proposals(storage, job, written)
    confirmed = {build: etag for build, etag in written.items() if packs.revisions_of(build)[:1] in ((), (etag,))}
    with suppress(RefusedError):
        for build in written.keys() - confirmed.keys():
            for table in PACKED_TABLES:
                storage.delete(run_key(table, RunId(job, build)))
    return confirmed


def _revisions_of(storage: Storage, run: RunId) -> list[str]:
    """A packed run's revisions, with those of its amendments."""

    def read(packs: JobPacks) -> list[str]:
        return [*packs.revisions_of(run.build), *(entry.etag for entry in packs.amendments(run, storage.stat))]

    return read_with_packs(storage, run.job, read)


def _amend(storage: Storage, run: RunId, data: bytes, revision: str | None) -> None:
    """Create the run's next amendment. Of two writers only one can, so that is their compare-and-swap."""
    before = _revisions_of(storage, run)
    if before[-1:] != [revision]:
        raise _conflict(storage, run)
    key = amendment_key(run, len(before))
    etag = storage.write(key, data, None)
    # The number was also free if another writer's amendment has been folded into a pack and deleted meanwhile.
    if _revisions_of(storage, run)[: len(before) + 1] != [*before, etag]:
        with suppress(RefusedError):
            storage.delete(key)
        raise _conflict(storage, run)


def _conflict(storage: Storage, run: RunId) -> ConflictError:
    return ConflictError(f"{storage.url_of(run_key('results', run))}: another writer keeps replacing it; try again")
