"""The address of /trending that plots the tests which a search lists, and no others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from benchlake.dash_app.kit import count_text
from benchlake.dash_app.links import link
from benchlake.dash_app.pages.trending import kept
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.choice import choose, kept_name
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.schemas import TEST_KEY
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.errors import UsageError
from benchlake.models.selection import SERIES_KEYS, TIME_KEYS

PlotFilters = list[tuple[str, str]]
# A lake with many branches has more streams than an address can name.
MOST_STREAMS = 20
_LISTED_BY = ["testbed", "test_id"]


class Plot(NamedTuple):
    """A link to the trends of some listed tests."""

    href: str
    plotted: int
    listed: int
    is_cut: bool = False
    """True if tests are left out because the address has no room to name them."""

    @property
    def title(self) -> str:
        tests = count_text(self.listed, "test")
        return f"Plot {tests}" if self.plotted == self.listed else f"Plot {self.plotted:,} of {tests}"

    @property
    def reason(self) -> str | None:
        """Why some tests are left out, or None if none is."""
        if self.is_cut:
            return "No more fit in one address. Narrow the search to plot them all."
        return None if self.plotted == self.listed else "Tests without a measured value are left out."


def plot_of(request: Request, tests: pl.DataFrame, candidates: Sequence[PlotFilters]) -> Plot:
    """The plot of these rows of `SearchResults.tests`.

    Each of `candidates` may select them, along with the request's filters. The first that selects no other test is
    used, and the tests that it misses are named one by one, as far as the address has room.
    """
    plottable = tests.join(_measured_tests(request.snapshot), TEST_KEY, "semi", nulls_equal=True, maintain_order="left")
    # These keys choose no tests, so with them alone only the named tests are plotted.
    unfiltered = [(key, value) for key, value in request.filters if key in (*TIME_KEYS, *SERIES_KEYS)]
    best = unfiltered
    fewest_missing = plottable
    best_found = plottable.clear()
    for filters in _with_streams([[*request.filters, *each] for each in candidates], plottable):
        try:
            found = _plotted(request, filters)
        except UsageError:  # A table's filter need not be a search that can be read.
            continue
        missing = plottable.join(found, _LISTED_BY, "anti", nulls_equal=True, maintain_order="left")
        has_others = len(found.join(tests, _LISTED_BY, "anti", nulls_equal=True)) > 0
        # Without a filter that chooses tests, naming some would hide the rest.
        if has_others or (filters == unfiltered and len(missing)) or len(missing) >= len(fewest_missing):
            continue
        best = filters
        best_found = found
        fewest_missing = missing
        if len(missing) <= kept.MOST_KEPT:
            break
    names = [kept_name(test) for test in fewest_missing.head(kept.MOST_KEPT).to_dicts()]
    href = link("/trending", [*best, *((kept.KEY, name) for name in names)])
    plotted = len(_plotted(request, best, names) if names else best_found)
    return Plot(href, plotted, len(tests), is_cut=len(names) < len(fewest_missing))


@per_snapshot
def _measured_tests(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.series.select(TEST_KEY).unique().cast(pl.String)


def _with_streams(candidates: Sequence[PlotFilters], tests: pl.DataFrame) -> Iterator[PlotFilters]:
    """The candidates, and then each with the tests' streams: /trending leaves out releases and branches by itself."""
    yield from candidates
    streams = [("stream", stream) for stream in tests["stream"].unique().sort()]
    if len(streams) <= MOST_STREAMS:
        yield from ([*filters, *streams] for filters in candidates)


def _plotted(request: Request, filters: PlotFilters, names: Sequence[str] = ()) -> pl.DataFrame:
    """The testbed and test_id of each test that /trending shows for these filters and kept tests."""
    selection = replace(request, pairs=tuple(filters)).selection().on_history()
    return choose(request.snapshot, selection, names).series.select(_LISTED_BY).unique().cast(pl.String)
