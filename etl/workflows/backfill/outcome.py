"""What a backfill found, as data and in words. Steps that pairs confirmed are put on record for their alerts."""

from collections.abc import Iterator, Sequence

import msgspec

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.triaged_alerts import TriagedAlert, TriagedAlerts, load_triaged_alerts
from benchlake.etl.workflows.backfill.journal import BackfillRecord, MergeSearch, Round, skips_in
from benchlake.etl.workflows.backfill.known import Known, Neighbours
from benchlake.etl.workflows.backfill.locating import confirmed_steps, estimate
from benchlake.etl.workflows.backfill.reading import ends_of, results_in_range
from benchlake.etl.workflows.backfill.request import BackfillRequest
from benchlake.etl.workflows.backfill.steps import Step
from benchlake.etl.workflows.bisect.alert_range import record_bisection
from benchlake.etl.workflows.measuring.pairs import PercentChange


class FoundAlert(msgspec.Struct):
    """A confirmed alert within the range."""

    id: str
    direction: str
    title: str
    change_percent: float | None
    last_good: str
    first_bad: str
    drift: bool
    step: PercentChange | None
    """What pairs of measurements showed between the neighbours at which it lies. None if they confirmed none."""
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
            yield f"  Function:  {self.suspect}"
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
    lake: LakeStore,
    request: BackfillRequest,
    snapshot: Snapshot,
    records: Sequence[BackfillRecord],
    known: Known,
    new_runs: int,
    *,
    is_finished: bool,
) -> BackfillOutcome:
    """Record each confirmed step for its alert, and sum up the range."""
    results = results_in_range(request, snapshot)
    position_of = dict(results.select("result_index", "position").rows())
    triaged = load_triaged_alerts(lake, snapshot)
    steps = {}
    for alert in TriagedAlert.from_table(triaged.alerts):
        if alert.confirmed and (ends := ends_of(alert, position_of)):
            steps[alert.id] = _record_step(lake, request, snapshot, records, known, triaged, alert, ends)
    triaged = load_triaged_alerts(lake, snapshot)
    return BackfillOutcome(
        *request.site,
        finished=is_finished,
        commits=known.commits,
        measured=len(+known.runs),
        runs=known.runs.total(),
        new_runs=new_runs,
        skipped={commit: cause for commit, cause in skips_in(records).items() if commit in request.positions},
        alerts=[_found(triaged.require(alert_id), step) for alert_id, step in steps.items()],
        notes=list(_notes(request, records, is_finished=is_finished, is_trending=results["trending"].any())),
    )


def _record_step(
    lake: LakeStore,
    request: BackfillRequest,
    snapshot: Snapshot,
    records: Sequence[BackfillRecord],
    known: Known,
    triaged: TriagedAlerts,
    alert: TriagedAlert,
    ends: Neighbours,
) -> PercentChange | None:
    """If pairs have confirmed the alert's step, record where, and return its size."""
    own = set(snapshot.series[triaged.changes_of(alert)["series_index"]].select("test_id", "metric").rows())
    steps: list[Step] = [step for step in confirmed_steps(known) if step.beside == ends and step.series.name in own]
    if not steps or not (found := estimate(known, steps[0].series, ends)):
        return None
    change = PercentChange.of(found)
    good, bad = (request.line[position] for position in ends)
    place = (good, bad, steps[0].series.name.test_id, change.change_percent)
    tests = {test_id for test_id, _ in own}
    for each in records:
        if isinstance(each, MergeSearch) and each.merge == bad and each.test_id in tests and each.change_percent:
            place = (each.good, each.bad, each.test_id, each.change_percent)
    record_bisection(lake, snapshot, triaged, alert.id, request.repository.root, *place)
    return change


def _found(alert: TriagedAlert, step: PercentChange | None) -> FoundAlert:
    return FoundAlert(
        step=step, **{name: getattr(alert, name) for name in FoundAlert.__struct_fields__ if name != "step"}
    )


def _notes(
    request: BackfillRequest, records: Sequence[BackfillRecord], *, is_finished: bool, is_trending: bool
) -> Iterator[str]:
    """What the user can do to learn more."""
    rounds = [each for each in records if isinstance(each, Round) and each.after in request.positions]
    last_errors = {each.after: each.profile_error for each in rounds}
    if error := next(filter(None, last_errors.values()), None):
        yield f"No profiles, so no function is named: {error}. To try again, give another --profiler."
    if not is_finished:
        yield "The budget is spent. Give the same command again to go on."
    elif not is_trending:
        yield (
            f"Changes were not looked for, as {request.branch} is not the job's trunk. "
            "Name it in the setting `trunk`, and give the same command again."
        )
