"""A comparison with all that is known of it: its findings, their alerts, and people's notes and decisions."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import msgspec
import polars as pl

from benchlake.etl.queries.comparisons import Comparison
from benchlake.etl.queries.comparisons.explanations import alerts_between, lasting, with_explanations
from benchlake.etl.queries.comparisons.listing import DECISION_COLUMNS, ListedRows
from benchlake.etl.queries.comparisons.notes import RowNotes, notes_of
from benchlake.etl.queries.comparisons.unpaired import listed_unpaired
from benchlake.etl.queries.findings.blocks import with_lasting_blocks
from benchlake.etl.queries.findings.changes import ChangedFindings, changed_findings
from benchlake.etl.queries.findings.decisions import DecidedFinding, with_decisions
from benchlake.etl.queries.findings.finding import Finding
from benchlake.etl.queries.findings.gaps import gap_findings
from benchlake.etl.queries.findings.unjudged import unjudged_findings
from benchlake.etl.queries.table.context import ReadContext
from benchlake.etl.triage.row_notes import ROW_NOTES
from benchlake.etl.triage.signoffs import SIGNOFFS, Decision, SignedFinding
from benchlake.etl.triage.triaged_alerts import TriagedAlert
from benchlake.models.comparison import BETTER, WORSE
from benchlake.models.errors import UsageError

LEAST_SHARE_OF_ALERT = 0.25
"""An alert belongs to a finding if it has this share of as many of its tests as the best alert has."""
MOST_ALERTS = 3
_TEXT = pl.String()
_FINDINGS = pl.Schema(
    {
        "verdict": _TEXT,
        "rows": pl.Int64(),
        "title": _TEXT,
        "change_percent": pl.Float64(),
        "suspect": _TEXT,
        "id": _TEXT,
        "tests": pl.Int64(),
        "least_percent": pl.Float64(),
        "most_percent": pl.Float64(),
        "cause": _TEXT,
        "by_chance": pl.Float64(),
        "alerts": _TEXT,
        "culprit": _TEXT,
        **dict.fromkeys((*DECISION_COLUMNS, "ref_version", "cmp_version"), _TEXT),
        "normalised": pl.Boolean(),
    }
)

# Sorting a comparison's rows, or deciding on one finding, must not group them again.
_grouped: WeakKeyDictionary[Comparison, ChangedFindings] = WeakKeyDictionary()


class LinkedAlert(NamedTuple):
    """An alert between a finding's two versions, and how many of the finding's tests it has."""

    alert: TriagedAlert
    tests: int


@dataclass(frozen=True, eq=False)
class Review:
    """Each part is worked out when it is first asked for."""

    context: ReadContext
    comparison: Comparison

    @cached_property
    def _all(self) -> ChangedFindings:
        if (known := _grouped.get(self.comparison)) is None:
            with ThreadPoolExecutor(1) as thread:
                lacking = thread.submit(lambda: [*self._gaps, *unjudged_findings(self.comparison)])
                changed, error = changed_findings(self.context.lake, self.comparison)
            worse = [each for each in changed if each.verdict == WORSE]
            known = ChangedFindings(_numbered([*worse, *lacking.result(), *changed[len(worse) :]]), error)
            if error is None:
                _grouped[self.comparison] = known
        return known

    @cached_property
    def _gaps(self) -> list[Finding]:
        return gap_findings(self.comparison)

    @cached_property
    def findings(self) -> list[DecidedFinding]:
        """Blocks that outlast their finding, the worse ones, those of lacking results, and the better ones."""
        records = self.context.journals.read(SIGNOFFS)
        return with_decisions(_numbered(with_lasting_blocks(self.comparison, self._all.findings, records)), records)

    @property
    def warnings(self) -> list[str]:
        """The comparison's, and any on its findings."""
        return [*self.comparison.warnings, *filter(None, [self._all.error])]

    @cached_property
    def notes(self) -> RowNotes:
        return notes_of(self.comparison, self.context.journals.read(ROW_NOTES))

    def require(self, finding_id: str) -> DecidedFinding:
        """The finding with this id. Raises a UsageError if there is none."""
        for each in self.findings:
            if each.finding.id == finding_id.strip().lower():
                return each
        raise UsageError(
            f"this comparison has no finding {finding_id[:40]!r}; other filters or new results may have changed it, "
            "so look at the findings again"
        )

    def alerts_of(self, finding: Finding) -> list[LinkedAlert]:
        """The alerts that moved a finding's tests the same way between the two versions, the largest share first."""
        return self._alerts.get(finding.id, [])

    @cached_property
    def _alerts(self) -> dict[str, list[LinkedAlert]]:
        triaged = self.context.triaged
        parts = [
            each.rows.hstack([pl.Series("finding", [each.id] * len(each.rows))])
            for each in self._all.findings
            if each.rows is not None and not each.is_scattered
        ]
        if not parts or triaged.alerts.is_empty():
            return {}
        leading = pl.concat(parts, rechunk=True).filter("leads")
        between = alerts_between(self.comparison, triaged, leading).filter("same_measure")
        own = pl.concat(
            lasting(between, worsens=verdict == WORSE).join(
                leading.filter(verdict=verdict).select("key", "finding"), "key"
            )
            for verdict in (WORSE, BETTER)
        )
        counts = own.group_by("finding", "id").len().sort("len", "id", descending=[True, False])
        counts = counts.filter(pl.col("len") >= LEAST_SHARE_OF_ALERT * pl.col("len").max().over("finding"))
        linked: dict[str, list[LinkedAlert]] = {}
        for finding_id, alert_id, tests in counts.group_by("finding", maintain_order=True).head(MOST_ALERTS).rows():
            linked.setdefault(finding_id, []).append(LinkedAlert(triaged.require(alert_id), tests))
        return linked

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The comparison's rows with `note`, and the `decision`, `reason`, `bug` and `decided_by` of their finding."""
        rows = self.comparison.rows
        texts = {key: note.text for key, note in self.notes.present.items()}
        note = pl.col("key").replace_strict(texts, default=None, return_dtype=pl.String)
        findings = self.findings if self.has_decisions else ()
        owned = [(each, each.finding.rows["key"]) for each in findings if each.finding.rows is not None]
        return rows.with_columns(*_decisions_of(rows["key"], owned), note=note)

    @cached_property
    def unpaired(self) -> pl.DataFrame:
        """The tests without a counterpart as users get them, with the same four columns of their finding's decision."""
        tests = self.comparison.unpaired
        records = self.context.journals.read(SIGNOFFS)
        findings = with_decisions(self._gaps, records) if records else ()
        owned = [(each, each.finding.test_indexes) for each in findings if each.finding.test_indexes is not None]
        return listed_unpaired(tests).hstack(_decisions_of(tests["test_index"], owned))

    @cached_property
    def explained_rows(self) -> pl.DataFrame:
        """`rows`, with `alert`, `alert_note` and `unexplained`."""
        return with_explanations(self.comparison, self.context.triaged, self.rows)

    @cached_property
    def has_decisions(self) -> bool:
        """False if nobody has decided on any of these rows, which is far quicker to tell than their findings."""
        records = self.context.journals.read(SIGNOFFS)
        anchors = {anchor for record in records if isinstance(record, Decision) for anchor in record.anchors}
        return bool(anchors) and self.comparison.rows["key"].is_in(list(anchors)).any()

    def rows_of(self, rows: pl.DataFrame, finding_ids: Sequence[str]) -> pl.DataFrame:
        """Those of some rows that are in one of these findings. Without ids, all of them."""
        if not finding_ids:
            return rows
        found = [self.require(name).finding.rows for names in finding_ids for name in names.split(",")]
        keys = pl.concat([rows["key"].clear(), *(own["key"] for own in found if own is not None)])
        return rows.filter(pl.col("key").is_in(keys.implode()))

    def table(self) -> pl.DataFrame:
        """A row for each better or worse finding."""
        ref_version, cmp_version = self.comparison.versions
        rows = []
        for each in self.findings:
            finding = each.finding
            if finding.rows is None:
                continue
            alerts = [linked.alert for linked in self.alerts_of(finding)]
            rows.append(
                msgspec.structs.asdict(as_signed(each))
                | {name: getattr(finding, name) for name in ("least_percent", "most_percent", "by_chance")}
                | {"alerts": " ".join(alert.id for alert in alerts) or None}
                | {"culprit": alerts[0].culprit if alerts else None}
                | {"ref_version": ref_version, "cmp_version": cmp_version}
                | {"normalised": self.comparison.question.normalise}
            )
        return pl.DataFrame(rows, _FINDINGS)

    def listing(self, rows: pl.DataFrame, counted: pl.DataFrame | None = None) -> ListedRows:
        """Some of `self.rows` for a download. `counted` are those that its summary counts; by default all."""
        counted = self.comparison.rows if counted is None else counted
        return ListedRows(self.comparison, rows, counted, lambda: list(map(as_signed, self.findings)))


def as_signed(decided: DecidedFinding) -> SignedFinding:
    """A finding and its decision as plain values."""
    finding = decided.finding
    decision = decided.standing
    return SignedFinding(
        id=finding.id,
        verdict=finding.verdict,
        title=finding.title,
        change_percent=finding.change_percent,
        rows=finding.row_count,
        tests=finding.tests,
        suspect=finding.suspect,
        cause=finding.explanation,
        decision=decided.status,
        reason=decision.reason if decision else None,
        bug=decision.bug or None if decision else None,
        decided_by=decision.author if decision else None,
        holds=decided.holds,
    )


def _decisions_of(keys: pl.Series, owned: Sequence[tuple[DecidedFinding, pl.Series]]) -> pl.DataFrame:
    """DECISION_COLUMNS for each key, from the first decided finding that has it. `owned` has each finding's keys."""
    parts = [pl.DataFrame(schema={keys.name: keys.dtype, **dict.fromkeys(DECISION_COLUMNS, _TEXT)})]
    for decided, own in owned:
        if decided.standing:
            signed = as_signed(decided)
            said = {name: pl.lit(getattr(signed, name), _TEXT) for name in DECISION_COLUMNS}
            parts.append(own.to_frame().with_columns(**said))
    decisions = pl.concat(parts).unique(keys.name, keep="first")
    return keys.to_frame().join(decisions, keys.name, "left", maintain_order="left").drop(keys.name)


def _numbered(findings: list[Finding]) -> list[Finding]:
    """The findings with `namesakes`, so that each has an id of its own."""
    seen: Counter[str] = Counter()
    numbered = []
    for finding in findings:
        numbered.append(replace(finding, namesakes=seen[finding.id]) if seen[finding.id] else finding)
        seen[finding.id] += 1
    return numbered
