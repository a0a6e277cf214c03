"""/api/v1: the table of queries over HTTP. Whatever goes wrong is answered as JSON."""

import logging
from dataclasses import replace
from functools import cache, partial
from typing import Any

import flask
import orjson

from benchlake.dash_app.api.openapi import PREFIX, description
from benchlake.dash_app.api.paging import DataChangedError, read_page
from benchlake.dash_app.downloads import send_csv
from benchlake.dash_app.links import link
from benchlake.dash_app.not_found import nearest_path
from benchlake.dash_app.request import Request
from benchlake.dash_app.views import Site
from benchlake.etl.queries.output import json_chunks
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.options import options_of, parse_options
from benchlake.etl.queries.table.query import Query
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.selection import TIME_KEYS, Selection

PAGING_KEYS = ("limit", "cursor")

log = logging.getLogger(__name__)


def answer(site: Site, path: str = "") -> flask.Response:
    """Answer a request to the API. `path` is what follows /api/."""
    path = f"/api/{path}".rstrip("/")
    if flask.request.method not in ("GET", "HEAD"):
        return _error(405, "the API only reads; use GET")
    if path in ("/api", PREFIX, f"{PREFIX}/openapi.json"):
        return _json(description())
    endpoints = {f"{PREFIX}/{name}": query for name, query in QUERIES.items()}
    if path not in endpoints:
        return _error(404, f"no such endpoint; did you mean {link(nearest_path(path, endpoints))}?")
    request = site.request(path, tuple(flask.request.args.items(multi=True)))
    try:
        return _send_rows(site, endpoints[path], request)
    except UsageError as error:
        return _error(400, str(error))
    except DataChangedError as error:
        return _error(409, str(error), first=request.link(cursor=None))
    except BenchlakeError as error:
        return _error(503, str(error))
    except Exception:
        log.exception("Cannot answer %r", flask.request.full_path)
        return _error(503, "this request could not be answered; the server's log has the cause")


def _send_rows(site: Site, query: Query[Any], request: Request) -> flask.Response:
    option_keys = [option.url_key for option in options_of(query.options)]
    filters = request.without("format", *PAGING_KEYS, *TIME_KEYS, *option_keys).pairs
    selection = Selection.parse(filters, request.get("since"), request.get("until"))
    is_csv = request.choice("format", ("json", "csv")) == "csv"
    extent = query.extent(selection, parse_options(query.options, request.pairs))
    request = replace(request, get_snapshot=cache(partial(site.snapshot, extent)))
    if is_csv:
        return _send_whole_csv(query, request, selection)
    page = read_page(query, request, selection)
    snapshot = request.snapshot
    warnings = site.follower.current().unmatched_filters(snapshot, selection.without(*query.open_keys))
    if site.follower.error:
        warnings.append(f"the lake cannot be reached, so this is its last snapshot: {site.follower.error}")
    return _json(
        {
            "count": sum(map(len, page.rows)),
            "total": page.total,
            "next": page.next,
            "snapshot": snapshot.created,
            "warnings": warnings,
            "rows": orjson.Fragment(b"".join(json_chunks(page.rows))),
        }
    )


def _send_whole_csv(query: Query[Any], request: Request, selection: Selection) -> flask.Response:
    if any(map(request.get, PAGING_KEYS)):
        raise UsageError("CSV has every row; leave out limit and cursor, or use format=json")
    options = parse_options(query.options, request.pairs)
    response = send_csv(f"{query.name}.csv", query.rows(request, selection, options))
    response.last_modified = request.snapshot.created  # CSV has no place to say that its data is old.
    response.cache_control.no_store = True
    return response


def _error(status: int, message: str, **more: str) -> flask.Response:
    return _json({"error": message, **more}, status)


def _json(body: object, status: int = 200) -> flask.Response:
    text = orjson.dumps(body, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE)
    return flask.Response(text, status, {"Cache-Control": "no-store"}, "application/json")
