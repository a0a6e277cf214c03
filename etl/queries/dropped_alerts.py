"""What an id stood for, once analysis no longer finds its alert."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from benchlake.etl.analysis.alerts.identity import AlertId, series_anchors
from benchlake.etl.snapshot.tables import Snapshot


class DroppedAlert(NamedTuple):
    explanation: str
    series: pl.DataFrame
    """The rows of `snapshot.series` that it was about, as far as the lake has them."""


def dropped_alert(snapshot: Snapshot, records: Sequence[AlertId], alert_id: str) -> DroppedAlert | None:
    """For an id that no alert has now. None if analysis never gave it out. `records` is what ALERT_IDS holds."""
    name = alert_id.strip().lower()
    if not (own := [record for record in records if record.id == name]):
        return None
    last = own[-1]
    began = datetime.fromtimestamp(last.anchors[0][1], UTC)
    explanation = (
        f"{name} was {'a' if last.confirmed else 'an unconfirmed'} {last.direction} of {began:%Y-%m-%d}. "
        "With the runs and settings of today, analysis finds no change there that is worth an alert."
    )
    trending = snapshot.series.filter("trending")
    newest_results = snapshot.points.results_at((trending["start"] + trending["count"] - 1).to_numpy())
    anchors = series_anchors(snapshot, trending.with_columns(result_index=newest_results))
    return DroppedAlert(
        explanation, trending.filter(pl.Series(anchors, dtype=pl.String).is_in(list(dict(last.anchors))))
    )
