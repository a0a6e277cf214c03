"""Checking what is derived from a pack: its index, and its file in `measurements`. Its runs are checked one by one."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec
import polars as pl
import pyarrow as pa

from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import PackId, RunId
from benchlake.etl.lake.packs.files import encode_measurements, forget_packs, index_in, measurements_of_pack
from benchlake.etl.lake.packs.index import PackIndex
from benchlake.etl.lake.packs.survey import survey_lake
from benchlake.etl.lake.schemas import MEASUREMENTS
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.findings import ASIDE_FOLDER, LakeFinding
from benchlake.etl.workflows.maintenance.repair import set_aside
from benchlake.models.errors import ConflictError, DamagedLakeError, MissingObjectError, StorageError


class PackReport(NamedTuple):
    """What checking packs found."""

    findings: list[LakeFinding]
    unindexed: list[RunId]
    """The runs that cannot be read until their pack's index has been written again."""


def verify_packs(lake: LakeStore, executor: Executor, *, dry_run: bool) -> PackReport:
    """Check every pack that is in `results`, and write again what differs from it."""
    forget_packs()
    packs: list[tuple[PackId, PackIndex | None]] = []
    for survey in survey_lake(lake.storage):
        packs += [(pack.id, pack.contents) for pack in survey.live if pack.id.key("results") in survey.files]
        packs += [(pack_id, None) for pack_id in survey.without_index()]
    reports = list(executor.map(partial(_verify_pack, lake, dry_run), packs))
    return PackReport(
        [finding for report in reports for finding in report.findings],
        [run for report in reports for run in report.unindexed],
    )


def outdated_packs(lake: LakeStore) -> Iterator[LakeFinding]:
    """A finding for each pack that a compaction has left with older versions of its runs."""
    for survey in survey_lake(lake.storage):
        for pack in filter(survey.is_outdated, survey.live):
            cause = "it still has the earlier rows of runs that have changed, which only plain readers see"
            yield LakeFinding("skipped", lake.storage.url_of(pack.id.key("results")), cause)


def _verify_pack(lake: LakeStore, dry_run: bool, pack: tuple[PackId, PackIndex | None]) -> PackReport:
    report = PackReport([], [])
    pack_id, index = pack
    try:
        _check(lake, pack_id, index, report, dry_run=dry_run)
    except (ConflictError, MissingObjectError):
        return PackReport([], [])  # a compaction is replacing it
    except StorageError as error:
        report.findings.append(LakeFinding("failed", lake.storage.url_of(pack_id.key("results")), str(error)))
    return report


def _check(lake: LakeStore, pack_id: PackId, index: PackIndex | None, report: PackReport, *, dry_run: bool) -> None:
    storage = lake.storage
    key = pack_id.key("results")
    data = storage.read(key).data
    try:
        own_index = index_in(data, key)
        expected = pl.concat([pl.DataFrame(schema=MEASUREMENTS), *measurements_of_pack(data, key)])
    except DamagedLakeError:
        if index is None:  # otherwise the check of its runs moves it aside
            report.findings.append(
                LakeFinding("repaired", storage.url_of(key), f"it is damaged, and belongs in {ASIDE_FOLDER}/")
            )
            if not dry_run:
                set_aside(lake, key, data)
                storage.delete(key)
        return
    repairs = {}
    if index != own_index:
        repairs[pack_id.index_key] = msgspec.json.encode(own_index)
        report.unindexed.extend(RunId(pack_id.job, build) for build in own_index.runs)
    if not _holds(lake, pack_id.key("measurements"), expected):
        repairs[pack_id.key("measurements")] = encode_measurements(data, key)
    if repairs and storage.stat(key) is None:
        return  # a compaction has replaced it
    for file, content in repairs.items():
        if not dry_run:
            entry = storage.stat(file)
            storage.write(file, content, entry.etag if entry else None)
        report.findings.append(LakeFinding("repaired", storage.url_of(file), "it does not agree with its pack"))


def _holds(lake: LakeStore, key: str, expected: pl.DataFrame) -> bool:
    """True if the file can be read, and has just these rows."""
    with suppress(DamagedLakeError, MissingObjectError), parquet.decoding(key):
        groups = parquet.read_groups(pa.BufferReader(lake.storage.read(key).data))
        return expected.equals(pl.concat([expected.clear(), *groups]))
    return False
