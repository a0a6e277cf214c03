"""Dated lab notes on and under trend charts."""

from collections.abc import Sequence

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.trend import Remark, Span, TrendLine, padded
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.series import Trend
from benchlake.models.rows import Row


def remarks(request: Request, lines: Sequence[TrendLine], span: Span) -> list[Remark]:
    """The notes that fall on a chart of these lines."""
    first, last = padded(span)
    notes = _notes_for(request, [line.trend for line in lines])
    return [Remark(note["time"], note["text"]) for note in notes if first <= note["time"] <= last]


def notes_card(request: Request, drawn: Sequence[Trend], span: Span) -> Child:
    """The notes that concern the charts, newest first, and the form that adds one.

    It lists notes after the span too, so that one written after the newest run is seen to be saved.
    """
    first, _ = padded(span)
    notes = [note for note in _notes_for(request, drawn) if note["time"] >= first]
    testbeds = request.snapshot.tests["testbed"].unique().drop_nulls().cast(pl.String).sort()
    fields = [
        kit.text_input("text", "What happened", wide=True, required=True, placeholder="NIC firmware upgraded"),
        kit.text_input("time", "Date (UTC)", f"{span[1]:%Y-%m-%d}", type="date"),
        kit.select("testbed", "Where", {"": "The whole lab"} | {name: name for name in testbeds}),
    ]
    return kit.card(
        el(html.Ul, [_note_item(request, note) for note in reversed(notes)], cls="lab-notes") if notes else None,
        kit.form(request, "note", fields, submit="Add the note"),
        title="Lab notes",
        note="Each is a dotted line on the charts of its testbed",
    )


def _notes_for(request: Request, drawn: Sequence[Trend]) -> list[Row]:
    """The notes on the testbeds of these trends, and those on the whole lab, whose testbed is None."""
    concerned = {None, *(trend.series["testbed"] for trend in drawn)}
    return [note for note in request.triaged.notes.iter_rows(named=True) if note["testbed"] in concerned]


def _note_item(request: Request, note: Row) -> Child:
    remove = kit.form(request, "remove_note", given={"id": note["id"]}, submit="Remove")
    author = None if request.static else el(html.Span, f" · {note['author']}", cls="footnote")
    return el(
        html.Li,
        el(html.Span, f"{note['time']:%Y-%m-%d}", cls="muted"),
        kit.badge(note["testbed"] or "Whole lab"),
        el(html.Span, note["text"], author, cls="spacer"),
        remove if request.can_write else None,
        cls="row",
    )
