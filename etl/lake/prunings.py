"""The record of what `prune` has dropped. It is written first, so that absent data is never taken for a loss."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

import msgspec
import polars as pl

from benchlake.etl.lake.journal import Journal
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.profiles import ProfileId
from benchlake.etl.lake.result_ids import slot
from benchlake.etl.storage.base import Storage


class PrunedRun(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is left of a run whose raw telemetry was dropped."""

    kept: tuple[str, ...] = ()
    """The slots of the results that still have theirs."""
    has_costs: bool = False
    """Whether it has node costs, which can no longer be derived."""


class Pruning(msgspec.Struct, frozen=True):
    """What one `prune` dropped of one job. A later record of the same run replaces this one's."""

    time: datetime
    before: datetime
    """Only results that started earlier lost anything."""
    job: str
    telemetry: dict[str, PrunedRun]
    """By build."""
    profiles: tuple[str, ...]


PRUNINGS = Journal("prunings", Pruning)


class Pruned:
    """All that a lake's prunings have dropped."""

    def __init__(self, records: Sequence[Pruning]) -> None:
        self.runs = {RunId(each.job, build): run for each in records for build, run in each.telemetry.items()}
        self.profiles = {ProfileId(each.job, digest) for each in records for digest in each.profiles}
        by_age = sorted(records, key=lambda each: each.before)
        self.before = {RunId(each.job, build): each.before for each in by_age for build in each.telemetry}
        """For each of those runs, the latest time before which its results were pruned."""

    def took_telemetry(self, run: RunId, result_slot: str, start_time: datetime) -> bool:
        """True if this result's raw telemetry was dropped."""
        return run in self.runs and start_time < self.before[run] and result_slot not in self.runs[run].kept

    def telemetry_notice(self, results: pl.DataFrame) -> str | None:
        """A sentence on those of these rows of `snapshot.results` whose raw telemetry was dropped, if there are any."""
        if not self.runs:
            return None
        runs = set()
        columns = ("job", "build", "start_time", "stored_test_id", "testbed", "side", "repeat")
        for job, build, start, test_id, testbed, side, repeat in results.filter("has_telemetry").select(columns).rows():
            run = RunId(job, build)
            if run not in runs and self.took_telemetry(run, slot(test_id, (testbed, side, repeat)), start):
                runs.add(run)
        if not runs:
            return None
        which = "this run" if results["run_index"].n_unique() == 1 else f"{len(runs)} of these runs"
        before = max(self.before[run] for run in runs)
        return f"`benchlake prune` has dropped the raw telemetry of {which}, from before {before:%Y-%m-%d}"

    def took_profile(self, results: pl.DataFrame) -> bool:
        """True if the profile of any of these rows of `snapshot.results` was dropped."""
        return not self.profiles.isdisjoint(results.select("job", "profile").drop_nulls().rows())


def read_pruned(lake: LakeStore) -> Pruned:
    """What has been pruned by now. The journal is read only when it has changed."""
    entry = lake.storage.stat(PRUNINGS.key)
    return _pruned(lake.storage, entry.etag) if entry else Pruned([])


@lru_cache(maxsize=1)
def _pruned(storage: Storage, _etag: str) -> Pruned:
    return Pruned(PRUNINGS.read(LakeStore(storage.url)))
