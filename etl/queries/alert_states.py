"""An alert's status, recovery and fix in words. Pages, reports, digests and commands all use these."""

from benchlake.etl.triage.triaged_alerts import TriagedAlert


def status_label(alert: TriagedAlert) -> str:
    """The status, and for a fixed regression how that is known."""
    if alert.status != "fixed":
        return alert.status.replace("_", " ").capitalize()
    if alert.fix:
        return "Fix confirmed" if alert.fix == "confirmed" else "Fixed, awaiting runs"
    return "Recovered" if alert.direction == "regression" else "Fixed"


def recovery_label(alert: TriagedAlert) -> str | None:
    """A few words on the recovery, where `status_label` does not already tell it."""
    if alert.recovery == "partly":
        return f"Partly recovered: {_what_is_left(alert)}"
    if alert.status == "fixed" and alert.recovery != "stopped":
        return None
    labels = {"recovered": "Recovered", "offset": "Offset by another gain", "stopped": "No longer measured"}
    return labels.get(alert.recovery or "")


def state_sentences(alert: TriagedAlert) -> list[str]:
    """What the runs have shown since the regression, and since someone marked it fixed."""
    return [sentence for sentence in (_fix_sentence(alert), _recovery_sentence(alert)) if sentence]


def _fix_sentence(alert: TriagedAlert) -> str | None:
    if alert.fix is None:
        return None
    outcomes = {
        "waiting": "The next runs will confirm that, or open it again.",
        "confirmed": "The runs confirm it.",
        "failed": "The runs since are still worse, so it is open again.",
    }
    outcome = "No run can confirm that." if alert.recovery == "stopped" else outcomes[alert.fix]
    return f"Marked fixed on {alert.fix_marked:%Y-%m-%d}. {outcome}"


def _recovery_sentence(alert: TriagedAlert) -> str | None:
    if alert.recovery == "recovered":
        return f"Recovered: back at the old level, or better, by {alert.recovered:%Y-%m-%d}."
    if alert.recovery == "offset":
        return (
            f"Back at the old level by {alert.recovered:%Y-%m-%d}, but through a gain with another suspect, "
            "so its cause may still be there."
        )
    if alert.recovery == "stopped":
        return "Most of its tests stopped giving values before they recovered."
    return f"{recovery_label(alert)}." if alert.recovery else None


def _what_is_left(alert: TriagedAlert) -> str:
    """Such as `+4.1% left in 3 of 8 series`. A change from zero has no percentage."""
    size = "some" if alert.left_percent is None else f"{alert.left_percent:+.1f}%"
    where = "" if alert.series_left == alert.series else f" in {alert.series_left:,} of {alert.series:,} series"
    return f"{size} left{where}"
