"""Which alerts are new to a reader. A cookie remembers the newest `found` that the browser was shown."""

import re
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import NamedTuple

import flask

from benchlake.dash_app.links import link
from benchlake.dash_app.request import Request
from benchlake.models.times import EPOCH

VISIT_GAP = timedelta(minutes=30)
"""Views that follow each other more closely are one visit, so a reload or a look at an alert keeps the marks."""
COOKIE_LIFE = timedelta(days=365)
_MICROSECOND = timedelta(microseconds=1)
# Three times in microseconds since 1970. With 17 digits they stay below the year 9999.
_COOKIE = re.compile(r"(\d{1,17})-(\d{1,17})-(\d{1,17})", re.ASCII)


class _Visit(NamedTuple):
    """The first two are values of `found`, and not clock times: an alert is published a while after it was found."""

    seen_before: datetime
    """The newest alert that earlier visits showed."""
    seen: datetime
    last_view: datetime


def record_visit(request: Request, now: datetime) -> datetime | None:
    """Note this view, and return the `found` after which an alert is new. A first visit has nothing new."""
    if not flask.has_request_context():
        return None
    name = cookie_name(request)
    newest = request.triaged.alerts.select("found").max().item() or EPOCH
    last = _parse(flask.request.cookies.get(name, "")) or _Visit(newest, newest, now)
    is_same_visit = now - last.last_view < VISIT_GAP
    visit = _Visit(last.seen_before if is_same_visit else last.seen, max(newest, last.seen), now)

    @flask.after_this_request
    def remember(response: flask.Response) -> flask.Response:
        text = "-".join(str((time - EPOCH) // _MICROSECOND) for time in visit)
        response.set_cookie(name, text, max_age=COOKIE_LIFE, path=link("/"), samesite="Lax")
        return response

    return visit.seen_before


def first_new_time(seen: datetime) -> str:
    """The `found_since` that lists the alerts found after `seen`."""
    return f"{(seen + _MICROSECOND).astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def cookie_name(request: Request) -> str:
    """A browser sends a host's cookies to all its ports, so each lake has a cookie of its own."""
    return f"benchlake_seen_{blake2b(request.lake.url.encode(), digest_size=4).hexdigest()}"


def _parse(text: str) -> _Visit | None:
    numbers = _COOKIE.fullmatch(text)
    return _Visit(*(EPOCH + int(number) * _MICROSECOND for number in numbers.groups())) if numbers else None
