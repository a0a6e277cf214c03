"""Reading one profile from its files and writing it to the lake: the unit of work that a worker gets."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchlake.etl.formats.profiles import MAX_PROFILE_BYTES, read_profile
from benchlake.etl.ingest.history import Problem
from benchlake.etl.ingest.profiles.files import ProfileFile
from benchlake.etl.ingest.reported_rejections import fingerprint
from benchlake.etl.ingest.runs.storing import LoadOutcome, is_outage
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.profiles import ProfileId, has_profile, profile_digest, write_profile
from benchlake.etl.lake.prunings import read_pruned
from benchlake.etl.workers.memory_claims import claim_memory
from benchlake.models.errors import BenchlakeError, StorageError, UnreadableFileError
from benchlake.models.profiles.profile import Profile, merged

# A file's bytes, and the tables that they are parsed into.
_COPIES_WHILE_READING = 4


class ProfileTask(NamedTuple):
    """A profile to store, for results that all have the same one so far."""

    run: RunId
    """The first that wants it. Any others are of the same job."""
    files: tuple[ProfileFile, ...]
    attached: str | None
    """The digest of the profile that they have."""
    is_named: bool
    """Whether the user named the profile or its result file, and so should hear if the results have another."""
    may_replace: bool


class StoredProfile(NamedTuple):
    """What became of a task."""

    digest: str | None
    """That of the profile which the results are to have, if the task gave them one."""
    outcome: LoadOutcome


class _RefusedProfileError(Exception):
    """One file of a profile cannot be read."""

    def __init__(self, file: ProfileFile, cause: str) -> None:
        self.problem = Problem(file.url, f"results go without this profile: {cause}")


def store_profile(lake: LakeStore, task: ProfileTask, *, dry_run: bool) -> StoredProfile:
    """Store the task's profile, unless its results keep the one that they have. Failures are in the outcome."""
    try:
        return _store(lake, task, dry_run=dry_run)
    except _RefusedProfileError as error:
        # The run is part of it, because build after build may name a profile at the same path.
        rejected = {fingerprint(task.run, error.problem.url, error.problem.cause): error.problem}
        return StoredProfile(None, LoadOutcome(rejected=rejected, repeats_rejections=task.is_named))
    except StorageError as error:
        return StoredProfile(None, LoadOutcome(errors=[str(error)], is_outage=is_outage(error)))


def _store(lake: LakeStore, task: ProfileTask, *, dry_run: bool) -> StoredProfile:
    is_kept = task.attached is not None and not task.may_replace
    # So a folder that is ingested every night costs no reading of its old profiles, and these may even be deleted.
    if is_kept and not task.is_named and not _is_lost(lake, ProfileId(task.run.job, str(task.attached))):
        return StoredProfile(None, LoadOutcome())
    contents = _read_files(task.files)
    profile_id = ProfileId(task.run.job, profile_digest(list(contents)))
    if is_kept and profile_id.digest != task.attached:
        url = task.files[0].url
        remark = f"{url} is not attached, as its results have another profile; to change that, pass --replace"
        return StoredProfile(None, LoadOutcome(remarks=[remark]))
    is_restored = profile_id.digest == task.attached and _is_lost(lake, profile_id)
    if not is_kept or is_restored:
        profile = _parse(contents)
        if not dry_run:
            write_profile(lake, profile_id, profile)
    return StoredProfile(profile_id.digest, LoadOutcome(profiles=int(is_restored)))


def _is_lost(lake: LakeStore, profile_id: ProfileId) -> bool:
    return not has_profile(lake, profile_id) and profile_id not in read_pruned(lake).profiles


def _read_files(files: tuple[ProfileFile, ...]) -> dict[bytes, ProfileFile]:
    """The files by their content, so that one which is given twice counts once."""
    contents = {}
    size = 0
    for file in files:
        with _refusing(file):
            entry = file.find()
            size += entry.size
            if size > MAX_PROFILE_BYTES:
                limit = f"the limit of {MAX_PROFILE_BYTES >> 20} MiB for one result's profile"
                raise UnreadableFileError(f"it passes {limit}; record for less time, or at a lower rate")
            claim_memory(_COPIES_WHILE_READING * size)
            contents[file.storage.read(file.key, MAX_PROFILE_BYTES + 1).data] = file
    return contents


def _parse(contents: dict[bytes, ProfileFile]) -> Profile:
    profiles = []
    for data, file in contents.items():
        with _refusing(file):
            profiles.append(read_profile(data))
    with _refusing(file):
        return merged(profiles)


@contextmanager
def _refusing(file: ProfileFile) -> Iterator[None]:
    """Turn an error in a file's content into the refusal of that file."""
    try:
        yield
    except StorageError:
        raise
    except BenchlakeError as error:
        raise _RefusedProfileError(file, str(error)) from None
