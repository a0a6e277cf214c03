"""What every command that has changed runs does before it refreshes the snapshot."""

from datetime import UTC, datetime

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.migration import finish_migration
from benchlake.etl.lake.packs.compaction import compact
from benchlake.etl.workers.executors import Executor


def tidy_lake(lake: LakeStore, executor: Executor, now: datetime | None = None) -> None:
    """Compact the lake, and finish its migration. In this order, the files that get packed are not migrated first."""
    compact(lake, executor, now or datetime.now(UTC))
    finish_migration(lake, executor)
