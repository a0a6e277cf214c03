"""The record of withdrawals. A run's results file says whether it is withdrawn, but that file can be lost."""

from datetime import datetime

import msgspec

from benchlake.etl.lake.journal import Journal
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId


class Withdrawal(msgspec.Struct, frozen=True):
    """That a run was withdrawn or restored. A later record of the same run replaces it."""

    job: str
    build: str
    reason: str | None
    """None if the run was restored."""
    time: datetime


WITHDRAWALS = Journal("withdrawals", Withdrawal)


def recorded_withdrawals(lake: LakeStore) -> dict[RunId, str | None]:
    """The latest reason for each run that was ever withdrawn."""
    return {RunId(record.job, record.build): record.reason for record in WITHDRAWALS.read(lake)}
