"""The better and worse rows of a comparison, grouped into findings."""

from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.titling import Titler
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons import Comparison
from benchlake.etl.queries.findings import moves
from benchlake.etl.queries.findings.describing import Describer
from benchlake.etl.queries.findings.evidence import SideEvidence, read_evidence, without_evidence
from benchlake.etl.queries.findings.finding import Finding
from benchlake.models.arrays import Positions
from benchlake.models.comparison import BETTER, WORSE
from benchlake.models.errors import BenchlakeError
from benchlake.models.findings.grouping import group_tests
from benchlake.models.findings.moves import MovedTests
from benchlake.models.findings.placing import PlacedTests, place_both_ways
from benchlake.models.findings.witnesses import witnesses

_SIGNS = {WORSE: -1, BETTER: 1}


class ChangedFindings(NamedTuple):
    findings: list[Finding]
    """The worse ones and then the better ones, each by impact, with their scattered changes last."""
    error: str | None = None
    """Why they lack causes, if the lake's files could not be read."""


def changed_findings(lake: LakeStore, comparison: Comparison) -> ChangedFindings:
    """Group the rows that have a verdict. Each is in exactly one finding, with its test's others of that verdict."""
    snapshot = comparison.snapshot
    if not comparison.rows["verdict"].is_in(list(_SIGNS)).any():
        return ChangedFindings([])
    rows = moves.described_rows(comparison)
    moved = moves.with_leading_flags(rows)
    compared = moves.flags_of_tests(snapshot, rows)
    responses = moves.responses_of(snapshot, rows)
    features = moves.features_of(snapshot, compared, moves.flags_of_tests(snapshot, moved))
    leading = [moved.filter("leads", verdict=verdict) for verdict in _SIGNS]
    tests = [
        moves.moved_tests(snapshot, own, sign, responses, features, compared)
        for own, sign in zip(leading, _SIGNS.values(), strict=True)
    ]
    placed = place_both_ways(*tests)
    evidence, error = _evidence(lake, comparison, pl.concat(leading), _wanted(tests, placed))

    titler = Titler(moves.watchlist_of(snapshot), compared)
    findings = []
    for number, verdict in enumerate(_SIGNS):
        # The evidence has the leading rows of both verdicts, one after the other.
        own = evidence._replace(changes=evidence.changes.slice(number * len(leading[0]), len(leading[number])))
        grouped = group_tests(tests[number], placed[number], own.changes["suspect"].to_numpy())
        is_mixed = placed[number].is_mixed
        describer = Describer(tests[number], is_mixed, leading[number], moved.filter(verdict=verdict), own, titler)
        findings += describer.findings(grouped)
    return ChangedFindings(findings, error)


def _wanted(tests: list[MovedTests], placed: tuple[PlacedTests, PlacedTests]) -> Positions:
    """The leading rows to read. All groups prefer the jobs with the most changes, so that they share their files."""
    sites = tests[0].candidates.background.site
    counts = np.bincount(sites[np.concatenate([each.candidates.test for each in tests])], minlength=sites.max() + 1)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    worse, better = (witnesses(each, own, ranks) for each, own in zip(tests, placed, strict=True))
    return np.concatenate([worse, better + len(tests[0].kind)])


def _evidence(
    lake: LakeStore, comparison: Comparison, leading: pl.DataFrame, wanted: Positions
) -> tuple[SideEvidence, str | None]:
    if comparison.question.normalise:  # Telemetry and profiles are not normalised.
        return without_evidence(leading), None
    try:
        return read_evidence(lake, comparison, leading, wanted), None
    except BenchlakeError as error:
        return without_evidence(leading), f"the findings have no causes: {error}"
