"""What the search box offers while someone types. Enter opens the first."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import polars as pl

from benchlake.dash_app.kit import count_text
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_test, place_name
from benchlake.dash_app.pages.search import entry_link, entry_title
from benchlake.dash_app.pages.search_plot import plot_of
from benchlake.dash_app.request import Request
from benchlake.etl.queries.findings.entries import said_entries
from benchlake.etl.snapshot.search import SearchResults, search
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import keys_of
from benchlake.models.errors import BenchlakeError

# These keep the list short enough to read while typing. Its last line leads to all the matches.
MOST_TESTS = 5
MOST_OTHERS = 6
# Of the matches that are not tests, no one type (builds, say) may crowd out the rest.
MOST_OF_A_TYPE = 2


class Suggestion(NamedTuple):
    """One line under the search box."""

    type: str
    title: str
    detail: str
    href: str


class Suggestions(NamedTuple):
    lines: list[Suggestion]
    message: str | None = None
    """Why there are no lines."""

    @classmethod
    def before_typing(cls) -> Self:
        return cls([], "Find a test, testbed, job, build, branch, version, commit or alert.")


def suggest(request: Request, text: str) -> Suggestions:
    """The suggestions for a text. The last one leads to all its matches."""
    if not text:
        return Suggestions.before_typing()
    try:
        found = search(request.snapshot, request.triaged.alerts, text, said_entries(request.journals))
    except BenchlakeError as error:  # A half-typed expression, or a lake that cannot be read.
        return Suggestions([], str(error))
    count = len(found.tests) + len(found.others)
    if not count:
        return Suggestions([], "Nothing matches. Try fewer words.")
    everything = Suggestion("search", f"List {count_text(count, 'match', 'matches')}", "", link("/search", q=text))
    return Suggestions([*_best_suggestions(request, found, text), everything])


def _best_suggestions(request: Request, found: SearchResults, text: str) -> list[Suggestion]:
    """The suggestions in order: exact matches that are not tests, a plot of the tests, the tests, and the rest."""
    others = found.others.filter(pl.int_range(pl.len()).over("type") < MOST_OF_A_TYPE).head(MOST_OTHERS)
    exact = map(_suggest_entry, others.filter(exact=True).to_dicts())
    inexact = map(_suggest_entry, others.filter(exact=False).to_dicts())
    tests = map(_suggest_test, found.tests.head(MOST_TESTS).to_dicts())
    return [*exact, *_suggest_plot(request, found.tests, text), *tests, *inexact]


def _suggest_plot(request: Request, tests: pl.DataFrame, text: str) -> list[Suggestion]:
    """A suggestion to plot the matching tests together, if there are several.

    A test that is named in full is plotted without those whose names merely contain its name.
    """
    named = tests.filter("exact")
    shown = named if len(named) else tests
    if len(shown) < 2:
        return []
    name = named["test"][0] if named["test"].n_unique() == 1 else None
    searched = [("search", text)]
    plot = plot_of(request, shown, [[*searched, ("test", name)] if name else searched])
    return [Suggestion("plot", plot.title, joined(name, plot.reason), plot.href)] if plot.plotted else []


def _suggest_test(row: Mapping[str, Any]) -> Suggestion:
    detail = joined(*(row[key] for key in keys_of(Aspect.METHOD)), place_name(row))
    return Suggestion("test", row["test"] or row["test_id"], detail, link_to_test(row))


def _suggest_entry(row: Mapping[str, Any]) -> Suggestion:
    return Suggestion(row["type"], entry_title(row), row["detail"], entry_link(row))
