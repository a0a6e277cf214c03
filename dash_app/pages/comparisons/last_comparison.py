"""Keeps the last comparison, so that sorting it, paging it or opening a row does not compare the sides again."""

from collections import deque

from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison, Question, compare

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
