"""Draws a page whose address has a mistake without that part, so that its controls stay and can correct it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from dash import html

from benchlake.dash_app.kit import Child, el, notice
from benchlake.dash_app.request import Request
from benchlake.models.errors import UsageError

# Each try draws the page again. The likeliest parts go first, so more tries would seldom help.
MOST_TRIES = 6
# A wrong value can be of any length, and the error often repeats it.
MOST_SHOWN_CHARACTERS = 60


class DrawnPage(NamedTuple):
    content: Child
    request: Request
    """The request that it was drawn for, whose `rejected` pairs have been left out."""
    notices: list[Child]
    """One for each mistake."""


def draw_without_mistakes(draw: Callable[[Request], Child], request: Request) -> DrawnPage:
    """Draw the page, leaving out each pair of the address that causes a UsageError.

    Raises the first error if no such pair can be found.
    """
    try:
        return DrawnPage(draw(request), request, [])
    except UsageError as raised:
        first_error = raised
    error = first_error
    notices: list[Child] = []
    suspects = _suspects(request, error)
    for _ in range(MOST_TRIES):
        if not suspects:
            break
        suspect = suspects.pop()
        others = tuple(pair for pair in request.pairs if pair != suspect)
        mended = replace(request, pairs=others, rejected=(*request.rejected, suspect), downloads={})
        try:
            return DrawnPage(draw(mended), mended, [*notices, _notice(suspect, error)])
        except UsageError as next_error:
            if str(next_error) != str(error):  # That mended one mistake, and there is another.
                notices.append(_notice(suspect, error))
                request = mended
                error = next_error
                suspects = _suspects(request, error)
    raise first_error


def _suspects(request: Request, error: UsageError) -> list[tuple[str, str]]:
    """The address's pairs, the likeliest cause last: one that the error names, and that was changed last."""
    message = str(error).lower()
    return sorted(request.pairs, key=lambda pair: (pair[0].lower() in message) + (pair[1].lower() in message))


def _notice(pair: tuple[str, str], error: UsageError) -> Child:
    typed = "=".join(pair)[:MOST_SHOWN_CHARACTERS]
    lead = el(html.B, "Left out of this view: ")
    return notice(lead, el(html.Code, typed), " · ", str(error), cls="bad", role="alert")
