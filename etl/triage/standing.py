"""An alert's status, from what people said of it and what its data have done since."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.triage.records import CLOSED, STATUSES, AlertStatus, Triage
from benchlake.etl.triage.recovery import Recovery

REOPEN_FACTOR = 4
"""A closed alert opens again above this many times the impact that was judged, as with over sixteen times the tests.

By then it is no longer the alert that someone closed.
"""

FixState = Literal["failed", "waiting", "confirmed"]
_FIXES_WORST_FIRST = ("failed", "waiting", "confirmed", None)


class Standing(NamedTuple):
    """The fields are described in `TriagedAlert`."""

    status: AlertStatus
    reopened: bool = False
    fix: FixState | None = None
    fix_mark: Triage | None = None
    """The record that marked it fixed, if `fix` is set."""


def standing_of(
    alert: Alert, triages: Sequence[Triage], recovery: Recovery, has_fix_failed: Callable[[Triage], bool]
) -> Standing:
    """Judge an alert by its records, which are oldest first, and then by its data."""
    latest = {name: record for record in triages if record.status for name in record.ids}
    verdicts = list(dict.fromkeys(latest[name] for name in alert.ids if name in latest))
    verdict = min(verdicts, key=_pressing_and_newest_first, default=None)
    is_recovered = recovery.recovery == "recovered"
    if verdict is None or verdict.status is None:
        return Standing("fixed" if is_recovered else "open")
    if verdict.status not in CLOSED:
        return Standing("fixed" if is_recovered and not _overrules(verdict, recovery) else verdict.status)
    if _has_outgrown(alert, verdicts, is_all_judged=all(name in latest for name in alert.ids)):
        return Standing("fixed") if is_recovered else Standing("open", reopened=True)
    if verdict.status != "fixed" or alert.direction != "regression":
        return Standing(verdict.status)
    if recovery.recovered:
        return Standing("fixed", fix="confirmed", fix_mark=verdict)
    if has_fix_failed(verdict):
        return Standing("open", reopened=True, fix="failed", fix_mark=verdict)
    return Standing("fixed", fix="waiting", fix_mark=verdict)


def most_pressing(parts: Sequence[Standing]) -> Standing:
    """The standing of a merged alert. A closed part must not silence an open one."""
    return min(
        parts, key=lambda each: (STATUSES.index(each.status), _FIXES_WORST_FIRST.index(each.fix), not each.reopened)
    )


def _pressing_and_newest_first(record: Triage) -> tuple[int, float]:
    return STATUSES.index(record.status or "open"), -record.time.timestamp()


def _overrules(verdict: Triage, recovery: Recovery) -> bool:
    """True if someone made the alert active although it had recovered by then."""
    if verdict.newest:
        return verdict.had_recovered
    # The record does not say what its author saw. One who opened it after the recovery must have seen it closed.
    return verdict.status == "open" and bool(recovery.recovered and recovery.recovered < verdict.time)


def _has_outgrown(alert: Alert, verdicts: Sequence[Triage], *, is_all_judged: bool) -> bool:
    """True if a closed alert is much more than what was judged."""
    # Impact grows with the root of the number of tests, so parts add up in squares.
    judged_squares = sum(record.impact**2 for record in verdicts)
    if is_all_judged:
        return alert.impact**2 > REOPEN_FACTOR**2 * judged_squares
    # Analysis has merged it with alerts that nobody judged. It stays closed only if most of it was judged.
    judged_series = sum(record.series for record in verdicts)
    return 2 * judged_series <= alert.series or 2 * judged_squares <= alert.impact**2
