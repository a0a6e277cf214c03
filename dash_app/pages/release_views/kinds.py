"""Box plots of the kinds of test that measure something other than a packet rate."""

import polars as pl

from dash_app.pages.release_views.boxes import Boxes
from etl.queries.release_values import release_series
from etl.queries.selection import Selection
from etl.snapshot.tables import Snapshot


class Prefixed(Boxes):
    """The metrics whose names start with `family`."""

    def _series(self, snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
        if not selection.values("metric"):
            return release_series(snapshot, selection, self.usual)
        return release_series(snapshot, selection).filter(pl.col("metric").cast(pl.String).str.starts_with(self.family))


class Offloaded(Boxes):
    """With segmentation offload the rate is in bits, since packets have no fixed size."""

    def _series(self, snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
        return release_series(snapshot, selection, self.usual).filter(unit="bps")


reconf = Prefixed("reconf", ("reconf_loss_time", "reconf_loss_packets"))
hoststack = Prefixed("hoststack", ("hoststack_rate", "hoststack_bandwidth", "hoststack_latency"))
gso = Offloaded("gso", ("mrr",))
