"""Which decision holds for a finding. Later results and other filters may have changed its rows since."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from benchlake.etl.queries.findings.finding import HOLDING_VERDICTS, Finding
from benchlake.etl.triage.signoffs import ACCEPTED, BLOCKS, UNDECIDED, Decision, DecisionStatus, SignoffRecord

LEAST_SHARE_ACCEPTED = 0.9
"""More runs bring out a cause in a few more of its rows, which need no new decision. Unrelated rows always do."""
# An accepted row needs a new decision once its change is this many times as large, and this many points larger.
GROWN_FACTOR = 1.5
GROWN_POINTS = 2


class DecidedFinding(NamedTuple):
    """A finding, and where its decision stands."""

    finding: Finding
    status: DecisionStatus
    decision: Decision | None
    """The record behind `accepted` or `blocks`. For an undecided finding, an earlier one that is offered again."""
    lapse: str = ""
    """Why that earlier decision does not hold, such as `for 26.06 > 26.10-rc1`."""

    @property
    def standing(self) -> Decision | None:
        return None if self.status == UNDECIDED else self.decision

    @property
    def holds(self) -> bool:
        """True if a release has to wait for it."""
        return self.status == BLOCKS or (self.status == UNDECIDED and self.finding.verdict in HOLDING_VERDICTS)


def with_decisions(findings: Sequence[Finding], records: Sequence[SignoffRecord]) -> list[DecidedFinding]:
    newest_first = defaultdict(list)
    for record in reversed(records):
        if isinstance(record, Decision):
            newest_first[record.verdict].append(record)
    return [_decided(finding, newest_first[finding.verdict]) for finding in findings]


def _decided(finding: Finding, newest_first: Sequence[Decision]) -> DecidedFinding:
    anchors = {anchor: (versions, size) for versions, anchor, size in finding.anchors.rows()} if newest_first else {}
    related = [record for record in newest_first if not anchors.keys().isdisjoint(record.anchors)]
    left = dict(anchors)
    in_force = []
    accepted = 0
    grown = 0
    for record in related:
        own = [anchor for anchor in left.keys() & record.anchors.keys() if left[anchor][0] in record.versions]
        sizes = [(record.anchors[anchor], left.pop(anchor)[1]) for anchor in own]
        if own and record.status != UNDECIDED:
            in_force.append(record)
        if record.status == ACCEPTED:
            accepted += len(own)
            grown += sum(_has_grown(*pair) for pair in sizes)

    if blocking := [record for record in in_force if record.status == BLOCKS]:
        return DecidedFinding(finding, BLOCKS, blocking[0])
    has_one_cause = finding.rows is not None and not finding.is_scattered
    if in_force and accepted - grown >= len(anchors) * (LEAST_SHARE_ACCEPTED if has_one_cause else 1):
        return DecidedFinding(finding, ACCEPTED, in_force[0])
    if in_force:
        lapse = "when it was smaller" if grown else f"for {accepted / len(anchors):.0%} of it"
        return DecidedFinding(finding, UNDECIDED, in_force[0], lapse)
    if related and related[0].status != UNDECIDED and len(left) == len(anchors):
        return DecidedFinding(finding, UNDECIDED, related[0], f"for {', '.join(related[0].versions[:1])}")
    return DecidedFinding(finding, UNDECIDED, None)


def _has_grown(decided: float | None, present: float | None) -> bool:
    if decided is None or present is None:
        return False
    return abs(present) > max(GROWN_FACTOR * abs(decided), abs(decided) + GROWN_POINTS)
