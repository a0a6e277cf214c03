"""Judging a build in a lake: its values, its tests, and what could not be judged."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import polars as pl

from benchlake.etl.analysis.causes.kinds import RUNS_EACH_SIDE, may_have_evidence
from benchlake.etl.analysis.causes.of_sides import Explanation, explain_sides
from benchlake.etl.ingest.context.ci import NO_CI, CiBuild
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.workflows.gate import gaps, impossible, lost_values
from benchlake.etl.workflows.gate.allocations import with_allocation_rules
from benchlake.etl.workflows.gate.bad_samples import find_bad_samples
from benchlake.etl.workflows.gate.choice import choose_run
from benchlake.etl.workflows.gate.far_worse import FAR_FACTOR, with_far_worse
from benchlake.etl.workflows.gate.measures import judge_series
from benchlake.etl.workflows.gate.outcomes import FAILS, judge_tests
from benchlake.etl.workflows.gate.samples import comparable_series, read_trials, watched_points
from benchlake.etl.workflows.gate.sides import TEST, BuildSides, ReferenceKind, choose_sides, on_same_cpu
from benchlake.models.causes.cause import Cause
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings

GateStatus = Literal["pass", "regression", "nothing to judge"]
_NO_SERIES = pl.Schema(
    {
        "verdict": pl.String(),
        "inherited": pl.Boolean(),
        "newest_main": pl.Float64(),
        "run_again": pl.Boolean(),
        "test_id": pl.String(),
    }
)


@dataclass(frozen=True)
class CheckRequest:
    """Which build to judge, and how."""

    selection: Selection = field(default_factory=Selection)
    against: ReferenceKind | None = None
    """By default its parent if the build measured one, and otherwise its trend."""
    least_percent: float | None = None
    """Replaces the default least change that counts."""
    subset: bool = False
    """Whether the build left tests out on purpose."""
    ci: CiBuild = NO_CI
    """What CI is building. It only chooses among the builds that the selection leaves."""
    of_files: bool = False
    """Whether the build is result files that the lake does not have. They need not cover the job's other testbeds."""
    job: str | None = None
    """The job that was named for those files."""


@dataclass(frozen=True)
class Judgement:
    """What the gate found in one build."""

    subject: str
    """What the summary calls the build. `reference` is what it calls the other side."""
    reference: str
    series: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_NO_SERIES))
    """One row for each watched series, the worst first."""
    tests: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={"outcome": pl.String, "blamed": bool}))
    """One row for each test that did not simply pass, and for each lost value. Those that fail the build are first."""
    cause: Cause | None = None
    """The cause of all the regressions together, if there is evidence of one."""
    notes: tuple[str, ...] = ()
    """What a reader should know, the gaps first."""
    gaps: tuple[str, ...] = ()
    """A line for each part of the build that could not be judged. With any, it does not pass."""
    lacks_only_history: bool = False
    """Whether the build is sound, so that whatever was not judged lacks only earlier runs on its CPU model."""

    doubts: tuple[str, ...] = ()
    """The gaps that running some tests again would close."""

    @property
    def status(self) -> GateStatus:
        return self.status_allowing(short_trend=False, spikes=False)

    def status_allowing(self, *, short_trend: bool, spikes: bool) -> GateStatus:
        """The status, if a lack of earlier runs or a doubt about spikes is no reason to hold the build back."""
        if (self.series["verdict"] == WORSE).any() or self.tests["blamed"].any():
            return "regression"
        is_judged = self.has_verdicts and self.gaps == self.doubts
        is_excused = short_trend and self.lacks_only_history
        return "pass" if (is_judged or is_excused) and (spikes or not self.doubts) else "nothing to judge"

    @property
    def has_verdicts(self) -> bool:
        """Whether any series had enough values to be judged."""
        return bool((self.series["verdict"] != TOO_FEW).any())

    @property
    def to_run_again(self) -> list[str]:
        """The ids of the tests whose result may be a slowdown or a spike, the worst first."""
        return self.series.filter("run_again")["test_id"].unique(maintain_order=True).to_list()

    @property
    def headline(self) -> str:
        if self.status != "regression" and (tests := len(self.to_run_again)):
            return f"Run {tests:,} test{'s' * (tests > 1)} again"
        if self.status == "nothing to judge":
            return "Not fully judged" if self.has_verdicts else "Nothing to judge"
        return "Regression" if self.status == "regression" else "No regression"


def check_build(
    lake: LakeStore, snapshot: Snapshot, settings: Settings, request: CheckRequest, run: dict[str, Any] | None = None
) -> Judgement:
    """Judge one build. `run` is its row of `snapshot.runs`; by default the request chooses it."""
    if (run := run or choose_run(snapshot, request.selection, request.ci.branch, request.ci.commit)) is None:
        return Judgement("no build", "anything", notes=("The lake has no such build. Ingest it first.",))
    sides = choose_sides(snapshot, run, request.selection, request.against)
    points = watched_points(snapshot, sides, request.selection, settings, request.least_percent)
    points, lost = _find_lost_values(sides, points)
    series, cause = _judge_and_explain(lake, snapshot, sides, points)
    tests = _blamed_first(judge_tests(sides, subset=request.subset), lost)

    faults = _faults_of_build(run, sides, request)
    new_bad_samples, old_bad_samples = find_bad_samples(lake, sides, series)
    doubts = gaps.rare_spikes(series)
    unjudged = (*faults, *gaps.unjudged_series(series), *new_bad_samples, *doubts)
    elsewhere = gaps.trends_elsewhere(snapshot, sides)
    is_sound = not (faults or new_bad_samples or elsewhere or series.is_empty() or FAILS in tests["outcome"])
    return Judgement(
        subject=f"{run['job']} build {run['build']}",
        reference=sides.label,
        series=series,
        tests=tests,
        cause=cause,
        notes=(*unjudged, *elsewhere, *_notes(sides, series), *old_bad_samples),
        gaps=unjudged,
        doubts=tuple(doubts),
        lacks_only_history=is_sound and sides.against == "trend",
    )


def _find_lost_values(sides: BuildSides, points: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The points that can be compared, and the rows of `judge_values` for the values that cannot."""
    points, impossible_points = impossible.split_impossible(points)
    lost = impossible.explain_lost_values(lost_values.judge_values(sides, points), impossible_points)
    # While its direction is in doubt, a change is neither better nor worse.
    redirected = lost.filter(outcome=lost_values.DIRECTION_CHANGED)
    return points.join(redirected, [*TEST, "metric"], "anti"), lost


def _judge_and_explain(
    lake: LakeStore, snapshot: Snapshot, sides: BuildSides, points: pl.DataFrame
) -> tuple[pl.DataFrame, Cause | None]:
    """The `series` and the `cause` of a Judgement."""
    rows, points = comparable_series(sides, points)
    series = judge_series(rows, points, sides.against, partial(read_trials, lake), is_branch=sides.is_branch)
    # The rule for a short trend does not apply against a parent, so there it gets no points.
    series = with_far_worse(series, points if sides.against == "trend" else points.clear(), is_branch=sides.is_branch)
    series = with_allocation_rules(series, points, sides.against)
    series = series.with_columns(pl.col("run_again", "is_rare") & (pl.col("verdict") == UNCLEAR))
    cause, suspects = _explain(lake, snapshot, series.filter(verdict=WORSE), points, sides.against)
    return _worst_first(series.join(suspects, "row", "left")).drop("row"), cause


def _worst_first(series: pl.DataFrame) -> pl.DataFrame:
    verdict_order = pl.col("verdict").cast(pl.Enum([WORSE, BETTER, UNCLEAR, TOO_FEW]))
    # A change from zero has no percentage, and counts as the largest.
    size = pl.col("change_percent").abs().fill_null(float("inf"))
    return series.sort(verdict_order, -size, "row")


def _blamed_first(tests: pl.DataFrame, lost: pl.DataFrame) -> pl.DataFrame:
    """The outcomes of tests and of lost values as one table, with the new tests last."""
    outcomes = pl.concat([tests, lost], how="diagonal_relaxed")
    return outcomes.sort(~pl.col("blamed"), pl.col("outcome") == "new", "outcome", *TEST, "metric")


def _faults_of_build(run: dict[str, Any], sides: BuildSides, request: CheckRequest) -> list[str]:
    """The gaps that a longer history would not close: rejected files, a doubtful trend, and absent testbeds."""
    faults = gaps.rejected_files(run)
    if request.of_files:
        faults += gaps.doubtful_trend(sides, request.job)
    elif not request.subset:
        faults += gaps.absent_testbeds(sides)
    return faults


def _notes(sides: BuildSides, series: pl.DataFrame) -> list[str]:
    """Lines for the summary that do not change the status."""
    notes = []
    if sides.cmp.is_empty():
        notes.append("The build has no selected result.")
    if len(on_same_cpu(sides.ref, sides.cmp)) < len(sides.ref):
        notes.append("The reference ran on another CPU model. Only values from this build's model show the noise.")
    if far := series["far_worse"].sum():
        notes.append(f"Series over {FAR_FACTOR} times worse, which neither noise nor a CPU model explains: {far}.")
    if behind := series["newest_main"].count():
        notes.append(
            f"Series that hold the trend, but are worse than the main branch's newest run: {behind}. "
            "If this branch has that run's commit, it may have undone a gain."
        )
    if inherited := series["inherited"].sum():
        notes.append(
            f"Series that are worse than the trend, as the main branch's newest runs already are: {inherited}."
        )
    all_tags = sides.cmp["tags"].cast(pl.String).str.join(LIST_SEPARATOR).item()
    if "SIMULATED" in all_tags.upper().split(LIST_SEPARATOR):
        notes.append("These results are simulated.")
    return notes


def _explain(
    lake: LakeStore, snapshot: Snapshot, worse: pl.DataFrame, points: pl.DataFrame, against: ReferenceKind
) -> Explanation:
    """The suspect of each regression, and the cause of them all, from the newest runs of each side."""
    # Only runs at the trend's current level stand for it.
    runs_used = pl.col("ref_n").clip(1, RUNS_EACH_SIDE)
    is_newest = pl.col("result_index").rank(descending=True).over("row", "role") <= runs_used
    runs = (
        points.filter(may_have_evidence(snapshot, points["result_index"]))
        .join(worse.select("row", "ref_n"), "row")
        .filter(pl.col("role").is_in(["cmp", "ref" if against == "parent" else "history"]), is_newest)
        .select("row", "result_index", "metric", is_after=pl.col("role") == "cmp")
    )
    return explain_sides(lake, snapshot, worse, runs)
