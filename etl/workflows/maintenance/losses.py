"""Losses that a person has accepted, so that they no longer fail `verify`."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple, cast

import msgspec

from benchlake.etl.lake.journal import Journal
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_of
from benchlake.etl.workflows.maintenance.findings import LakeFinding, Loss

_CURE = (
    "the next ingest reloads what its sources still have; "
    'if it is gone for good, run `benchlake verify --accept-loss "REASON"`'
)


class Acceptance(NamedTuple):
    """Who accepts the losses that a `verify` finds, and why."""

    author: str
    reason: str


class _LossRecord(msgspec.Struct, frozen=True, tag_field="kind", tag=str.lower):
    """A line of the journal of losses. A subclass's name, in lower case, is stored as its `kind`."""

    time: datetime
    file: str
    """Its key in the lake."""


class Accepted(_LossRecord, frozen=True):
    """A person accepted that this file lacks the rows of these results."""

    author: str
    reason: str
    cause: str
    result_ids: tuple[str, ...]


class Ended(_LossRecord, frozen=True):
    """The file came back, or was lost anew, so the acceptance before this record no longer counts."""


LOSSES: Journal[Accepted | Ended] = Journal("losses", cast("type[Accepted | Ended]", Accepted | Ended))


class LossLedger:
    """The acceptances that stand, and the records that one `verify` adds."""

    def __init__(self, lake: LakeStore, now: datetime, acceptance: Acceptance | None) -> None:
        self._lake = lake
        self._now = now
        self._acceptance = acceptance
        # The journal is in order of time, so each file's last record wins.
        latest = {record.file: record for record in LOSSES.read(lake)}
        self._in_force = {file: record for file, record in latest.items() if isinstance(record, Accepted)}
        self._new: list[Accepted | Ended] = []

    def judge(self, losses: Sequence[Loss]) -> Iterator[LakeFinding]:
        """A finding for each loss: `accepted` if a record covers all of it, and otherwise `lost`."""
        for loss in losses:
            record = self._in_force.pop(loss.key, None)
            if record and (loss.is_new or not loss.result_ids <= set(record.result_ids)):
                self._new.append(Ended(self._now, loss.key))
                record = None
            if record is None and self._acceptance:
                record = Accepted(self._now, loss.key, *self._acceptance, loss.cause, tuple(sorted(loss.result_ids)))
                self._new.append(record)
            url = self._lake.storage.url_of(loss.key)
            if record is None:
                yield LakeFinding("lost", url, f"{loss.cause}; {_CURE}")
            else:
                decision = f"{record.author}, {record.time:%Y-%m-%d}: {record.reason}"
                yield LakeFinding("accepted", url, f"{loss.cause} ({decision})")

    def save(self, unchecked: Collection[RunId]) -> None:
        """Append the new records, and end the acceptances of files that have come back.

        Call it after every loss was judged: a file that had none has come back, unless its run is `unchecked`.
        """
        returned = [Ended(self._now, file) for file in self._in_force if run_of(file) not in unchecked]
        LOSSES.append(self._lake, [*self._new, *returned])
