"""The summary of an alert that people have split. Its title must not claim the tests that are now in another."""

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.controls import Reactions
from benchlake.etl.analysis.alerts.summary import Summariser
from benchlake.etl.analysis.alerts.titling import Titler
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.models.arrays import Positions


class _TitlerOfPart(Titler):
    """Counts the tests that were split off as if they had held steady, so "all" is not said of a part."""

    origin_tests: Positions = np.empty(0, np.intp)

    def title(self, tests: Positions, reactions: Reactions, *, prefers_job: bool, is_rough: bool = True) -> str:
        others = np.setdiff1d(self.origin_tests, tests)
        # Whole testbeds that left need no term of their own, since a title names its testbeds anyway.
        shares_testbed = np.isin(self._testbeds.codes[others], self._testbeds.codes[tests])
        steady = reactions.steady.copy()
        steady[others[shares_testbed]] = True
        title = super().title(tests, reactions._replace(steady=steady), prefers_job=prefers_job, is_rough=is_rough)
        if shares_testbed.all():
            return title
        return title.replace(", on every testbed", self._place(np.isin(np.arange(len(steady)), tests)))


class EditedSummariser(Summariser):
    def __init__(self, watchlist: Watchlist) -> None:
        super().__init__(watchlist)
        self._titler: _TitlerOfPart = _TitlerOfPart(watchlist)

    def set_origins(self, changes: pl.DataFrame) -> None:
        """Name all the changes of the alerts, as analysis found them, from which the next summary's changes come."""
        self._titler.origin_tests = self._snapshot.series["test_index"].gather(changes["series_index"]).to_numpy()
