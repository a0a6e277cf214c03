"""/alerts/<id>: what moved, between which builds, why, and what people did about it."""

from collections.abc import Sequence

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import SEPARATOR, joined, link_to_build
from benchlake.dash_app.not_found import NotFoundError
from benchlake.dash_app.pages.alerts import parts
from benchlake.dash_app.pages.alerts.cause import breakdown_table, cause_card, cause_flame
from benchlake.dash_app.pages.alerts.commits import commit_cards
from benchlake.dash_app.pages.alerts.forms import parts_card, series_with_split_form, triage_card
from benchlake.dash_app.pages.alerts.missing import missing_notice
from benchlake.dash_app.pages.alerts.series import series_charts, series_of
from benchlake.dash_app.pages.commits.parts import linked_to_commit
from benchlake.dash_app.request import Request
from benchlake.etl.analysis.alerts.summary import counted_changes
from benchlake.etl.analysis.causes.of_changes import cause_of
from benchlake.etl.queries import alert_texts
from benchlake.etl.queries.alert_states import state_sentences
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.code import commit_subject
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.triaged_alerts import TriagedAlert
from benchlake.models.versions import short_version


def render(snapshot: Snapshot, request: Request) -> Child:
    triaged = request.triaged
    requested_id = request.parts["id"]
    if (alert := triaged.find(requested_id)) is None:
        raise NotFoundError(missing_notice(request, requested_id))
    changes = triaged.changes_of(alert)
    counted = counted_changes(changes, is_confirmed=alert.confirmed)
    cause = cause_of(snapshot, counted)
    cause = cause._replace(suspect=alert.suspect, text=alert.cause)
    series = series_of(snapshot, changes)
    if alert.recovery:
        series = series.join(triaged.recoveries.by_change(alert.id), "point_index", "left", maintain_order="left")
    ranges = triaged.ranges_of(alert)
    window = _window_card(snapshot, alert, [each.summary for each in ranges])
    culprit, commits = commit_cards(snapshot, request, alert)
    findings = el(html.Div, window, culprit, cause_card(request, cause), parts_card(request, alert), cls="stack")
    unconfirmed_series = series["series_index"].n_unique() - alert.series
    return [
        _header(alert, requested_id, unconfirmed_series),
        el(html.Div, findings, triage_card(request, alert), cls="with-side"),
        cause_flame(request, cause, counted),
        commits,
        series_charts(snapshot, request, ranges),
        breakdown_table(request, cause),
        series_with_split_form(request, alert, series),
        _paste_card(
            "Bisect trigger",
            f"Post it on {alert_texts.trigger_place(alert)}",
            alert_texts.bisect_trigger(snapshot, triaged, alert),
        ),
        _paste_card("Bug report", "Markdown", alert_texts.bug_report(snapshot, triaged, alert)),
    ]


def _header(alert: TriagedAlert, requested_id: str, unconfirmed_series: int) -> Child:
    others = f", and {unconfirmed_series:,} more to be confirmed" if unconfirmed_series > 0 else ""
    was_merged = requested_id.strip().lower() != alert.id
    summary = (
        f"{alert.direction.capitalize()} in {kit.count_text(alert.tests, 'test')} "
        f"({alert.series:,} series{others}), {alert_texts.start_label(alert).lower()} {kit.time_text(alert.start_time)}"
    )
    found = f"found {kit.time_text(alert.found)}" if alert.found else None
    summary = joined(summary, found, parts.better_note(alert))
    merger = f" · {requested_id} was merged into this alert" if was_merged else None
    crumbs: Child = [el(html.A, "Alerts", href=link("/alerts")), " / ", el(html.Span, alert.id, cls="mono")]
    return el(
        html.Div,
        el(html.P, crumbs, merger, cls="footnote", in_report=kit.InReport.NEVER),
        el(html.H1, parts.size_badge(alert), " ", alert.title, in_report=kit.InReport.NEVER),
        kit.row(parts.status_badge(alert), parts.mark_badges(alert), el(html.Span, summary, cls="muted")),
        cls="alert-header",
    )


def _window_card(snapshot: Snapshot, alert: TriagedAlert, ranges: Sequence[Alert]) -> Child:
    """The alert's ranges of versions, its hints, what the runs have shown since, and what undoes it or it undoes."""
    relations = [
        el(html.P, words, parts.alert_link(other), ".", cls="hint calm")
        for other, words in ((alert.undone_by, "This was undone by "), (alert.undoes, "This undoes "))
        if other
    ]
    state = " ".join(state_sentences(alert))
    return kit.card(
        [_window(snapshot, each, is_one_of_several=len(ranges) > 1) for each in ranges],
        [el(html.P, hint, cls="hint") for hint in alert.hints],
        el(html.P, state, cls="hint" if alert.fix == "failed" else "hint calm") if state else None,
        relations,
    )


def _window(snapshot: Snapshot, alert: Alert, *, is_one_of_several: bool) -> Child:
    """The runs on either side of a change, with links."""
    place_column = "testbed" if snapshot.tests["testbed"].n_unique() > 1 else "job"

    def end(label: str, result_index: int) -> Child:
        result = snapshot.results.row(result_index, named=True)
        version = result["dut_version"] or result["commit"] or result["build"]
        run = el(html.A, f"build {result['build']}", href=link_to_build(result), title=result["job"])
        name = linked_to_commit(snapshot, result["commit"], short_version(version))
        when_and_where = joined(parts.day_text(result["start_time"]), result[place_column])
        place = el(html.P, when_and_where, SEPARATOR, run, cls="footnote")
        subject = commit_subject(snapshot, result["commit"])
        return el(
            html.Div,
            el(html.P, label, cls="footnote"),
            el(html.P, name, cls="window-version"),
            el(html.P, subject, cls="window-subject") if subject else None,
            place,
        )

    before_label, after_label = alert_texts.RUN_LABELS[alert.direction]
    size = f"{kit.step_text(alert.change_percent)} in {alert.series:,} series" if is_one_of_several else None
    commits = parts.commits_text(alert)
    ends = [
        end(before_label, alert.good_result_index),
        el(html.Div, joined(size, None if alert.narrowed else commits), cls="window-gap"),
        end(after_label, alert.bad_result_index),
    ]
    links = [
        kit.external_link([label, kit.icon("external")], url)
        for label, url in alert_texts.links(snapshot, alert).items()
    ]
    narrowed = f"Narrowed to {commits}: " if commits else "Narrowed to "
    return [
        el(html.Div, ends, cls="window"),
        el(html.P, narrowed, parts.versions(alert), cls="hint calm") if alert.narrowed else None,
        el(html.Div, links, cls="row window-links") if links else None,
    ]


def _paste_card(title: str, note: str, text: str | None) -> Child:
    """A card with text to paste elsewhere and a button that copies it; None without text."""
    if not text:
        return None
    source = title.lower().replace(" ", "-")
    copy = kit.copy_button(source, f"Copy the {title.lower()}")
    return kit.card(
        el(html.Pre, text, id=source, disable_n_clicks=True, cls="paste", tabIndex=0),
        title=title,
        note=note,
        aside=copy,
    )
