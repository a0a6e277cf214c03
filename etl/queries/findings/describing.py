"""What a finding says, from its group of tests: its title, its size and its cause."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.controls import Reactions
from benchlake.etl.analysis.alerts.summary import MOST_PERCENT
from benchlake.etl.analysis.alerts.titling import Titler
from benchlake.etl.queries.findings.evidence import SideEvidence
from benchlake.etl.queries.findings.finding import Finding
from benchlake.models.alerts.candidates import Group
from benchlake.models.alerts.controls import FOLLOWED
from benchlake.models.alerts.moved_metrics import Move, metric_names, with_metrics
from benchlake.models.alerts.names import shortened
from benchlake.models.arrays import Mask, Positions
from benchlake.models.comparison import SIGNIFICANCE
from benchlake.models.findings.grouping import Grouped
from benchlake.models.findings.moves import MovedTests
from benchlake.models.metrics import describe

LEAST_SHARE_OF_METRIC = 1 / 3
"""A title names a metric only if it moved in this share of as many rows as the commonest did."""
_PLAIN_METRICS = ("time", "throughput")
"""These go without saying in a title, as CSIT's rates do."""


class Describer(NamedTuple):
    """Makes findings of the groups of one verdict."""

    tests: MovedTests
    is_mixed: Mask
    leading: pl.DataFrame
    """A row for each of `tests`, the clearest first."""
    rows: pl.DataFrame
    """All rows with the verdict."""
    evidence: SideEvidence
    titler: Titler

    def findings(self, grouped: Grouped) -> list[Finding]:
        """The findings by impact, and then the one of scattered changes."""
        with ThreadPoolExecutor(1) as thread:
            causes = thread.submit(self.evidence.causes_of, [self._unmixed(group) for group in grouped.groups])
            plain = list(map(self._finding, grouped.groups))
        found = [replace(finding, cause=cause) for finding, cause in zip(plain, causes.result(), strict=True)]
        found.sort(key=_impact, reverse=True)
        return [*found, self._finding(Group(grouped.scattered), is_scattered=True)] if len(grouped.scattered) else found

    def _finding(self, group: Group, *, is_scattered: bool = False) -> Finding:
        places = np.sort(group.rows)
        rows = self.rows.filter(self.tests.candidates.tests_of(places)[self.rows["test_index"].to_numpy()])
        speaking = rows.filter("speaks")
        own = places if is_scattered else self._unmixed(group)
        sizes = self._sizes(places)
        size = float(np.median(own_sizes)) if (own_sizes := self._sizes(own)) else None
        if is_scattered:
            title = f"scattered changes in {len(places):,} test{'s' * (len(places) > 1)}"
        else:
            title = _with_metrics(self._title(places, is_rough=group.scope is not None), speaking, size)
        return Finding(
            verdict=rows["verdict"][0],
            title=title,
            anchors=speaking.select("versions", anchor="key", size="change_percent"),
            tests=len(places),
            rows=rows,
            change_percent=size,
            least_percent=sizes[0] if sizes else None,
            most_percent=sizes[-1] if sizes else None,
            # The correction for the number of rows lets through this share of false verdicts, on average.
            by_chance=SIGNIFICANCE / 2 * len(self.rows) if is_scattered else None,
        )

    def _unmixed(self, group: Group) -> Positions:
        """The group's rows whose tests have no other cause too; all of them, if there are none such."""
        places = np.sort(group.rows)
        is_own = ~self.is_mixed[self.tests.candidates.test[places]]
        return places[is_own] if is_own.any() else places

    def _sizes(self, places: Positions) -> list[float]:
        """The changes of the tests that compare with the most others, the smallest first: no rate with a time."""
        kinds = list(zip(self.tests.kind[places], self.leading["better"][places], strict=True))
        commonest = Counter(kinds).most_common(1)[0][0]
        sizes = self.leading["change_percent"][places].to_list()
        return sorted((size for size, kind in zip(sizes, kinds, strict=True) if kind == commonest and size), key=abs)

    def _title(self, places: Positions, *, is_rough: bool) -> str:
        progress = self.tests.progress(places)
        reactions = Reactions(
            steady=(np.abs(progress) < FOLLOWED) & ~self.is_mixed,
            followed=progress >= FOLLOWED,
            opposed=(progress <= -FOLLOWED) & ~self.is_mixed,
            ran=self.tests.compared,
        )
        return self.titler.title(self.tests.candidates.test[places], reactions, prefers_job=False, is_rough=is_rough)


def _with_metrics(title: str, speaking: pl.DataFrame, size: float | None) -> str:
    columns = speaking.select("metric", "unit", "ref_mean", "cmp_mean", "change_percent")
    moves = list(map(Move._make, columns.rows()))
    counts = Counter(move.metric for move in moves)
    named = {metric for metric, count in counts.items() if count >= LEAST_SHARE_OF_METRIC * max(counts.values())}
    is_plain = all(metric in _PLAIN_METRICS or describe(metric).family == "throughput" for metric in named)
    # The size may be that of a metric which too few tests have to be named, and must then be named all the same.
    common = [move for move in moves if move.metric in named]
    shown = common if any(move.is_like(size) for move in common) else moves
    whole = with_metrics(title, shown, size, has_several=not is_plain)
    # An alert is of a main metric, which needs no name. A finding may be of any.
    return whole if is_plain or whole != title else f"{title}: {shortened(metric_names(shown), 'metrics')}"


def _impact(finding: Finding) -> tuple[float, str]:
    size = MOST_PERCENT if finding.change_percent is None else min(MOST_PERCENT, abs(finding.change_percent))
    return size * finding.tests**0.5, finding.title
