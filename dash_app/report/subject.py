"""What a report is about, and the sheets that its chapters are made of."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child
from benchlake.dash_app.report.outline import Outline
from benchlake.dash_app.request import ReadyFile, Request
from benchlake.etl.queries.comparisons import Question, compare, side_texts
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.queries.output import Rows
from benchlake.etl.queries.releases.notes import RELEASE_KEYS, earlier_releases
from benchlake.etl.queries.releases.versions import release_version_mask, selected_releases
from benchlake.etl.snapshot.matching import matching_values, result_mask, unmatched_filters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimensions import GROUPING
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection, split_pairs
from benchlake.models.versions import natural_key

AddressPairs = tuple[tuple[str, str], ...]
"""The keys and values of an address's query, as in `Request.pairs`."""


class SheetRequest(Request):
    """A request whose `downloads` are kept by their addresses, since two tables of a sheet can share a file name."""

    def offer(self, filename: str, rows: Callable[[], Rows | ReadyFile]) -> str:
        href = self.link(download=filename)
        self.downloads[href] = rows
        return href


class Sheet(NamedTuple):
    """One HTML file of a report."""

    title: str
    draw: Callable[[Request], Child]
    path: str = "/"
    pairs: AddressPairs = ()
    """With `path`, the address that `draw` is asked for. Links to that address lead to this sheet."""
    group: str = ""
    """The heading that it is listed under in the chapter's contents."""
    name: str = ""
    """The words to name its file by, if the title could change from one report to the next."""


class SheetPlaces:
    """Finds the sheet that a dashboard's address leads to. Of several with one address, it is the first."""

    def __init__(self, sheets: Iterable[tuple[Sheet, str]]) -> None:
        """Each sheet comes with its place: a file's name, or an anchor."""
        self._places = {(sheet.path, frozenset(sheet.pairs)): place for sheet, place in reversed(list(sheets))}
        self._paths = {path for path, _ in self._places}

    def find(self, href: str) -> str | None:
        path, _, query = href.partition("?")
        if (path := unquote(path)) not in self._paths:
            return None
        pairs = frozenset(parse_qsl(query))
        # A sheet may hold several views of its page.
        without_view = frozenset(pair for pair in pairs if pair[0] not in ("view", "family"))
        return self._places.get((path, pairs)) or self._places.get((path, without_view))


class ReportPart(NamedTuple):
    """The results of one testbed in one area, or in one section of the settings file."""

    testbed: str
    title: str
    pairs: AddressPairs
    views: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReportSubject:
    """What a report is about: one release or the trends, within some filters."""

    request: Request
    """Holds the one snapshot, and the one reading of each journal, that every sheet is drawn from."""
    outline: Outline
    filters: AddressPairs
    """The filters that every result of the report meets, apart from the release."""
    release: str | None
    """None in a report of trends."""
    since: datetime | None = None
    """Where a report of trends begins."""

    @staticmethod
    def of(request: Request, outline: Outline, selection: Selection, *, trends: bool) -> "ReportSubject":
        """Make the subject that a command asks for. Raises UsageError if it, or a section, has no results."""
        snapshot = request.snapshot
        if snapshot.results.is_empty():
            raise UsageError("the lake has no results; load some with `benchlake ingest FOLDER`")
        tags = (("tag", outline.tags),) if outline.tags else ()
        section_tags = [("tag", section.tags) for section in outline.sections]
        asked = Selection((*selection.filters, *tags, *section_tags))
        if mistakes := unmatched_filters(snapshot, asked):
            raise UsageError("; ".join(mistakes))
        filters = (*selection.without("release").filters, *tags)
        release = _choose_release(snapshot, selection.values("release"), filters, trends)
        if release and selection.since:
            raise UsageError("--since is for a report of trends; add --trends")
        subject = ReportSubject(request, outline, filters, release, selection.since)
        if subject.results.is_empty():
            raise UsageError("no result meets all the filters; remove one")
        for section in outline.sections:
            if subject.select(("tag", section.tags)).is_empty():
                raise UsageError(f"no result of the report has the tags of section {section.title!r}; change them")
        return subject

    @property
    def snapshot(self) -> Snapshot:
        return self.request.snapshot

    @property
    def title(self) -> str:
        return self.outline.title or (f"Release {self.release}" if self.release else "Benchmark trends")

    @property
    def pairs(self) -> AddressPairs:
        """The filters, with the release if there is one."""
        return (("release", self.release), *self.filters) if self.release else self.filters

    @cached_property
    def previous_release(self) -> str | None:
        """The newest earlier release that has results for the filters."""
        earlier = earlier_releases(self.snapshot, self.release, Selection(self.filters)) if self.release else {}
        return next(reversed(earlier), None)

    @cached_property
    def review(self) -> Review | None:
        """The release compared with the previous one, or None if there is none."""
        if not self.previous_release:
            return None
        own = Selection(tuple(pair for pair in self.pairs if pair[0] in RELEASE_KEYS))
        before = Selection((("release", self.previous_release),))
        question = Question(before, own, Selection(self.filters).without(*RELEASE_KEYS))
        return Review(self.request, compare(self.snapshot, question, self.request.settings))

    @cached_property
    def simulated_badge(self) -> Child:
        return kit.badge("Simulated data", "warn") if len(self.select(("tag", "SIMULATED"))) else None

    @property
    def period(self) -> AddressPairs:
        """`since`, as an address has it."""
        return tuple(split_pairs(side_texts(Selection(since=self.since))))

    @cached_property
    def results(self) -> pl.DataFrame:
        """All results of the report."""
        return self.select()

    def select(self, *more: tuple[str, str]) -> pl.DataFrame:
        """The report's results that also meet the filters in `more`."""
        selection = Selection((*self.pairs, *more), self.since).on_history()
        if self.release:
            return self.snapshot.results.filter(release_version_mask(self.snapshot, selection))
        return self.snapshot.results.filter(result_mask(self.snapshot, selection)).filter("trending")

    def request_for(self, path: str, pairs: AddressPairs) -> Request:
        """A request for this address.

        All such requests share one `downloads`, which is emptied for each sheet.
        """
        shared = {field.name: getattr(self.request, field.name) for field in fields(self.request) if field.init}
        return replace(SheetRequest(**shared), path=path, pairs=pairs)

    def narrowed(self, **filters: str | None) -> AddressPairs:
        """`pairs`, narrowed by those of `filters` that have a value."""
        return Selection(self.pairs).narrowed(**{key: value for key, value in filters.items() if value}).filters

    def parts(self) -> Iterator[ReportPart]:
        """Yield the parts that chapters are split into: each section's testbeds, or else each testbed's areas."""
        for section in self.outline.sections:
            tag = ("tag", section.tags)
            for testbed in distinct_values(self.select(tag), "testbed"):
                yield ReportPart(testbed, section.title, (*self.narrowed(testbed=testbed), tag), section.views)
        if not self.outline.sections:
            for testbed in distinct_values(self.results, "testbed"):
                own = self.results.filter(testbed=testbed) if testbed else self.results
                for group in distinct_values(own, GROUPING.key):
                    yield ReportPart(
                        testbed, group or "All tests", self.narrowed(testbed=testbed, **{GROUPING.key: group})
                    )


def made_by() -> str:
    return f"Made by benchlake {version('benchlake')} at {kit.time_text(datetime.now(UTC))}"


def distinct_values(results: pl.DataFrame, column: str) -> list[str]:
    """The values of a column, in natural order, with "" for null.

    No filter selects just the results without a value, so callers let "" stand for all results.
    """
    return sorted({value or "" for value in results[column].unique()}, key=natural_key)


def _choose_release(snapshot: Snapshot, named: list[str], filters: AddressPairs, trends: bool) -> str | None:
    """The release to report on: the named one, or else the newest that has results for the filters.

    Returns None for a report of trends, which is also what results without a release get.
    """
    wanted = {value for text in named for value in matching_values(snapshot, "release", text)}
    if trends and wanted:
        raise UsageError("a report is of a release or of the trends; give --release or --trends")
    if len(wanted) > 1:
        raise UsageError(f"a report is of one release; choose among {', '.join(sorted(wanted))}")
    if trends or wanted:
        return next(iter(wanted), None)
    return next(reversed(selected_releases(snapshot, Selection(filters))), None)
