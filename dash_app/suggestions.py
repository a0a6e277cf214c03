"""What the search box offers while someone types. Enter opens the first."""

from collections.abc import Mapping
from typing import Any

import flask
import polars as pl
from flask.typing import ResponseReturnValue

from benchlake.dash_app.kit import count_text
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_test, place_name
from benchlake.dash_app.pages.search import entry_link, entry_title, plot_link
from benchlake.dash_app.views import Site
from benchlake.etl.snapshot.search import Matches, search
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import (
    keys_of,
)
from benchlake.models.errors import BenchlakeError, UsageError

MOST_TESTS = 5
MOST_OF_A_TYPE = 2
MOST_OTHERS = 6
Suggestion = dict[str, str]


def send_suggestions(site: Site) -> ResponseReturnValue:
    text = flask.request.args.get("q", "").strip()
    request = site.request("/search", ())
    try:
        found = search(request.snapshot, request.board.alerts, text)
    except BenchlakeError as error:
        # A half-typed expression is no failure of the request.
        return {"suggestions": [], "message": str(error)}, 200 if isinstance(error, UsageError) else 503
    if not (count := len(found.tests) + len(found.others)):
        return {"suggestions": [], "message": "Nothing matches. Try fewer words."}
    everything = _suggestion("search", f"List {count_text(count, 'match', 'matches')}", "", link("/search", q=text))
    return {"suggestions": [*_best(found, text), everything], "message": None}


def _best(found: Matches, text: str) -> list[Suggestion]:
    others = found.others.filter(pl.int_range(pl.len()).over("type") < MOST_OF_A_TYPE).head(MOST_OTHERS)
    exact, rest = (list(map(_entry, others.filter(exact=wanted).to_dicts())) for wanted in (True, False))
    return [*exact, *_plot(found.tests, text), *map(_test, found.tests.head(MOST_TESTS).to_dicts()), *rest]


def _plot(tests: pl.DataFrame, text: str) -> list[Suggestion]:
    """A test that is named in full is plotted without those whose names merely contain its name."""
    named = tests.filter("exact")
    shown = named if len(named) else tests
    if len(shown) < 2:
        return []
    name = named["test"][0] if named["test"].n_unique() == 1 else None
    return [_suggestion("plot", f"Plot {count_text(len(shown), 'test')}", name or "", plot_link(text, name))]


def _test(row: Mapping[str, Any]) -> Suggestion:
    detail = joined(*(row[key] for key in keys_of(Aspect.METHOD)), place_name(row))
    return _suggestion("test", row["test"] or row["test_id"], detail, link_to_test(row))


def _entry(row: Mapping[str, Any]) -> Suggestion:
    return _suggestion(row["type"], entry_title(row), row["detail"], entry_link(row))


def _suggestion(kind: str, title: str, detail: str, href: str) -> Suggestion:
    return {"type": kind, "title": title, "detail": detail, "href": href}
