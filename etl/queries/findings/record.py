"""A sign-off as a file: for people, and as JSON."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from benchlake.etl.queries.comparisons.document import CellsByHeading, TextDocument, findings_table
from benchlake.etl.queries.comparisons.version_names import listed_versions
from benchlake.etl.queries.findings.signoff import Signoff, StandingApproval, holds_of
from benchlake.etl.triage.signoffs import SignedBuild, SignedState
from benchlake.models.alerts.names import shortened

_SIDE_LABELS = {"ref": "reference", "cmp": "compared"}


def record_json(signoff: Signoff) -> bytes:
    return msgspec.json.format(msgspec.json.encode(signoff)) + b"\n"


def record_text(signoff: Signoff, *, is_markdown: bool) -> bytes:
    """The status, the approvals, and the comparison as it is now. Where that has changed, what was signed follows."""
    document = TextDocument(is_markdown=is_markdown).heading(1, f"Sign-off: {signoff.cmp} against {signoff.ref}")
    filters = [f"Only for {', '.join(signoff.filters)}."] if signoff.filters else []
    document.paragraphs(f"Status: {signoff.status}.", *filters, *map(approval_text, signoff.approvals))
    outdated = [each for each in signoff.approvals if each.differences]
    for each in outdated:
        document.items(f"Changed since {each.author} approved it", each.differences)
    _add_state(document, signoff.state)
    notes = [f"{each.text} ({shortened(each.tests, 'tests')})" for each in signoff.notes]
    document.items("Notes", notes)
    for each in outdated:
        _add_state(document.heading(1, f"As {each.author} approved it"), each.state)
    return document.encode()


def approval_text(approval: StandingApproval) -> str:
    """Who approved which version and when, with how much still open, and their note."""
    open_count = len(holds_of(approval.state))
    what = listed_versions(approval.state.cmp_versions)
    sentence = f"{approval.author} approved {what} at {approval.time:%Y-%m-%d %H:%M} UTC"
    return sentence + (f", with {open_count} still open" if open_count else "") + f". {approval.note}".rstrip()


def _add_state(document: TextDocument, state: SignedState) -> None:
    versions = f"Versions: {listed_versions(state.cmp_versions)} against {listed_versions(state.ref_versions)}."
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in state.counts.items())
    document.paragraphs(versions, f"Rows: {counts}.", *(f"Warning: {line}" for line in state.warnings))
    document.items("Still open", holds_of(state))
    document.table("Findings", findings_table(state.findings))
    document.items("Causes", [f"{each.id}: {each.cause}" for each in state.findings if each.cause])
    document.table("Builds", _builds_table(state.builds))


def _builds_table(builds: Sequence[SignedBuild]) -> CellsByHeading:
    by_job = defaultdict(list)
    for build in builds:
        by_job[build.side, build.job].append(build)
    return {
        "Side": [_SIDE_LABELS[side] for side, _ in by_job],
        "Job": [job for _, job in by_job],
        "Results": [f"{sum(build.results for build in own):,}" for own in by_job.values()],
        "Builds": [", ".join(build.build for build in own) for own in by_job.values()],
    }
