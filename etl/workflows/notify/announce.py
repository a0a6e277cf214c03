"""Claim the news, send it, and record how that went."""

from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from msgspec.structs import replace

from benchlake.etl.lake.lake import Lake
from benchlake.etl.queries.alerts import select_alerts
from benchlake.etl.queries.briefing import STANDING, briefing
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.board import TriagedAlert, load_board
from benchlake.etl.triage.retirements import RETIREMENTS
from benchlake.etl.workflows.notify.digest import Digest, compose
from benchlake.etl.workflows.notify.ledger import DELIVERIES, Delivery, Look, News, find_news, keys_of
from benchlake.etl.workflows.notify.targets import DeliveryError, Target
from benchlake.models.selection import Selection


class Announcer:
    def __init__(
        self, lake: Lake, snapshot: Snapshot, selection: Selection, now: datetime, site: str = "", nightly: bool = False
    ) -> None:
        """`site` is the dashboard's address. A `nightly` digest goes out even without news."""
        self._lake = lake
        self._snapshot = snapshot
        self._now = now
        self._site = site
        self._nightly = nightly
        self._board = load_board(lake, snapshot)
        self._brief = briefing(snapshot, self._board, selection, now, RETIREMENTS.read(lake))
        confirmed = select_alerts(snapshot, self._board, selection, statuses=STANDING)
        self._candidates = TriagedAlert.from_table(confirmed) + TriagedAlert.from_table(self._brief.unconfirmed)

    def preview(self, target: Target | None) -> Digest | None:
        """What `announce` would send. Without a target, what a new one would get."""
        return self._digest(self._news(DELIVERIES.read(self._lake), target.id if target else ""))

    def announce(self, target: Target) -> Digest | None:
        """The digest that was sent, if there was anything to say."""
        attempt = uuid4().hex[:12]
        news = News([], None)

        def claim() -> Delivery:
            keys = tuple(key for alert in news.alerts for key in keys_of(alert))
            return Delivery(target.id, self._now, attempt, "claimed", keys)

        def choose(records: list[Look | Delivery]) -> list[Look | Delivery]:
            nonlocal news
            if news.alerts and claim() in records:  # The write went through, and its answer was lost.
                return []
            news = self._news(records, target.id)
            return [record for record in (news.look, claim() if news.alerts else None) if record]

        def close(outcome: Delivery) -> None:
            DELIVERIES.append(self._lake, [outcome] if outcome.keys else [])

        # The journal is replaced by compare-and-swap, so of two overlapping runs only one gets an alert.
        DELIVERIES.extend(self._lake, choose)
        if (digest := self._digest(news)) is None:
            return None
        try:
            target.send(digest)
        except DeliveryError:
            close(replace(claim(), state="failed"))
            raise
        close(replace(claim(), state="sent"))
        return digest

    def _news(self, records: Sequence[Look | Delivery], target: str) -> News:
        return find_news(self._snapshot, self._board, self._candidates, records, target, self._now)

    def _digest(self, news: News) -> Digest | None:
        if not news.alerts and not self._nightly:
            return None
        return compose(self._brief, news.alerts, self._site, nightly=self._nightly)
