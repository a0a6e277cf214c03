"""JSON a page at a time. A cursor names a place in one state of the data, so pages never skip or repeat a row."""

import re
from collections.abc import Iterable
from datetime import timedelta
from hashlib import sha256
from typing import Any, NamedTuple

import polars as pl

from benchlake.dash_app.request import Request
from benchlake.etl.queries.output import parts_of
from benchlake.etl.queries.table.options import parse_options
from benchlake.etl.queries.table.query import Query
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection

# A page is built whole in memory, so its rows are limited. CSV is streamed, and has no limit.
DEFAULT_LIMIT = 1000
GREATEST_LIMIT = 50_000
# STATE-PART-ROW
_CURSOR = re.compile(r"(\w{1,40})-(\d{1,9})-(\d{1,12})", re.ASCII)


class DataChangedError(Exception):
    """The data is no longer what the earlier pages were cut from."""


class JsonPage(NamedTuple):
    rows: list[pl.DataFrame]
    total: int | None
    """The rows in all pages, or None if counting them would take reading them."""
    next: str | None
    """The address of the next page, if there is one."""


class _RowPlace(NamedTuple):
    """Where a row lies in a query's answer. An answer that is not read in parts has only part 0."""

    part: int
    row: int


def read_page(query: Query[Any], request: Request, selection: Selection) -> JsonPage:
    """The page that the request's `cursor` and `limit` name."""
    limit = _limit(request)
    state = _data_state(request, query)
    start = _start_of_page(request, state)
    if query.read_parts:
        rows, following = _take_rows(query.read_parts(request, selection, start.part), start, limit)
        is_only_page = following is None and not request.get("cursor")
        total = sum(map(len, rows)) if is_only_page else None
    else:
        part, total = _read_slice(query, request, selection, start.row, limit)
        rows = [part]
        following = _RowPlace(0, start.row + limit) if start.row + limit < total else None
    if following is None:
        return JsonPage(rows, total, None)
    cursor = f"{state}-{following.part}-{following.row}"
    return JsonPage(rows, total, request.link(**_fixed_times(selection), cursor=cursor))


def _read_slice(
    query: Query[Any], request: Request, selection: Selection, start: int, size: int
) -> tuple[pl.DataFrame, int]:
    """`size` rows from `start` on, and the count of all rows."""
    if query.read_slice:
        return query.read_slice(request, selection, start, size)
    options = parse_options(query.options, request.pairs)
    whole = pl.concat(parts_of(query.rows(request, selection, options)))
    return whole.slice(start, size), len(whole)


def _take_rows(
    parts: Iterable[pl.DataFrame], start: _RowPlace, limit: int
) -> tuple[list[pl.DataFrame], _RowPlace | None]:
    """Up to `limit` rows, and the place of the next one if there is one. `parts` begins with the part of `start`."""
    rows = []
    skip = start.row
    for number, part in enumerate(parts, start.part):
        rows.append(part.slice(skip, limit))
        if len(part) > skip + limit:
            return rows, _RowPlace(number, skip + limit)
        limit -= len(rows[-1])
        skip = 0
    return rows, None


def _limit(request: Request) -> int:
    text = request.get("limit", str(DEFAULT_LIMIT))
    if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= GREATEST_LIMIT:
        raise UsageError(f"limit={text[:40]} is not a number from 1 to {GREATEST_LIMIT}; format=csv has every row")
    return int(text)


def _start_of_page(request: Request, state: str) -> _RowPlace:
    """The place in the request's cursor, which must have been made for this `state` of the data."""
    if not (text := request.get("cursor")):
        return _RowPlace(0, 0)
    if not (cursor := _CURSOR.fullmatch(text)):
        raise UsageError("this cursor is not one of ours; follow the `next` link of a page as it is")
    if cursor[1] != state:
        raise DataChangedError("the data changed since the first page; start again at `first`, or use format=csv")
    return _RowPlace(int(cursor[2]), int(cursor[3]))


def _data_state(request: Request, query: Query[Any]) -> str:
    """A short text that changes when the data behind the query does."""
    records = query.count_records(request) if query.count_records else 0
    return f"{_fingerprint(request.snapshot)}{records}"


@per_snapshot
def _fingerprint(snapshot: Snapshot) -> str:
    return sha256(f"{snapshot.created} {snapshot.runs['revision'].to_list()}".encode()).hexdigest()[:12]


def _fixed_times(selection: Selection) -> dict[str, str | None]:
    """`since` and `until` as exact times, because an age such as `7d` would move between pages."""
    # A selection's end is exclusive, and an address's inclusive.
    last = selection.until and selection.until - timedelta(microseconds=1)
    return {key: time.isoformat() if time else None for key, time in (("since", selection.since), ("until", last))}
