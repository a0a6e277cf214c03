"""Triage, merging and splitting on the alert pages."""

from collections.abc import Sequence

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.alerts.parts import STATUS_LABELS, size_badge, start_text
from benchlake.dash_app.pages.alerts.series import series_table
from benchlake.dash_app.request import Request
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.triage.history import TriageEvent
from benchlake.etl.triage.triaged_alerts import TriagedAlert


def triage_card(request: Request, alert: TriagedAlert) -> Child:
    """The alert's triage form and history. A visitor who cannot write also gets its owner and note as text."""
    name = f"triage {request.path}"  # A merge can change the alert's id while someone types, but not the address.
    fields = [
        kit.select("status", "Status", STATUS_LABELS, alert.status),
        kit.text_input("owner", "Owner", alert.owner),
        kit.text_input("bug", "Bug link", alert.bug, wide=True, placeholder="https://"),
        kit.text_area("note", "Note", alert.note),
    ]
    acknowledge = kit.action_button("Acknowledge", given={"status": "acknowledged"}, form=name)
    bug = kit.external_link(["Open the bug", kit.icon("external")], alert.bug) if alert.bug else None
    events = [_event_item(request, event) for event in reversed(request.triaged.history(alert.id))]
    facts = {"Owner": alert.owner, "Note": alert.note}
    if request.static:  # A report is published, so it names nobody and has no note that was since withdrawn.
        events.clear()
        del facts["Owner"]
    card = kit.card(
        None if request.can_write else kit.facts(facts),
        kit.form(request, "triage", fields, given={"id": alert.id}, name=name, edits=True),
        el(html.Div, bug, cls="window-links") if bug else None,
        el(html.Ol, events, cls="history", aria_label="History", tabIndex=0) if events else None,
        title="Triage",
        aside=acknowledge if request.can_write and alert.status == "open" else None,
    )
    return el(html.Div, card, cls="triage", in_report=kit.InReport.IF_FILLED)


def _event_item(request: Request, event: TriageEvent) -> Child:
    """A line of the history, with a button that undoes it."""
    heading = joined(event.author, kit.time_text(event.time))
    text: Child = [el(html.S, event.text), " (undone)"] if event.is_undone else event.text
    can_undo = request.can_write and not event.is_undone
    button = kit.form(request, "undo", submit="Undo", given={"id": event.edit}) if can_undo else None
    return el(html.Li, el(html.Div, el(html.P, heading, cls="footnote", title=event.edit), text), button)


def parts_card(request: Request, alert: TriagedAlert) -> Child:
    """The alerts that people merged into this one, each with a button that makes it its own again."""

    def row(part: Alert) -> Child:
        facts = joined(part.id, kit.count_text(part.tests, "test"), start_text(part))
        summary = kit.row(size_badge(part), part.title, el(html.Span, facts, cls="footnote"))
        button = kit.form(request, "split", submit="Split back", given={"id": part.id}) if request.can_write else None
        return el(html.Li, summary, button)

    rows = list(map(row, request.triaged.parts_of(alert)))
    return kit.card(el(html.Ul, rows, cls="merged-parts"), title="Merged from") if rows else None


def bulk_triage(request: Request, alerts: pl.DataFrame, columns: Sequence[Column]) -> Child:
    """The table of alerts, with a form for the ticked ones."""
    tick = Column("id", "", lambda row: kit.checkbox(request, row["id"], f"Select {row['id']}"))
    fields = [
        kit.tick_buttons("bulk"),
        kit.select("status", "Status", {"": "Unchanged", **STATUS_LABELS}),
        kit.text_input("owner", "Owner"),
        kit.text_input("bug", "Bug link", placeholder="https://"),
        kit.text_input("note", "Note", wide=True),
        kit.action_button("Merge", action="merge"),
    ]
    form = kit.form(request, "triage", fields, submit="Apply to selected", name="bulk")
    table = kit.table(request, alerts, [tick, *columns], filename="alerts.csv")
    return [kit.tick_group(request, "bulk", table), el(html.Div, kit.card(form), cls="bulk")]


def series_with_split_form(request: Request, alert: TriagedAlert, series: pl.DataFrame) -> Child:
    """The table of an alert's series, with a form that makes some of them an alert of their own."""
    if len(series) < 2 or not request.can_write:
        return series_table(request, series, None)
    tick = Column("test", "", lambda row: kit.checkbox(request, row["test_id"]))
    testbeds = {name: name for name in series["testbed"].unique().sort()}
    has_choice = len(testbeds) > 1
    form_name = f"split {request.path}"
    fields = [
        kit.tick_buttons(form_name),
        kit.select("testbed", "Testbed", {"": "Any"} | testbeds) if has_choice else None,
        kit.text_input("where", "More filters", wide=True, placeholder=f"metric={series['metric'][0]}"),
    ]
    form = kit.form(request, "split", fields, submit="Split off", given={"id": alert.id}, name=form_name)
    table = kit.tick_group(request, form_name, series_table(request, series, tick))
    other_way = "choose a testbed" if has_choice else "give filters"
    how = f"Tick tests above, {other_way}, or both. The series that match become a new alert."
    return [table, kit.card(form, title="Do some of them not belong here?", note=how)]
