"""Recording what people say of a comparison: notes on its rows, decisions on its findings, and approvals."""

from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import urlencode

import polars as pl

from benchlake.etl.queries.comparisons.version_names import VERSION_PAIR
from benchlake.etl.queries.findings.decisions import DecidedFinding, with_decisions
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.queries.findings.signoff import approvals_of, signoff_of, subject_of
from benchlake.etl.queries.table.compare import ROW_OPTIONS, CompareOptions, choose_rows
from benchlake.etl.triage.conflicts import EditConflictError
from benchlake.etl.triage.records import checked_address, checked_link, checked_text
from benchlake.etl.triage.row_notes import set_note
from benchlake.etl.triage.signoffs import (
    ACCEPTED,
    BLOCKS,
    SIGNOFFS,
    UNDECIDED,
    Approval,
    Decision,
    DecisionStatus,
    SignoffRecord,
)
from benchlake.models.errors import UsageError

_STATUSES = {"accept": ACCEPTED, ACCEPTED: ACCEPTED, "block": BLOCKS, BLOCKS: BLOCKS, UNDECIDED: UNDECIDED}


def annotate(review: Review, author: str, text: str, options: CompareOptions, keys: Sequence[str]) -> int:
    """Give the chosen rows, or those of them with these keys, a note, and count them. An empty text removes theirs."""
    rows = choose_rows(review, options)
    is_narrowed = any(getattr(options, name) != getattr(CompareOptions(), name) for name in ROW_OPTIONS)
    if not (keys or is_narrowed or review.comparison.question.where.filters):  # A slip would replace every note.
        raise UsageError("say which rows get the note: by their key, words to match, a verdict or a filter")
    if unknown := set(keys).difference(rows["key"]):
        raise UsageError(f"no selected row has the key {min(unknown)[:40]!r}; the column `key` of `compare` has them")
    rows = rows.filter(pl.col("key").is_in(keys)) if keys else rows
    if rows.is_empty():
        raise UsageError("no row of the comparison is selected; `benchlake compare` with the same options lists them")
    set_note(review.context.lake, author, dict(rows.select("key", VERSION_PAIR).rows()), text, _address(review))
    return len(rows)


def decide(
    review: Review,
    author: str,
    finding_ids: Sequence[str],
    status: str,
    *,
    reason: str = "",
    bug: str = "",
    seen: str | None = None,
    extent: str | None = None,
) -> list[DecidedFinding]:
    """Accept some findings, say that they block, or make them undecided again. Returns them as they were.

    `seen` is the `stamp_of` the decision that the author had in view, and `extent` that of the finding. If someone else
    has decided since, or results have changed what is accepted, this raises EditConflictError and writes nothing.
    """
    wanted = _parse_status(status)
    reason = "" if wanted == UNDECIDED else checked_text("reason", reason)
    bug = "" if wanted == UNDECIDED else checked_link(bug)
    if wanted != UNDECIDED and not reason:
        raise UsageError("a decision needs a reason; say why the finding is accepted, or why it blocks")
    chosen = list(map(review.require, dict.fromkeys(finding_ids)))
    if wanted == ACCEPTED and extent is not None and any(each.finding.extent != extent for each in chosen):
        raise EditConflictError("nothing was saved, because new results have changed this finding; look at it again")
    common = (datetime.now(UTC), author, _address(review), wanted, reason, bug)

    def records(stored: list[SignoffRecord]) -> list[Decision]:
        added = []
        for each in with_decisions([decided.finding for decided in chosen], stored):
            present = each.standing
            if (each.status, present.reason if present else "", present.bug if present else "") == (
                wanted,
                reason,
                bug,
            ):
                continue
            if present and seen is not None and stamp_of(each) != seen and present.author != author:
                raise EditConflictError(
                    f"nothing was saved, because meanwhile {present.author} decided “{each.status}”; "
                    "press the button again to put yours in its place"
                )
            anchors = each.finding.anchors
            versions = tuple(anchors["versions"].unique().sort())
            sizes = dict(anchors.select("anchor", pl.col("size").round(1)).rows())
            added.append(Decision(*common, each.finding.verdict, each.finding.title, versions, sizes))
        return added

    SIGNOFFS.extend(review.context.lake, records)
    return chosen


def stamp_of(decided: DecidedFinding) -> str:
    """A text that tells one decision on a finding from another."""
    return decided.standing.time.isoformat() if decided.standing else ""


def approve(review: Review, author: str, note: str = "", seen: str | None = None) -> None:
    """Record that the author approves the comparison as it stands. While something holds it, that needs a note.

    `seen` is the fingerprint of the Signoff that the author had in view. If it has changed, nothing is written.
    """
    note = checked_text("note", note)
    signoff = signoff_of(review)
    changed = EditConflictError("nothing was signed, because results or decisions have changed; look at them first")
    if seen is not None and seen != signoff.fingerprint:
        raise changed
    if not all(side.mask.any() for side in review.comparison.sides):
        raise UsageError("a side has no results, so there is nothing to approve; check its release and filters")
    if signoff.held_by and not note:
        raise UsageError(f"{signoff.held_by[0]}; decide on all that is open, or say in a note why you approve anyway")
    subject = subject_of(review.comparison)
    approval = Approval(datetime.now(UTC), author, _address(review), subject, note, signoff.state)

    def records(stored: list[SignoffRecord]) -> list[Approval]:
        latest = with_decisions([each.finding for each in review.findings], stored)
        if list(map(stamp_of, latest)) != list(map(stamp_of, review.findings)):
            raise changed
        own = [(each.note, each.state) for each in approvals_of(subject, stored) if each.author == author]
        return [] if (note, signoff.state) in own else [approval]

    SIGNOFFS.extend(review.context.lake, records)


def withdraw(review: Review, author: str) -> None:
    """Take back the author's own approval of the comparison."""
    subject = subject_of(review.comparison)
    withdrawal = Approval(datetime.now(UTC), author, _address(review), subject, "", None)

    def records(stored: list[SignoffRecord]) -> list[Approval]:
        if withdrawal in stored:  # as after a write whose answer was lost
            return []
        if not any(each.author == author for each in approvals_of(subject, stored)):
            raise UsageError(f"{author} has no approval of this comparison to withdraw")
        return [withdrawal]

    SIGNOFFS.extend(review.context.lake, records)


def _parse_status(typed: str) -> DecisionStatus:
    if (status := _STATUSES.get(typed.strip().lower())) is None:
        raise UsageError(f"the decision {typed[:40]!r} is not known; use accepted, blocks or undecided")
    return status


def _address(review: Review) -> str:
    return checked_address(urlencode(review.comparison.question.pairs))
