"""What a query reads from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.settings import Settings

if TYPE_CHECKING:
    from benchlake.etl.triage.triaged_alerts import TriagedAlerts


@dataclass(frozen=True, kw_only=True)
class ReadContext:
    """A lake as one command, one call of `Lake` or one request to the dashboard sees it."""

    lake: LakeStore
    """For what the snapshot does not hold: trials, histograms and telemetry."""
    settings: Settings
    journals: JournalCache
    """`journals.read(JOURNAL)` gives any journal's records, as a rule without a trip to the lake."""
    get_snapshot: Callable[[], Snapshot]
    """Gives the same snapshot at each call. It is a function so that a request can exist while the lake is down."""

    @property
    def snapshot(self) -> Snapshot:
        return self.get_snapshot()

    @cached_property
    def triaged(self) -> "TriagedAlerts":
        """The snapshot's alerts, with what people decided about them."""
        # Imported here, as it brings much of the analysis, and most queries need none of it.
        from benchlake.etl.triage.triaged_alerts import load_triaged_alerts

        return load_triaged_alerts(self.journals, self.snapshot)
