"""Judging one commit against another: building both, the experiment, and the cause of what got worse."""

import logging
import math
from collections.abc import Collection
from dataclasses import dataclass

from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.workflows.ab.causes import profiled_causes, waiting_cause
from benchlake.etl.workflows.ab.experiment import AbSide, Budget, Findings, run_experiment
from benchlake.etl.workflows.ab.outcomes import Outcome
from benchlake.etl.workflows.ab.pairs_so_far import BenchmarkRun
from benchlake.etl.workflows.ab.report import AbReport, SeriesRow
from benchlake.etl.workflows.ab.watching import Choice
from benchlake.etl.workflows.gate.outcomes import NEWLY_FAILS
from benchlake.etl.workflows.measuring.benchmarks import COMMAND_TEST_ID
from benchlake.etl.workflows.measuring.repository import Repository
from benchlake.etl.workflows.measuring.worktree_pool import WorktreePool
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.errors import BenchlakeError

WHOLE_BENCHMARK = "the build and the benchmark"
"""Stands in the place of a test when the head does not build, or its benchmark fails as a whole."""
SAME_FACTOR = 2
"""A benchmark that needs no files is taken to do the same work without them if its values are within this factor."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AbRequest:
    base: str
    head: str
    choice: Choice
    budget: Budget
    subset: bool = False
    """Whether the head leaves tests out on purpose."""
    profiler: str | None = None


def judge_commits(repository: Repository, trees: WorktreePool, request: AbRequest) -> AbReport:
    """Measure the head against the base. Raises BenchlakeError if neither can be measured."""
    commits: dict[AbSide, str] = {"base": request.base, "head": request.head}
    report = AbReport(repository.describe(request.head), repository.describe(request.base), request.head, request.base)
    if _note_broken_commit(report, trees):
        return report

    def run(side: AbSide, tests: Collection[str] | None) -> BenchmarkRun:
        try:
            return BenchmarkRun(trees.results(commits[side], tests))
        except TestError as error:
            return BenchmarkRun([], str(error))

    log.info("measuring, for at most %g s", request.budget.seconds)
    findings = run_experiment(run, request.choice, request.budget, subset=request.subset)
    _note_findings(report, findings)
    if report.status == "regression":
        _note_causes(report, findings, trees, request.profiler)
    elif not repository.have_same_files(request.base, request.head) and _needs_no_files(trees, request.head, findings):
        report.gaps.append(
            "The commits were not measured: the benchmark gives the same values in a work tree without any files. "
            "Make it run the code in its current folder, and not an installed copy."
        )
    return report


def _note_broken_commit(report: AbReport, trees: WorktreePool) -> bool:
    """Build both commits and run each once. If one fails, note that in the report and return True."""
    failures = {}
    for commit in dict.fromkeys([report.base, report.head]):
        try:
            trees.prepare(commit)
        except TestError as error:
            failures[commit] = str(error)
    if report.base in failures and report.head in failures:
        raise BenchlakeError(
            f"neither commit can be measured: {failures[report.head]}; check --build and the benchmark"
        )
    if report.head in failures:
        report.tests.append(Outcome(WHOLE_BENCHMARK, NEWLY_FAILS, blamed=True, message=failures[report.head]))
    if report.base in failures:
        report.gaps.append(f"The base cannot be measured, so there is nothing to compare with: {failures[report.base]}")
    return bool(failures)


def _note_findings(report: AbReport, findings: Findings) -> None:
    report.series = sorted(map(SeriesRow.of, findings.series), key=_worst_first)
    report.tests = findings.outcomes
    report.pairs = findings.pairs.count
    report.seconds = findings.seconds
    if findings.fails:
        return
    if undecided := [each.to_rule_out for each in findings.series if each.verdict == TOO_FEW]:
        report.gaps.append(
            f"The budget ran out with {len(undecided)} series undecided, in which a change of {min(undecided):g}% "
            "is not ruled out. Raise --max-seconds, --max-pairs or --least-percent, or count --instructions."
        )
    if not findings.series:
        report.gaps.append("No test that passes at both commits has a watched metric.")


def _worst_first(row: SeriesRow) -> tuple[int, float]:
    size = math.inf if row.change_percent is None else abs(row.change_percent)
    return [WORSE, TOO_FEW, BETTER, UNCLEAR].index(row.verdict), -size


def _note_causes(report: AbReport, findings: Findings, trees: WorktreePool, profiler: str | None) -> None:
    """Give the report its cause and its suspects. The verdict stands without them, so a failure is only a note."""
    worse = [row for row in report.series if row.verdict == WORSE]
    causes = {}
    if waiting := waiting_cause(worse, findings.pairs):
        causes = {COMMAND_TEST_ID: waiting}
    elif profiler:
        try:
            causes = profiled_causes(trees, (report.base, report.head), worse, profiler, len(findings.pairs.tests))
        except BenchlakeError as error:
            report.notes.append(f"There is no profile: {error}")
    explained = [(row, causes[row.test_id]) for row in worse if row.test_id in causes]
    for row, cause in explained:
        row.suspect = cause.suspect
    report.cause = min((cause for _, cause in explained), key=lambda cause: not cause.suspect, default=None)


def _needs_no_files(trees: WorktreePool, commit: str, findings: Findings) -> bool:
    """True if the benchmark measures something else than the tree, such as an installed copy of the program."""
    if not findings.series or any(each.verdict == BETTER for each in findings.series):
        return False
    try:
        found = trees.measure_without_files(
            commit, lambda readings: [each.series.value_in(readings) for each in findings.series]
        )
    except TestError:
        return False
    ranges = [(abs(each.values).min(), abs(each.values).max()) for each in findings.series]
    return all(
        low / SAME_FACTOR <= abs(value) <= high * SAME_FACTOR for value, (low, high) in zip(found, ranges, strict=True)
    )
