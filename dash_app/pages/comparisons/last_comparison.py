"""Keeps the last comparison, so that sorting it, paging it or opening a row does not compare the sides again."""

from collections import deque
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison, Question, compare
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.queries.table.compare import CompareOptions, question_of
from benchlake.etl.queries.table.options import options_of, parse_options

ROW_KEYS = ("verdict", "unexplained", "finding", "q", "sort", "page")
"""The keys of the address that choose or order rows. With one of them, the page opens on the rows."""

# Only one, because it keeps its snapshot in memory. Filling a new snapshot's caches replaces it.
_last: deque[Comparison] = deque(maxlen=1)


def comparison_for(request: Request, question: Question) -> Comparison:
    """The answer to the question, from the request's snapshot."""
    for last in list(_last):
        if last.snapshot is request.snapshot and last.question == question:
            return last
    comparison = compare(request.snapshot, question, request.settings)
    _last.append(comparison)
    return comparison


def question_field(comparison: Comparison) -> dict[str, str]:
    """The field by which a form says which comparison it is about."""
    return {"question": urlencode(comparison.question.pairs)}


def review_of_form(request: Request) -> Review:
    """The comparison that a form's `question_field` names."""
    asked = replace(request, pairs=tuple(parse_qsl(request.get("question"))))
    selection = asked.selection(*(option.url_key for option in options_of(CompareOptions)))
    question = question_of(request.snapshot, selection, parse_options(CompareOptions, asked.pairs))
    return Review(request, comparison_for(request, question))
