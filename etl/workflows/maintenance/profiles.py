"""Checking the table `profiles`. Its files belong to a job and not to one run, so they are checked after the runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.profiles import ProfileId, decode_profile, stored_profiles, without_secrets, write_profile
from benchlake.etl.lake.prunings import read_pruned
from benchlake.etl.lake.schemas import PROFILES, PROFILES_TABLE
from benchlake.etl.workflows.maintenance.cleaning import HAS_SECRET
from benchlake.etl.workflows.maintenance.findings import ASIDE_FOLDER, LakeFinding, Loss
from benchlake.etl.workflows.maintenance.moving import remove_empty_folder
from benchlake.etl.workflows.maintenance.repair import RunReport, VerifyOptions, set_aside
from benchlake.models.errors import DamagedLakeError, StorageError
from benchlake.models.redaction.redactor import redact


class ProfileReport(NamedTuple):
    """What checking one profile found."""

    finding: LakeFinding | None = None
    loss: Loss | None = None
    """Its cause lacks a subject, as in `is missing`."""


def profiles_in_use(reports: Mapping[RunId, RunReport]) -> dict[ProfileId, list[RunId]]:
    """The runs that have each profile."""
    runs = defaultdict(list)
    for run, report in reports.items():
        for digest in sorted(report.profiles):
            runs[ProfileId(run.job, digest)].append(run)
    return runs


def verify_profile(lake: LakeStore, options: VerifyOptions, profile_id: ProfileId) -> ProfileReport:
    """Check a profile that results refer to. A damaged file is moved aside, and one with a secret is written again."""
    try:
        return _verify(lake, profile_id, dry_run=options.dry_run)
    except StorageError as error:
        return ProfileReport(LakeFinding("failed", lake.storage.url_of(profile_id.key), str(error)))


def _verify(lake: LakeStore, profile_id: ProfileId, *, dry_run: bool) -> ProfileReport:
    key = profile_id.key
    url = lake.storage.url_of(key)
    data, etag = lake.storage.read_optional(key) or (b"", None)
    try:
        profile = decode_profile(data, url) if etag else None
    except DamagedLakeError:
        if not dry_run:
            set_aside(lake, key, data)
            # Deleting it would need a permission that an ingest's account lacks.
            lake.storage.write(key, parquet.encode([], PROFILES), etag)
        return ProfileReport(loss=Loss(key, f"is damaged, and belongs in {ASIDE_FOLDER}/", is_new=True))
    if profile is None:
        return ProfileReport(loss=None if profile_id in read_pruned(lake).profiles else Loss(key, "is missing"))
    if without_secrets(profile) is profile:
        return ProfileReport()
    if not dry_run:
        write_profile(lake, profile_id, profile)
    return ProfileReport(LakeFinding("repaired", url, HAS_SECRET))


def remove_unused_profiles(
    lake: LakeStore, options: VerifyOptions, reports: Mapping[RunId, RunReport], in_use: Collection[ProfileId]
) -> Iterator[LakeFinding]:
    """Delete the profiles that no result has, such as replaced ones, and yield a finding for each."""
    # A results file that was not read, or that is lost and may be restored, could refer to any profile of its job.
    unsure = {run.job for run, report in reports.items() if not report.is_checked or _has_lost_results(run, report)}
    for profile_id, entry in stored_profiles(lake).items():
        # An ingest writes a profile before the results that refer to it, but never under a name with a secret.
        may_be_awaited = options.is_recent(entry) and redact(profile_id.job) == profile_id.job
        if profile_id in in_use or profile_id.job in unsure or may_be_awaited:
            continue
        url = lake.storage.url_of(entry.key)
        try:
            if not options.dry_run:
                _delete(lake, options, profile_id)
            yield LakeFinding("repaired", url, "no result has this profile")
        except StorageError as error:
            yield LakeFinding("skipped", url, f"no result has this profile, but it stays: {error}")


def _delete(lake: LakeStore, options: VerifyOptions, profile_id: ProfileId) -> None:
    if redact(profile_id.job) != profile_id.job:
        lake.storage.delete(profile_id.key)
        remove_empty_folder(lake, PROFILES_TABLE, profile_id.job)
    # An ingest may have written it again since the listing.
    elif (entry := lake.storage.stat(profile_id.key)) and not options.is_recent(entry):
        lake.storage.delete(profile_id.key)


def _has_lost_results(run: RunId, report: RunReport) -> bool:
    return any(loss.key == run_key("results", run) for loss in report.losses)
