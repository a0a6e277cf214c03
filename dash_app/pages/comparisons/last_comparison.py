"""Keeps the last comparison, so that sorting it, paging it or opening a row does not compare the sides again."""

from dataclasses import replace
from threading import Lock, Timer
from urllib.parse import parse_qsl, urlencode

from benchlake.dash_app.memory import release
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison, Question, compare
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.queries.table.compare import CompareOptions, question_of
from benchlake.etl.queries.table.options import options_of, parse_options

ROW_KEYS = ("verdict", "unexplained", "finding", "q", "sort", "page")
"""The keys of the address that choose or order rows. With one of them, the page opens on the rows."""

MOST_BYTES = 64 * 2**20
"""A larger comparison, such as a whole lab's, is kept only while someone is working with it."""
UNUSED_SECONDS = 20.0
"""So long after its last use, nobody is."""


class LastComparison:
    """Holds one comparison. More would keep superseded snapshots in memory; filling a new one's caches replaces it."""

    def __init__(self, most_bytes: int = MOST_BYTES, unused_seconds: float = UNUSED_SECONDS) -> None:
        self.comparison: Comparison | None = None
        self._most_bytes = most_bytes
        self._unused_seconds = unused_seconds
        self._expiry: Timer | None = None
        self._lock = Lock()

    def answer(self, request: Request, question: Question) -> Comparison:
        """The answer to the question, from the request's snapshot."""
        found = self.comparison
        if found is None or found.snapshot is not request.snapshot or found.question != question:
            found = self.comparison = None  # so that two are not in memory at once
            found = compare(request.snapshot, question, request.settings)
        with self._lock:
            self.comparison = found
            if self._expiry:
                self._expiry.cancel()
            if found.size_in_bytes > self._most_bytes:
                self._expiry = Timer(self._unused_seconds, self._forget)
                self._expiry.daemon = True
                self._expiry.start()
        return found

    def _forget(self) -> None:
        self.comparison = None
        release()


comparison_for = LastComparison().answer


def question_field(comparison: Comparison) -> dict[str, str]:
    """The field by which a form says which comparison it is about."""
    return {"question": urlencode(comparison.question.pairs)}


def review_of_form(request: Request) -> Review:
    """The comparison that a form's `question_field` names."""
    asked = replace(request, pairs=tuple(parse_qsl(request.get("question"))))
    selection = asked.selection(*(option.url_key for option in options_of(CompareOptions)))
    question = question_of(request.snapshot, selection, parse_options(CompareOptions, asked.pairs))
    return Review(request, comparison_for(request, question))
