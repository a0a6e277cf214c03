"""The Python API. It reads the same table of queries as the commands and the REST API, so they cannot disagree."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pandas as pd
import polars as pl
import polars.selectors as cs

from benchlake.arguments import Filter, ResultRow, Value, as_document, as_pairs
from benchlake.etl.analysis.loading import SnapshotLoader, lake_state
from benchlake.etl.lake import lake
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.queries.output import parts_of
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.compare import CompareOptions, review_sides
from benchlake.etl.queries.table.context import ReadContext
from benchlake.etl.queries.table.options import OptionsT, options_of, parse_options
from benchlake.etl.queries.table.query import Query
from benchlake.etl.triage import decisions, lab_notes, splitting
from benchlake.etl.triage.history import TriageEvent
from benchlake.etl.triage.records import author_name
from benchlake.etl.triage.related_alerts import extent_of_alerts
from benchlake.etl.triage.undo import undo
from benchlake.models.errors import UsageError
from benchlake.models.extent import RECENT, HistoryExtent
from benchlake.models.selection import TIME_KEYS, Selection
from benchlake.settings import load_settings

if TYPE_CHECKING:
    from benchlake.etl.queries.findings.review import Review

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Keyword = Filter | Mapping[str, Filter]
"""A keyword of `Lake.compare`: a filter, an option or a side."""


class Lake:
    """Benchmark results in a folder or on S3, as pandas DataFrames.

    Every query takes the command line's filters as keywords, and `since` and `until`, and sees the newest snapshot:

        Lake("lake").measurements(testbed="3n-icx", metric=["ndr", "pdr"], since="30d")

    The key of a test's parameter has a dot, so it goes in a dict: `measurements(**{"param.size": 8})`.
    """

    def __init__(self, url: str | os.PathLike[str] | None = None) -> None:
        """`url` is a folder or `s3://BUCKET/PREFIX`. By default it comes from the settings, or is `./lake`."""
        self._settings = load_settings(lake=None if url is None else os.fspath(url))
        self._lake = lake.LakeStore(self._settings.lake)
        self._journals = JournalCache(self._lake)
        self._loaded: SnapshotLoader | None = None

    @property
    def url(self) -> str:
        return self._lake.url

    def __repr__(self) -> str:
        return f"Lake({self.url!r})"

    def measurements(self, **filters: Filter) -> pd.DataFrame:
        """One row a measurement, oldest first. A failed test is one row without a value."""
        return self._ask("measurements", filters)

    def telemetry(self, **filters: Filter) -> pd.DataFrame:
        """One row a telemetry sample. `metric` may name one, such as `vpp.runtime.clocks`."""
        return self._ask("telemetry", filters)

    def changes(self, *, unconfirmed: bool = False, **filters: Filter) -> pd.DataFrame:
        """The steps found in each series, oldest first. `unconfirmed` adds those that only the newest run shows."""
        return self._ask("changes", filters, unconfirmed=unconfirmed)

    def alerts(
        self, *, status: Filter = None, unconfirmed: bool = False, found_since: Filter = None, **filters: Filter
    ) -> pd.DataFrame:
        """The alerts that have a selected change, the greatest impact first. `found_since` is a time, as `since` is."""
        return self._ask("alerts", filters, status=status, unconfirmed=unconfirmed, found_since=found_since)

    def failures(self, **filters: Filter) -> pd.DataFrame:
        """One row for each job and test that failed or was not run."""
        return self._ask("failures", filters)

    def compare(
        self,
        ref: Mapping[str, Filter] | None = None,
        cmp: Mapping[str, Filter] | None = None,
        *,
        normalise: bool = False,
        drop_outliers: bool = False,
        least_percent: float | None = None,
        verdict: Filter = None,
        family: str | None = None,
        unexplained: bool = False,
        unpaired: bool = False,
        findings: bool = False,
        finding: Filter = None,
        rerun: bool = False,
        match: str | None = None,
        **filters: Filter,
    ) -> pd.DataFrame:
        """One row for each pair of series, the worst first. By default, the latest release and the one before.

        `ref` and `cmp` are filters for one side, and keywords are for both. In place of the rows, `unpaired` gives the
        failed, vanished and new tests, `findings` the findings, and `rerun` what to run again.
        """
        return self._ask(
            "compare",
            filters,
            ref=_side_texts(ref),
            cmp=_side_texts(cmp),
            normalise=normalise,
            drop_outliers=drop_outliers,
            least_percent=least_percent,
            verdict=verdict,
            family=family,
            unexplained=unexplained,
            unpaired=unpaired,
            findings=findings,
            finding=finding,
            rerun=rerun,
            match=match,
        )

    def annotate(
        self, text: str, *, key: str | Iterable[str] = (), author: str | None = None, **keywords: Keyword
    ) -> int:
        """Write a note on the rows that `compare` gives for the same keywords, or on those of them with these keys.

        An empty text removes their notes. Returns the number of rows.
        """
        from benchlake.etl.workflows import signoff as signing

        review, options = self._review(keywords)
        return signing.annotate(review, author_name(author), text, options, _as_ids(key))

    def decide(
        self,
        ids: str | Iterable[str],
        decision: str,
        *,
        reason: str = "",
        bug: str = "",
        author: str | None = None,
        **keywords: Keyword,
    ) -> None:
        """Set findings to `accepted`, `blocks` or `undecided`. The keywords are those of `compare` that listed them."""
        from benchlake.etl.workflows import signoff as signing

        signing.decide(self._review(keywords)[0], author_name(author), _as_ids(ids), decision, reason=reason, bug=bug)

    def signoff(self, **keywords: Keyword) -> dict[str, Any]:
        """Where the sign-off of a comparison stands, as `signoff --format json` has it. Keywords are `compare`'s."""
        from benchlake.etl.queries.findings.record import record_json
        from benchlake.etl.queries.findings.signoff import signoff_of

        record: dict[str, Any] = msgspec.json.decode(record_json(signoff_of(self._review(keywords)[0])))
        return record

    def approve(
        self, *, note: str = "", withdraw: bool = False, author: str | None = None, **keywords: Keyword
    ) -> None:
        """Record your approval of a comparison as it stands, or `withdraw` it. Keywords are `compare`'s."""
        from benchlake.etl.workflows import signoff as signing

        review, _ = self._review(keywords)
        if withdraw:
            signing.withdraw(review, author_name(author))
        else:
            signing.approve(review, author_name(author), note)

    def why(
        self,
        alert_id: str | None = None,
        *,
        ref: Paths | None = None,
        cmp: Paths | None = None,
        cost_ratio: float | None = None,
    ) -> pd.DataFrame:
        """The functions or graph nodes behind an alert, the likeliest first. The first row's `cause` is the sentence.

        In place of an alert, `ref` and `cmp` name profiles or folders of them, and the lake is not read.
        """
        from benchlake.etl.queries.why import cause_of_alert, cause_of_files, why_table

        if alert_id is None and ref and cmp:
            return _as_pandas(why_table(cause_of_files(_as_paths(ref), _as_paths(cmp), cost_ratio)))
        if alert_id is None or ref or cmp or cost_ratio is not None:
            raise UsageError("name either an alert, or profiles with both ref and cmp")
        return _as_pandas(why_table(cause_of_alert(self._context(alert_ids=[alert_id]), alert_id)))

    def query(self, name: str, /, **keywords: Filter) -> pd.DataFrame:
        """Any table of the REST API, by its name. Keywords are filters, or its command's options with `_` for `-`."""
        if name not in QUERIES:
            raise UsageError(f"there is no query {name!r}; use one of: {', '.join(QUERIES)}")
        option_names = {option.name for option in options_of(QUERIES[name].options)}
        filters = {key: value for key, value in keywords.items() if key not in option_names}
        options = {key: value for key, value in keywords.items() if key in option_names}
        return self._ask(name, filters, **options)

    def add(
        self, results: ResultRow | Iterable[ResultRow] | pd.DataFrame, *, replace: bool = False, **shared: object
    ) -> int:
        """Store results and analyse them, creating the lake if need be. Returns how many were new or changed.

        Rows have the keys of the plain format, such as `test`, `value`, `unit` and `better`. Keywords such as `job`,
        `build`, `commit` and `time` are for all of them. If a row is wrong, nothing is stored. A row that differs from
        the stored result of its test and build is wrong, unless `replace` says that it is a correction.
        """
        from benchlake.etl.ingest.context.options import IngestOptions
        from benchlake.etl.ingest.in_memory import add_document

        return add_document(self._lake, as_document(results, shared), self._settings, IngestOptions(replace=replace))

    def triage(
        self,
        ids: str | Iterable[str],
        *,
        status: str | None = None,
        owner: str | None = None,
        note: str | None = None,
        bug: str | None = None,
        author: str | None = None,
    ) -> list[str]:
        """Set these fields of one alert or several, and return their present ids. An empty text clears a field.

        Here and below, `author` is who is recorded: by default your login name.
        """
        fields = {"status": status, "owner": owner, "note": note, "bug": bug}
        ids = _as_ids(ids)
        return decisions.triage(self._lake, self._context(alert_ids=ids).triaged, author_name(author), ids, **fields)

    def merge(self, ids: Iterable[str], *, author: str | None = None) -> str:
        """Make several alerts one, and return its id, which is that of the first."""
        ids = _as_ids(ids)
        return decisions.merge(self._lake, self._context(alert_ids=ids).triaged, author_name(author), ids)

    def split(self, alert_id: str, /, *, author: str | None = None, **filters: Filter) -> str:
        """Make the selected series their own alert, and return its id. Without filters, the id leaves its merge."""
        context = self._context(alert_ids=[alert_id])
        selection = _as_selection(filters)
        return splitting.split(self._lake, context.snapshot, context.triaged, author_name(author), alert_id, selection)

    def history(self, alert_id: str) -> pd.DataFrame:
        """One row for each edit of an alert, oldest first."""
        triaged = self._context(alert_ids=[alert_id]).triaged
        events = triaged.history(triaged.require(alert_id).id)
        return pd.DataFrame(events, columns=list(TriageEvent._fields))

    def undo(self, target: str, *, author: str | None = None) -> str:
        """Take back an alert's newest edit, or the `edit` of a row of `history`. Returns a line on what was undone."""
        return undo(self._lake, self._context(alert_ids=[target]).triaged, author_name(author), target)

    def note(
        self, text: str, *, time: Value | None = None, testbed: str | None = None, author: str | None = None
    ) -> str:
        """Add a lab note, which charts show, and return its id. By default it is dated now, and for the whole lab."""
        when = dict(as_pairs({"time": time})).get("time")
        return lab_notes.add_note(self._lake, self._context().snapshot, author_name(author), text, when, testbed).id

    def notes(self) -> pd.DataFrame:
        """The lab notes, oldest first."""
        return _as_pandas(self._context().triaged.notes)

    def remove_note(self, note_id: str, *, author: str | None = None) -> None:
        """Withdraw a lab note."""
        self._lake.require()
        lab_notes.remove_note(self._lake, author_name(author), note_id)

    def _context(self, extent: HistoryExtent = RECENT, alert_ids: Iterable[str] = ()) -> ReadContext:
        """The lake as it is now, as far back as the extent and these alerts need."""
        loader = self._loader()
        self._journals.refresh()
        snapshot = loader.load(extent_of_alerts(self._journals, alert_ids, extent))
        return ReadContext(
            lake=self._lake, settings=self._settings, journals=self._journals, get_snapshot=lambda: snapshot
        )

    def _loader(self) -> SnapshotLoader:
        """The loader of the newest snapshot. Unlike a page, a script waits while that is loaded."""
        state = lake_state(self._lake)
        if self._loaded is None or state != self._loaded.state:
            self._lake.require()
            self._loaded = SnapshotLoader(self._lake, self._settings, state)
        return self._loaded

    def _review(self, keywords: Mapping[str, Keyword]) -> "tuple[Review, CompareOptions]":
        """The comparison that these keywords of `compare` ask for."""
        plain = {name: _side_texts(value) if isinstance(value, Mapping) else value for name, value in keywords.items()}
        filters = {name: value for name, value in plain.items() if name not in CompareOptions._fields}
        options = _as_options(QUERIES["compare"], {name: plain[name] for name in plain.keys() - filters.keys()})
        selection = _as_selection(filters)
        return review_sides(self._context(QUERIES["compare"].extent(selection, options)), selection, options), options

    def _ask(self, name: str, filters: Mapping[str, Filter], **options: Filter) -> pd.DataFrame:
        """Run a query. Only public methods may call this, so that a warning points at the user's own line."""
        query = QUERIES[name]
        selection = _as_selection(filters)
        given = _as_options(query, options)
        context = self._context(query.extent(selection, given))
        rows = pl.concat(parts_of(query.rows(context, selection, given)))
        assert self._loaded
        for line in self._loaded.unmatched_filters(context.snapshot, selection.without(*query.open_keys)):
            warnings.warn(line, stacklevel=3)
        return _as_pandas(rows)


def _as_options(query: Query[OptionsT], options: Mapping[str, Filter]) -> OptionsT:
    """Options are read as the REST API reads them, so that they take the same values as filters do."""
    url_keys = {option.name: option.url_key for option in options_of(query.options)}
    return parse_options(query.options, as_pairs({url_keys[keyword]: value for keyword, value in options.items()}))


def _as_ids(ids: str | Iterable[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(map(str, ids))


def _as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def _as_selection(filters: Mapping[str, Filter]) -> Selection:
    pairs = as_pairs(filters)
    last_values = dict(pairs)
    others = [pair for pair in pairs if pair[0] not in TIME_KEYS]
    return Selection.parse(others, last_values.get("since"), last_values.get("until"))


def _side_texts(side: Mapping[str, Filter] | None) -> list[str] | None:
    """One side of a comparison as `KEY=VALUE` texts, or None if it has no filters."""
    return [f"{key}={value}" for key, value in as_pairs(side or {})] or None


def _as_pandas(rows: pl.DataFrame) -> pd.DataFrame:
    # Categories would bring the whole lake's names into every groupby, and unsigned counts wrap when subtracted.
    texts = (cs.categorical() | cs.enum()).cast(pl.String)
    counts = cs.unsigned_integer().cast(pl.Int64)
    return rows.with_columns(texts, counts).to_pandas()
