"""JSON a page at a time. A cursor names a place in one state of the data, so pages never skip or repeat a row."""

import re
from collections.abc import Iterable
from datetime import timedelta
from hashlib import sha256
from typing import NamedTuple

import polars as pl

from dash_app.api.endpoints import Endpoint
from dash_app.request import Request
from etl.queries.output import parts_of
from etl.queries.selection import Selection
from etl.snapshot.caching import per_snapshot
from etl.snapshot.tables import Snapshot
from models.errors import UsageError

DEFAULT_LIMIT, GREATEST_LIMIT = 1000, 50_000
_CURSOR = re.compile(r"(\w{1,40})-(\d{1,9})-(\d{1,12})", re.ASCII)


class DataChangedError(Exception):
    """The data is no longer what the earlier pages were cut from."""


class Page(NamedTuple):
    rows: list[pl.DataFrame]
    total: int | None
    next: str | None


def read_page(endpoint: Endpoint, request: Request, selection: Selection) -> Page:
    limit, state = _limit(request), _state(request, endpoint)
    first, skip = _place(request, state)
    if endpoint.parts_from:
        parts: Iterable[pl.DataFrame] = endpoint.parts_from(request, selection, first)
    else:
        parts = parts_of(endpoint.rows(request, selection))
    rows, total, following = [], 0, None
    for number, part in enumerate(parts):
        total += len(part)
        if following is None and (endpoint.parts_from or number >= first):
            rows.append(part.slice(skip, limit))
            if len(part) - skip > limit:
                following = f"{state}-{number + first if endpoint.parts_from else number}-{skip + limit}"
                if endpoint.parts_from:
                    break
            limit, skip = limit - len(rows[-1]), 0
    is_counted = not endpoint.parts_from or not (following or request.get("cursor"))
    next_link = following and request.link(**_fixed_times(selection), cursor=following)
    return Page(rows, total if is_counted else None, next_link)


def _limit(request: Request) -> int:
    text = request.get("limit", str(DEFAULT_LIMIT))
    if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= GREATEST_LIMIT:
        raise UsageError(f"limit={text[:40]} is not a number from 1 to {GREATEST_LIMIT}; format=csv has every row")
    return int(text)


def _place(request: Request, state: str) -> tuple[int, int]:
    """The part and the row in it at which the page starts."""
    if not (text := request.get("cursor")):
        return 0, 0
    if not (cursor := _CURSOR.fullmatch(text)):
        raise UsageError("this cursor is not one of ours; follow the `next` link of a page as it is")
    if cursor[1] != state:
        raise DataChangedError("the data changed since the first page; start again at `first`, or use format=csv")
    return int(cursor[2]), int(cursor[3])


def _state(request: Request, endpoint: Endpoint) -> str:
    # Triage changes the alerts without a new snapshot.
    triage = len(request.board.records) if endpoint.name == "alerts" else 0
    return f"{_fingerprint(request.snapshot)}{triage}"


@per_snapshot
def _fingerprint(snapshot: Snapshot) -> str:
    return sha256(f"{snapshot.created} {snapshot.runs['revision'].to_list()}".encode()).hexdigest()[:12]


def _fixed_times(selection: Selection) -> dict[str, str | None]:
    """An age such as `7d` would move between pages."""
    last = selection.until and selection.until - timedelta(microseconds=1)
    return {key: time.isoformat() if time else None for key, time in (("since", selection.since), ("until", last))}
