"""The findings of a comparison, each with its cause, its alerts, and the form for its decision."""

from collections.abc import Sequence

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Tone, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.alerts import parts as alert_parts
from benchlake.dash_app.pages.commits.parts import culprit_link
from benchlake.dash_app.pages.comparisons.last_comparison import ROW_KEYS, question_field
from benchlake.dash_app.request import Request
from benchlake.etl.queries.findings.decisions import DecidedFinding
from benchlake.etl.queries.findings.finding import FAILED, MISSING, UNJUDGED, VANISHED, Finding
from benchlake.etl.queries.findings.review import LinkedAlert, Review
from benchlake.etl.triage.signoffs import ACCEPTED, BLOCKS, UNDECIDED, Decision
from benchlake.etl.workflows.signoff import stamp_of
from benchlake.models.comparison import BETTER, WORSE

DECISION_TONES: dict[str, Tone] = {ACCEPTED: "good", BLOCKS: "bad", UNDECIDED: "warn"}
_SECTIONS = {
    "Regressions": (WORSE,),
    "Results that are lacking": (MISSING, FAILED, UNJUDGED, VANISHED),
    "Improvements": (BETTER,),
}
_LONGEST_SUSPECT = 60


def finding_cards(request: Request, review: Review, findings: Sequence[DecidedFinding] | None = None) -> Child:
    """A card for the regressions, one for what is lacking, and one for the improvements."""
    findings = review.findings if findings is None else findings
    cards = [
        kit.card([_finding(request, review, each) for each in own], title=title, flush=True)
        for title, verdicts in _SECTIONS.items()
        if (own := [each for each in findings if each.finding.verdict in verdicts])
    ]
    return el(html.Div, cards, cls="stack findings") if cards else None


def decision_line(decision: Decision, lapse: str = "") -> Child:
    """Who decided what and when, with the reason and the bug. A decision that does not hold says why."""
    verb = "accepted it" if decision.status == ACCEPTED else "said that it blocks"
    who = joined(f"{decision.author} {verb} {lapse.replace('>', '→')}".strip(), kit.time_text(decision.time))
    bug = [" ", kit.external_link(decision.bug, decision.bug)] if decision.bug else None
    return el(html.P, el(html.Span, who, cls="footnote"), el(html.Br), decision.reason, bug, cls="said")


def _finding(request: Request, review: Review, decided: DecidedFinding) -> Child:
    finding = decided.finding
    is_shown = decided.holds or decided.standing
    heading = kit.row(
        el(html.A, finding.title, href=_rows_link(request, finding), cls="alert-title"),
        kit.badge(decided.status.capitalize(), DECISION_TONES[decided.status]) if is_shown else None,
        el(html.Span, _extent(finding), cls="footnote"),
    )
    story = el(
        html.Div,
        heading,
        _cause(finding),
        [_alert(request, linked) for linked in review.alerts_of(finding)],
        decision_line(decided.decision, decided.lapse) if decided.decision else None,
        _form(request, review, decided),
        cls="story",
    )
    return el(html.Article, _size(finding), story, cls="news finding", id=finding.id)


def _size(finding: Finding) -> Child:
    if finding.rows is None:
        return el(
            html.Span, f"{finding.tests:,}", el(html.Small, "test" + "s" * (finding.tests > 1)), cls="alert-size warn"
        )
    tone = "bad" if finding.verdict == WORSE else "good"
    return el(html.Span, kit.step_text(finding.change_percent), cls=f"alert-size {tone}", title="The median change")


def _extent(finding: Finding) -> str:
    if finding.rows is None:
        return ""
    ends = kit.percent_text(finding.least_percent), kit.percent_text(finding.most_percent)
    size = finding.change_percent
    return joined(
        kit.count_text(finding.tests, "test"),
        kit.count_text(finding.row_count, "row"),
        " to ".join(ends) if ends[0] != ends[1] else None,
        "lower is better" if size is not None and (size > 0) == (finding.verdict == WORSE) else None,
    )


def _rows_link(request: Request, finding: Finding) -> str:
    if request.static:
        own = ("view", "unpaired") if finding.rows is None else ("finding", finding.id)
        return link(request.path, (*request.pairs, own))
    cleared = dict.fromkeys((*ROW_KEYS, "row", "family"))
    if finding.test_indexes is not None:
        return request.link(
            **cleared, view="unpaired", **{"unpaired.q": FAILED if finding.verdict == FAILED else VANISHED}
        )
    if finding.rows is None:
        return request.link(**cleared | {"view": "rows"})
    return request.link(**cleared | {"finding": finding.id, "view": "rows"})


def _cause(finding: Finding) -> Child:
    suspect = finding.suspect
    if not suspect or len(suspect) > _LONGEST_SUSPECT:
        return el(html.P, finding.explanation, cls="footnote cause") if finding.explanation else None
    rest = finding.explanation.removeprefix(suspect)
    return el(
        html.P,
        el(html.Code, suspect, cls="suspect"),
        rest if rest != finding.explanation else f" {rest}",
        cls="footnote cause",
    )


def _alert(request: Request, linked: LinkedAlert) -> Child:
    """An alert between the two versions: its step, its commits, and what people said of it."""
    alert = linked.alert
    culprit = [culprit_link(alert), " ", alert.culprit_subject] if alert.culprit else None
    return el(
        html.Div,
        kit.row(
            el(
                html.A,
                f"Alert {kit.step_text(alert.change_percent)} {alert.title}",
                href=alert_parts.alert_href(alert.id),
            ),
            alert_parts.status_badge(alert),
            el(html.Span, joined(alert_parts.start_text(alert), f"in {linked.tests:,} of these tests"), cls="footnote"),
        ),
        kit.row(
            alert_parts.version_range(request, alert),
            el(html.Span, alert_parts.commits_text(alert), cls="footnote") if alert.commits else None,
            el(html.Span, culprit, cls="footnote") if culprit else None,
        ),
        el(html.P, alert.note, " ", kit.external_link(alert.bug, alert.bug), cls="said")
        if alert.note or alert.bug
        else None,
        cls="linked-alert",
    )


def _form(request: Request, review: Review, decided: DecidedFinding) -> Child:
    """The decision's form. It is folded away unless the release is waiting for a decision."""
    finding = decided.finding
    if not request.can_write or (finding.verdict == BETTER and not decided.decision):
        return None
    earlier = decided.decision
    parts = [
        kit.text_input("reason", "Reason", earlier.reason if earlier else None, wide=True),
        kit.text_input("bug", "Bug link", earlier.bug if earlier else None, placeholder="https://"),
        kit.action_button("Blocks", given={"status": BLOCKS}),
        kit.action_button("Undo", given={"status": UNDECIDED}) if decided.standing else None,
    ]
    seen = {"seen": stamp_of(decided), "extent": finding.extent}
    given = {"id": finding.id, "status": ACCEPTED, **seen, **question_field(review.comparison)}
    form = kit.form(request, "decide", parts, submit="Accept", given=given, name=f"decide {finding.id}")
    if decided.holds and not decided.standing:
        return form
    label = "Change the decision" if decided.standing else "Decide"
    return el(html.Details, el(html.Summary, label), form, in_report=kit.InReport.NEVER)
