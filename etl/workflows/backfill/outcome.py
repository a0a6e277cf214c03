"""What a backfill found, as data and in words. Steps that pairs confirmed are put on record for their alerts."""

from collections.abc import Iterator, Sequence

import msgspec

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.triaged_alerts import TriagedAlert, TriagedAlerts, load_triaged_alerts
from benchlake.etl.workflows.backfill.journal import BackfillRecord, MergeSearch, Round, skips_in
from benchlake.etl.workflows.backfill.locating import ConfirmedStep, confirmed_steps
from benchlake.etl.workflows.backfill.reading import RangeState, alerts_within
from benchlake.etl.workflows.backfill.request import BackfillRequest
from benchlake.etl.workflows.backfill.steps import noise_of
from benchlake.etl.workflows.bisect.alert_range import record_bisection
from benchlake.etl.workflows.measuring.pairs import PercentChange, percent

VISIBLE_DEVIATIONS = 3
"""A survey finds most steps of this many times the noise, and few of half as many."""


class PairedStep(msgspec.Struct):
    """What pairs of measurements showed between two neighbours."""

    test_id: str
    metric: str
    change: PercentChange

    def __str__(self) -> str:
        return f"{self.metric} of {self.test_id} changes by {self.change}"


class FoundAlert(msgspec.Struct):
    """A confirmed alert within the range."""

    id: str
    direction: str
    title: str
    change_percent: float | None
    last_good: str
    first_bad: str
    drift: bool
    step: PairedStep | None
    """None if pairs have confirmed no step where it lies."""
    suspect: str | None
    cause: str
    culprit: str | None
    culprit_subject: str | None

    def lines(self) -> Iterator[str]:
        size = "from 0" if self.change_percent is None else f"{self.change_percent:+.1f}%"
        yield f"{self.direction.capitalize()} {self.id}: {self.title}, {size}"
        if self.culprit:
            yield f"  Commit:    {self.culprit[:12]} {self.culprit_subject or ''}".rstrip()
        else:
            yield f"  Commits:   {self.last_good[:12]}..{self.first_bad[:12]}"
        if self.suspect:
            yield f"  Suspect:   {self.suspect}"
        if self.cause:
            yield f"  Cause:     {self.cause}"
        without_step = "none, as the change is gradual" if self.drift else "they have not confirmed a step here"
        yield f"  Pairs:     {self.step or without_step}"


class BackfillOutcome(msgspec.Struct):
    """The state of a range after a backfill. `--json` prints these fields."""

    job: str
    testbed: str
    finished: bool
    """False if the budget ran out first."""
    commits: int
    measured: int
    """How many of the commits have runs."""
    runs: int
    new_runs: int
    skipped: dict[str, str]
    """The commits that could not be measured, each with the cause."""
    alerts: list[FoundAlert]
    notes: list[str]

    def lines(self) -> Iterator[str]:
        """The report for a person."""
        for alert in self.alerts:
            yield from alert.lines()
            yield ""
        if not self.alerts:
            yield "No alert in this range."
        yield (
            f"Commits measured: {self.measured} of {self.commits}, in the job {self.job}. "
            f"Skipped: {len(self.skipped)}. Runs: {self.runs}, of which {self.new_runs} are new."
        )
        yield from self.notes


def conclude(
    lake: LakeStore, request: BackfillRequest, state: RangeState, new_runs: int, *, is_finished: bool
) -> BackfillOutcome:
    """Record each confirmed step for its alert, and sum up the range."""
    triaged = load_triaged_alerts(lake, state.snapshot)
    steps = _steps_of_alerts(state, triaged)
    for alert_id, step in steps.items():
        if step:
            place = _narrowest_place(request, state.records, step)
            record_bisection(lake, state.snapshot, triaged, alert_id, request.repository.root, *place)
    narrowed = load_triaged_alerts(lake, state.snapshot)
    return BackfillOutcome(
        job=request.site.job,
        testbed=request.site.testbed,
        finished=is_finished,
        commits=state.known.commits,
        measured=len(+state.known.runs),
        runs=state.known.runs.total(),
        new_runs=new_runs,
        skipped={commit: cause for commit, cause in skips_in(state.records).items() if commit in request.positions},
        alerts=[_found(narrowed.require(alert_id), step) for alert_id, step in steps.items()],
        notes=list(_notes(request, state, is_finished=is_finished)),
    )


def _steps_of_alerts(state: RangeState, triaged: TriagedAlerts) -> dict[str, ConfirmedStep | None]:
    """For each alert of the range, the largest of its steps that pairs have confirmed."""
    confirmed = confirmed_steps(state.known)
    steps = {}
    for alert_id, sides in alerts_within(triaged.alerts, state.results).items():
        alert = triaged.require(alert_id)
        changes = triaged.changes_of(alert).filter(direction=alert.direction)
        names = state.snapshot.series[changes["series_index"]].select("test_id", "metric").rows()
        own = (step for step in confirmed if step.neighbours.hold(sides) and step.series.name in names)
        steps[alert_id] = next(own, None)
    return steps


def _narrowest_place(
    request: BackfillRequest, records: Sequence[BackfillRecord], step: ConfirmedStep
) -> tuple[str, str, str, float]:
    """The good and the bad commit, the test, and the change in percent. At a merge, they may be of its branch."""
    good, bad = (request.line[position] for position in step.neighbours)
    test_id = step.series.name.test_id
    for each in records:
        if isinstance(each, MergeSearch) and (each.merge, each.test_id) == (bad, test_id) and each.change_percent:
            return each.good, each.bad, test_id, each.change_percent
    return good, bad, test_id, percent(step.gap.size)


def _found(alert: TriagedAlert, step: ConfirmedStep | None) -> FoundAlert:
    fields = {name: getattr(alert, name) for name in FoundAlert.__struct_fields__ if name != "step"}
    paired = PairedStep(*step.series.name, PercentChange.of(step.gap)) if step else None
    return FoundAlert(step=paired, **fields)


def _notes(request: BackfillRequest, state: RangeState, *, is_finished: bool) -> Iterator[str]:
    """What the user can do to learn more."""
    rounds = [each for each in state.records if isinstance(each, Round) and each.after in request.positions]
    last_errors = {each.after: each.profile_error for each in rounds}
    if error := next(filter(None, last_errors.values()), None):
        yield f"No profiles, so no function is named: {error}. To try again, give another --profiler."
    if not is_finished:
        yield "The budget is spent. Give the same command again to go on."
    elif not state.results["trending"].any():
        yield (
            f"Changes were not looked for, as {request.branch} is not the job's trunk. "
            "Name it in the setting `trunk`, and give the same command again."
        )
    elif noisiest := max(state.known.series, key=noise_of, default=None):
        hidden = VISIBLE_DEVIATIONS * noise_of(noisiest)
        if hidden > noisiest.least_size:
            yield (
                f"A change under about {100 * hidden:.0f}% can hide in the noise of {noisiest.name.test_id}, "
                f"{noisiest.name.metric}. More --samples show smaller ones."
            )
