"""Dated notes on and under trend charts."""

from collections.abc import Sequence

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.history_axis import padded
from benchlake.dash_app.figures.trend import Remark
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.trending.axes import HistoryAxes
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.series import Trend
from benchlake.models.rows import Row

MOST_BUILDS = 200
"""In the menu of builds that a note can start at. All that are offered are sent with the page."""


def remarks(request: Request, drawn: Sequence[Trend]) -> list[Remark]:
    """The notes that concern a chart of these trends, at any time."""
    return [Remark(note["time"], note["text"]) for note in _notes_for(request, drawn)]


def notes_card(request: Request, drawn: Sequence[Trend], axes: HistoryAxes) -> Child:
    """The notes that concern the charts, newest first, and the form that adds one.

    It lists all from the charts' first day on, so that one dated just outside them is seen to be saved.
    """
    first, _ = padded(axes.span)
    notes = [note for note in _notes_for(request, drawn) if note["time"].date() >= first.date()]
    testbeds = request.snapshot.tests["testbed"].unique().drop_nulls().cast(pl.String).sort()
    places = {"": "Everywhere"} | {name: name for name in testbeds}
    fields = [
        kit.text_input("text", "What happened", wide=True, required=True, placeholder="Kernel upgraded"),
        _time_field(axes),
        kit.select("testbed", "Where", places) if len(testbeds) > 1 else None,
    ]
    return kit.card(
        el(html.Ul, [_note_item(request, note) for note in reversed(notes)], cls="lab-notes", tabIndex=0)
        if notes
        else None,
        kit.form(request, "note", fields, submit="Add the note"),
        title="Notes",
        note="Each is a dotted line on the charts that it concerns",
    )


def _time_field(axes: HistoryAxes) -> Child:
    """A date, or where dates do not tell the runs apart, a menu of the newest builds that gives a build's time."""
    if axes.default == "time":
        return kit.text_input("time", "Date (UTC)", f"{axes.span[1]:%Y-%m-%d}", type="date")
    names_jobs = axes.runs["job"].n_unique() > 1
    runs = axes.runs.tail(MOST_BUILDS).reverse().select("first_time", "build", "job").rows()
    builds = {time.isoformat(): joined(build, job if names_jobs else None) for time, build, job in runs}
    return kit.select("time", "From build", builds)


def _notes_for(request: Request, drawn: Sequence[Trend]) -> list[Row]:
    """The notes on the testbeds of these trends, and those for everywhere, whose testbed is None."""
    concerned = {None, *(trend.series["testbed"] for trend in drawn)}
    return [note for note in request.triaged.notes.iter_rows(named=True) if note["testbed"] in concerned]


def _note_item(request: Request, note: Row) -> Child:
    remove = kit.form(request, "remove_note", given={"id": note["id"]}, submit="Remove")
    author = None if request.static else el(html.Span, f" · {note['author']}", cls="footnote")
    return el(
        html.Li,
        el(html.Span, f"{note['time']:%Y-%m-%d}", cls="muted"),
        kit.badge(note["testbed"]) if note["testbed"] else None,
        el(html.Span, note["text"], author, cls="spacer"),
        remove if request.can_write else None,
        cls="row",
    )
