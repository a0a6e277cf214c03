"""The Python API. It asks the REST API's endpoints, without HTTP, so the two cannot disagree."""

import os
import warnings
from collections.abc import Iterable, Mapping

import pandas as pd
import polars as pl
import polars.selectors as cs

from benchlake.arguments import Filter, Row, as_document, as_pairs
from benchlake.dash_app.api.endpoints import ENDPOINTS
from benchlake.dash_app.request import Request
from benchlake.etl.analysis.loading import LakeState, lake_state, load_snapshot
from benchlake.etl.lake import lake
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.queries.output import parts_of
from benchlake.etl.snapshot.matching import unmatched_filters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.selection import TIME_KEYS, Selection
from benchlake.settings import load_settings

_ENDPOINTS = {endpoint.name: endpoint for endpoint in ENDPOINTS}


class Lake:
    """Benchmark results in a folder or on S3, as pandas DataFrames.

    Every query takes the command line's filters as keywords, and `since` and `until`, and sees the newest snapshot:

        Lake("lake").measurements(testbed="3n-icx", metric=["ndr", "pdr"], since="30d")
    """

    def __init__(self, url: str | os.PathLike[str] | None = None) -> None:
        """`url` is a folder or `s3://BUCKET/PREFIX`. By default it comes from the settings, or is `./lake`."""
        self._settings = load_settings(lake=None if url is None else os.fspath(url))
        self._lake = lake.Lake(self._settings.lake)
        self._journals = JournalCache(self._lake)
        self._loaded: tuple[LakeState, Snapshot] | None = None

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

    def alerts(self, *, status: Filter = None, unconfirmed: bool = False, **filters: Filter) -> pd.DataFrame:
        """The alerts that have a selected change, the greatest impact first."""
        return self._ask("alerts", filters, status=status, unconfirmed=unconfirmed)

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
        **filters: Filter,
    ) -> pd.DataFrame:
        """One row for each pair of series, the worst first. By default, the latest release and the one before.

        `ref` and `cmp` are filters for one side, and keywords are for both. `unpaired` gives the failed, vanished and
        new tests instead.
        """
        ref_texts, cmp_texts = (["=".join(pair) for pair in as_pairs(side or {})] or None for side in (ref, cmp))
        return self._ask(
            "compare",
            filters,
            ref=ref_texts,
            cmp=cmp_texts,
            normalise=normalise,
            drop_outliers=drop_outliers,
            least=least_percent,
            verdict=verdict,
            family=family,
            unexplained=unexplained,
            unpaired=unpaired,
        )

    def add(self, results: Row | Iterable[Row] | pd.DataFrame, *, replace: bool = False, **shared: object) -> int:
        """Store results and analyse them, creating the lake if need be. Returns how many were new or changed.

        Rows have the keys of the plain format, such as `test`, `value`, `unit` and `better`. Keywords such as `job`,
        `build`, `commit` and `time` are for all of them. If a row is wrong, nothing is stored. A row that differs from
        the stored result of its test and build is wrong, unless `replace` says that it is a correction.
        """
        from benchlake.etl.ingest.direct import add_document
        from benchlake.etl.ingest.plan import Options

        return add_document(self._lake, as_document(results, shared), self._settings, Options(replace=replace))

    def _snapshot(self) -> Snapshot:
        """A script wants the newest data even if it must wait, unlike a page."""
        state = lake_state(self._lake)
        if self._loaded is None or state != self._loaded[0]:
            self._lake.require()
            self._loaded = state, load_snapshot(self._lake, self._settings, state)
        return self._loaded[1]

    def _ask(self, name: str, filters: Mapping[str, Filter], **options: Filter) -> pd.DataFrame:
        endpoint = _ENDPOINTS[name]
        snapshot = self._snapshot()
        pairs = as_pairs(filters)
        self._journals.refresh()
        bounds = dict(pairs)
        others = [pair for pair in pairs if pair[0] not in TIME_KEYS]
        selection = Selection.parse(others, bounds.get("since"), bounds.get("until"))
        request = Request(
            self._lake,
            name,
            as_pairs(options),
            settings=self._settings,
            site_journals=self._journals,
            site_snapshot=lambda: snapshot,
        )
        rows = pl.concat(parts_of(endpoint.rows(request, selection)))
        for line in unmatched_filters(snapshot, selection.without(*endpoint.open_keys)):
            warnings.warn(line, stacklevel=3)
        # Categories would bring the whole lake's names into every groupby, and unsigned counts wrap when subtracted.
        return rows.with_columns(
            (cs.categorical() | cs.enum()).cast(pl.String), cs.unsigned_integer().cast(pl.Int64)
        ).to_pandas()
