"""The stored records of a release's sign-off: decisions on its findings, and approvals.

They share one journal, so that an approval cannot miss a decision that was made a moment before.
"""

from datetime import datetime
from typing import Literal, cast

import msgspec

from benchlake.etl.lake.journal import Journal

DecisionStatus = Literal["accepted", "blocks", "undecided"]
ACCEPTED: DecisionStatus = "accepted"
BLOCKS: DecisionStatus = "blocks"
UNDECIDED: DecisionStatus = "undecided"


class SignedBuild(msgspec.Struct, frozen=True):
    """A run that one side has results of."""

    side: str
    job: str
    build: str
    results: int
    checksum: str
    """Of its values, so that a correction shows."""


class SignedFinding(msgspec.Struct, frozen=True):
    """A finding with its decision. The fields are columns of `compare --findings`."""

    id: str
    verdict: str
    title: str
    change_percent: float | None
    rows: int
    tests: int
    suspect: str | None
    cause: str
    decision: DecisionStatus
    reason: str | None
    bug: str | None
    decided_by: str | None
    holds: bool
    """Whether the release has to wait for it."""


class SignedState(msgspec.Struct, frozen=True):
    """What a comparison showed at one time."""

    ref_versions: tuple[str, ...]
    cmp_versions: tuple[str, ...]
    counts: dict[str, int]
    """The rows of each verdict."""
    findings: tuple[SignedFinding, ...]
    warnings: tuple[str, ...]
    builds: tuple[SignedBuild, ...]


# A subclass is stored under its name in lower case, so it cannot be renamed without a `tag`.
class _SignoffEntry(msgspec.Struct, frozen=True, tag_field="kind", tag=str.lower):
    time: datetime
    author: str
    address: str
    """The query that shows its comparison."""


class Decision(_SignoffEntry, frozen=True):
    """Accepts a finding, says that it blocks, or takes either back. It replaces earlier decisions on its anchors."""

    status: DecisionStatus
    reason: str
    bug: str
    verdict: str
    title: str
    versions: tuple[str, ...]
    anchors: dict[str, float | None]
    """Findings are derived, and may be grouped in another way later. So it names their rows, each with its change."""


class Approval(_SignoffEntry, frozen=True):
    """Approves a comparison as it stood. It replaces its author's earlier approval of the same subject."""

    subject: str
    """What was compared, apart from the versions: two releases and the filters, for example."""
    note: str
    state: SignedState | None
    """None withdraws the author's approval."""


SignoffRecord = Decision | Approval
SIGNOFFS: Journal[SignoffRecord] = Journal("signoffs", cast("type[SignoffRecord]", SignoffRecord))
