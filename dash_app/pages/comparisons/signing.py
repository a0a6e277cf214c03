"""The card that says where a comparison's sign-off stands, with the form that approves it and its record."""

from functools import partial

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Tone, el
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.comparisons.last_comparison import question_field
from benchlake.dash_app.request import ReadyFile, Request
from benchlake.etl.queries.findings.finding import FAILED, MISSING, UNJUDGED
from benchlake.etl.queries.findings.record import approval_text, record_json, record_text
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.queries.findings.signoff import Signoff, StandingApproval, signoff_of
from benchlake.etl.triage.signoffs import BLOCKS, UNDECIDED
from benchlake.models.comparison import TOO_FEW, WORSE

MOST_DIFFERENCES = 8
"""The record has them all."""
_HEADLINES: dict[str, tuple[str, Tone]] = {
    "held": ("Not ready for sign-off", "warn"),
    "ready": ("Ready for sign-off", "accent"),
    "approved": ("Approved", "good"),
    "changed since approval": ("Changed since it was approved", "warn"),
}
_UNDECIDED_NOUNS = {
    WORSE: ("regression is undecided", "regressions are undecided"),
    MISSING: ("job is missing or incomplete", "jobs are missing or incomplete"),
    FAILED: ("new failure is undecided", "new failures are undecided"),
    UNJUDGED: ("finding needs more runs", "findings need more runs"),
}


def signoff_card(request: Request, review: Review) -> Child:
    signoff = signoff_of(review)
    headline, tone = _HEADLINES[signoff.status]
    record = partial(record_text, signoff, is_markdown=True)
    downloads = kit.row(
        kit.download_button(request, "signoff.md", lambda: ReadyFile(record(), "text/markdown"), "Record"),
        kit.download_button(
            request, "signoff.json", lambda: ReadyFile(record_json(signoff), "application/json"), "JSON"
        ),
    )
    body = [*map(_approval, signoff.approvals), _form(request, review, signoff)]
    card = kit.card(el(html.P, _standing(request, signoff), cls="muted"), body, title=headline, aside=downloads)
    return el(html.Div, card, cls=f"signoff {tone}")


def _standing(request: Request, signoff: Signoff) -> Child:
    """What holds the release, how many rows were not judged, and which filters narrow all of this."""
    findings = signoff.state.findings
    blocking = sum(each.decision == BLOCKS for each in findings)
    parts = [kit.count_text(blocking, "finding blocks", "findings block") if blocking else None]
    for verdict, nouns in _UNDECIDED_NOUNS.items():
        count = sum(each.verdict == verdict and each.decision == UNDECIDED for each in findings)
        parts.append(kit.count_text(count, *nouns) if count else None)
    held = joined(*parts) or "".join(signoff.held_by).capitalize() or "Nothing holds it"
    unjudged = signoff.state.counts[TOO_FEW]
    rerun = el(html.A, f"{kit.count_text(unjudged, 'row')} with too few runs", href=request.link(view="rerun"))
    scope = f" This covers only {', '.join(signoff.filters)}." if signoff.filters else None
    return [f"{held}.", [" Not judged: ", rerun, "."] if unjudged else None, scope]


def _approval(approval: StandingApproval) -> Child:
    lines = approval.differences[:MOST_DIFFERENCES]
    if rest := len(approval.differences) - len(lines):
        lines = [*lines, f"The record has {rest:,} more."]
    changes = el(html.Ul, [el(html.Li, line) for line in lines], aria_label="Changed since") if lines else None
    return el(html.Div, el(html.P, approval_text(approval), cls="said"), changes, cls="approval")


def _form(request: Request, review: Review, signoff: Signoff) -> Child:
    given = {"seen": signoff.fingerprint, **question_field(review.comparison)}
    own = next((each for each in signoff.approvals if each.author == request.user), None)
    if own and not own.differences:
        form = kit.form(request, "withdraw_approval", submit="Withdraw my approval", given=given, name="withdraw")
        return el(html.Div, form, cls="secondary", in_report=kit.InReport.NEVER)
    if not signoff.held_by:
        fields = [kit.text_input("note", "Note", wide=True)]
        return kit.form(request, "approve", fields, submit="Approve", given=given, name=f"approve {given['question']}")
    fields = [kit.text_input("note", "Why you approve although something is open", wide=True)]
    form = kit.form(
        request, "approve", fields, submit="Approve anyway", given=given, name=f"approve {given['question']}"
    )
    if not request.can_write:
        return form
    return el(html.Details, el(html.Summary, "Approve with these open"), form)
