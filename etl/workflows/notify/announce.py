"""Announcing alerts to a target: claim them in the ledger, send the digest, and record the outcome."""

from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from msgspec.structs import replace

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.alerts import select_alerts
from benchlake.etl.queries.briefing import UNRESOLVED_STATUSES, briefing
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.retirements import RETIREMENTS
from benchlake.etl.triage.triaged_alerts import TriagedAlert, load_triaged_alerts
from benchlake.etl.workflows.notify.digest import Digest, compose
from benchlake.etl.workflows.notify.ledger import (
    DELIVERIES,
    Delivery,
    LedgerRecord,
    TargetNews,
    delivery_keys,
    find_news,
)
from benchlake.etl.workflows.notify.targets import DeliveryError, NotifyTarget
from benchlake.models.selection import Selection


class Announcer:
    """Sends each target the selected alerts that it has not been told of."""

    def __init__(
        self,
        lake: LakeStore,
        snapshot: Snapshot,
        selection: Selection,
        now: datetime,
        site: str = "",
        nightly: bool = False,
    ) -> None:
        """`site` is the dashboard's address. A `nightly` digest goes out even without news."""
        self._lake = lake
        self._snapshot = snapshot
        self._now = now
        self._site = site
        self._nightly = nightly
        self._triaged = load_triaged_alerts(lake, snapshot)
        self._brief = briefing(snapshot, self._triaged, selection, now, RETIREMENTS.read(lake))
        confirmed = select_alerts(snapshot, self._triaged, selection, statuses=UNRESOLVED_STATUSES)
        self._candidates = TriagedAlert.from_table(confirmed) + TriagedAlert.from_table(self._brief.unconfirmed)

    def preview(self, target: NotifyTarget | None) -> Digest | None:
        """The digest that `announce` would send, without recording anything. Without a target, a new target's."""
        return self._digest(self._news(DELIVERIES.read(self._lake), target.id if target else ""))

    def announce(self, target: NotifyTarget) -> Digest | None:
        """Send the target its digest and return it, or None if there is nothing to say.

        If the target refuses it, this raises DeliveryError, and the alerts stay due for the next call.
        """
        attempt = uuid4().hex[:12]
        news = self._claim_news(target, attempt)
        if (digest := self._digest(news)) is None:
            return None
        claim = self._claim(target, attempt, news)
        try:
            target.send(digest)
        except DeliveryError:
            self._record_outcome(replace(claim, state="failed"))
            raise
        self._record_outcome(replace(claim, state="sent"))
        return digest

    def _claim_news(self, target: NotifyTarget, attempt: str) -> TargetNews:
        """Find the target's news, and record that this attempt is sending it.

        The ledger is replaced by compare-and-swap, so of two overlapping calls only one gets each alert.
        """
        news = TargetNews([], None)

        def new_records(stored: list[LedgerRecord]) -> list[LedgerRecord]:
            nonlocal news
            # On a retry, the claim may be there already: the write went through, and its answer was lost.
            if news.alerts and self._claim(target, attempt, news) in stored:
                return []
            news = self._news(stored, target.id)
            claim = self._claim(target, attempt, news) if news.alerts else None
            return [record for record in (news.checkpoint, claim) if record]

        DELIVERIES.extend(self._lake, new_records)
        return news

    def _claim(self, target: NotifyTarget, attempt: str, news: TargetNews) -> Delivery:
        keys = tuple(key for alert in news.alerts for key in delivery_keys(alert))
        return Delivery(target.id, self._now, attempt, "claimed", keys)

    def _record_outcome(self, outcome: Delivery) -> None:
        if outcome.keys:  # A nightly digest may have no alerts.
            DELIVERIES.append(self._lake, [outcome])

    def _news(self, records: Sequence[LedgerRecord], target: str) -> TargetNews:
        return find_news(self._snapshot, self._triaged, self._candidates, records, target, self._now)

    def _digest(self, news: TargetNews) -> Digest | None:
        if not news.alerts and not self._nightly:
            return None
        return compose(self._brief, news.alerts, self._site, nightly=self._nightly)
