"""What `ab` found. `--json` prints these records, under the names that `check` uses."""

import msgspec

from benchlake.etl.workflows.ab.outcomes import Outcome
from benchlake.etl.workflows.ab.verdicts import SeriesEvidence
from benchlake.etl.workflows.gate.check import GateStatus
from benchlake.models.causes.cause import Cause
from benchlake.models.comparison import WORSE


class SeriesRow(msgspec.Struct):
    """One watched series. Changes are in percent, and None where they are unknown or from zero."""

    test_id: str
    metric: str
    unit: str
    better: str
    verdict: str
    ref_value: float
    cmp_value: float
    change_percent: float | None
    change_low: float | None
    change_high: float | None
    worst_percent: float | None
    """The largest worsening that could have gone unseen."""
    least_percent: float
    pairs: int
    suspect: str | None = None

    @staticmethod
    def of(evidence: SeriesEvidence) -> "SeriesRow":
        return SeriesRow(
            *evidence.series,
            evidence.verdict,
            *evidence.levels,
            evidence.change_percent,
            *evidence.bounds,
            evidence.worst_percent,
            evidence.watch.least_percent,
            len(evidence.values),
        )


class AbReport(msgspec.Struct):
    subject: str
    """What the summary calls the head. `reference` is what it calls the base."""
    reference: str
    head: str
    base: str
    series: list[SeriesRow] = []
    """The worst first."""
    tests: list[Outcome] = []
    cause: Cause | None = None
    """Of the worst regression that has one."""
    notes: list[str] = []
    """What a reader should know, beside the gaps."""
    gaps: list[str] = []
    """A line for each thing that could not be judged. With any, the head does not pass."""
    pairs: int = 0
    seconds: float = 0
    """What the pairs took, without builds and profiles."""

    @property
    def status(self) -> GateStatus:
        if any(row.verdict == WORSE for row in self.series) or any(test.blamed for test in self.tests):
            return "regression"
        return "nothing to judge" if self.gaps else "pass"
