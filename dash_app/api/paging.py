"""JSON a page at a time. A cursor names a place in one state of the data, so pages never skip or repeat a row."""

import re
from collections.abc import Iterable
from datetime import timedelta
from hashlib import sha256
from typing import NamedTuple

import polars as pl

from benchlake.dash_app.api.endpoints import Endpoint
from benchlake.dash_app.request import Request
from benchlake.etl.queries.output import parts_of
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection

DEFAULT_LIMIT = 1000
GREATEST_LIMIT = 50_000
_CURSOR = re.compile(r"(\w{1,40})-(\d{1,9})-(\d{1,12})", re.ASCII)


class DataChangedError(Exception):
    """The data is no longer what the earlier pages were cut from."""


class Page(NamedTuple):
    rows: list[pl.DataFrame]
    total: int | None
    next: str | None


def read_page(endpoint: Endpoint, request: Request, selection: Selection) -> Page:
    limit = _limit(request)
    state = _state(request, endpoint)
    first, skip = _place(request, state)
    if endpoint.parts_from:
        rows, following = _take(endpoint.parts_from(request, selection, first), first, skip, limit)
        total = None if following or request.get("cursor") else sum(map(len, rows))
    else:
        part, total = _slice(endpoint, request, selection, skip, limit)
        rows = [part]
        following = (0, skip + limit) if skip + limit < total else None
    if following is None:
        return Page(rows, total, None)
    return Page(rows, total, request.link(**_fixed_times(selection), cursor=f"{state}-{following[0]}-{following[1]}"))


def _slice(
    endpoint: Endpoint, request: Request, selection: Selection, start: int, size: int
) -> tuple[pl.DataFrame, int]:
    if endpoint.slice_of:
        return endpoint.slice_of(request.snapshot, selection, start, size)
    whole = pl.concat(parts_of(endpoint.rows(request, selection)))
    return whole.slice(start, size), len(whole)


def _take(
    parts: Iterable[pl.DataFrame], first: int, skip: int, limit: int
) -> tuple[list[pl.DataFrame], tuple[int, int] | None]:
    """Up to `limit` rows, and the place of the next one if there is one."""
    rows = []
    for number, part in enumerate(parts, first):
        rows.append(part.slice(skip, limit))
        if len(part) > skip + limit:
            return rows, (number, skip + limit)
        limit = limit - len(rows[-1])
        skip = 0
    return rows, None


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
