"""Saving what only another copy of a packed run has, before that copy is deleted.

Such a copy comes from a git merge of two clones, from a backup, or from a writer that was killed just as its run was
packed.
"""

from contextlib import suppress
from functools import partial

import polars as pl

from benchlake.etl.lake.commit import RunWriter
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.lake.packs.files import read_packed_run
from benchlake.etl.lake.packs.survey import JobSurvey, OtherCopy
from benchlake.etl.lake.result_ids import SLOT
from benchlake.etl.lake.run_files import StoredRun, decode_run
from benchlake.etl.lake.schemas import ROW_ORDER
from benchlake.etl.lake.withdrawals import recorded_withdrawals
from benchlake.etl.storage.base import retry_conflicts
from benchlake.models.errors import DamagedLakeError, MissingObjectError


def merge_other_copies(lake: LakeStore, survey: JobSurvey) -> bool:
    """Merge into each packed run the copies that it does not descend from. Returns whether any run was amended."""
    has_amended = False
    for copy in survey.other_copies():
        packed = survey.packs.homes[copy.run.build].contents.runs[copy.run.build]
        # An empty run may stand for a lost one, and then an earlier version is a backup that was put back.
        if copy.revision not in packed.revisions or not packed.rows:
            has_amended |= retry_conflicts(partial(_merge, lake, copy, copy.revision in packed.revisions))
    return has_amended


def _merge(lake: LakeStore, copy: OtherCopy, is_earlier: bool, _attempt: int) -> bool:
    if (other := _read(lake, copy)) is None:
        return False
    own = lake.read_run(copy.run)
    if is_earlier and (own.manifest.sources or own.manifest.emptied):
        return False
    # The greatest id of a slot stands, as in an ingest. Of two rows with that id, one may have gained a profile.
    rows = pl.concat([other.results, own.results])
    rows = rows.sort("result_id", pl.col("profile").is_not_null(), maintain_order=True)
    results = rows.filter(SLOT.is_last_distinct()).sort(ROW_ORDER)
    sources = dict(other.manifest.sources)
    for key, source in own.manifest.sources.items():
        if key not in sources or source.modified >= sources[key].modified:
            sources[key] = source
    withdrawn = recorded_withdrawals(lake).get(copy.run, own.manifest.withdrawn)
    manifest = Manifest(sources, withdrawn, None if len(results) else own.manifest.emptied)
    identity = ("result_id", "profile")
    if manifest == own.manifest and results.select(identity).equals(own.results.select(identity)):
        return False
    RunWriter(lake, copy.run, set(results["result_id"])).commit(results, manifest, own.revision)
    return True


def _read(lake: LakeStore, copy: OtherCopy) -> StoredRun | None:
    """The copy's run, or None if it has gone or cannot be read."""
    with suppress(DamagedLakeError, MissingObjectError):
        if isinstance(copy.place, str):
            return decode_run(lake.storage.read(copy.place), copy.place)
        return read_packed_run(lake.storage, copy.place, copy.run.build, None)
    return None
