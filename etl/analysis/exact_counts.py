"""Which of a snapshot's series are exact counts."""

import numpy as np

from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.alerts.counts import HAS_UNIT_OF_COUNT, IS_SIDE_COUNT, are_exact
from benchlake.models.arrays import Mask


def exact_counts(snapshot: Snapshot) -> Mask:
    """For each series, whether it is a count whose values repeat from run to run. Those are whole, and not rounded."""
    counts = snapshot.series.filter(IS_SIDE_COUNT | HAS_UNIT_OF_COUNT)
    values = snapshot.points.of_spans(counts)["value"].to_numpy()
    is_exact = np.zeros(len(snapshot.series), bool)
    is_exact[counts["series_index"].to_numpy()] = are_exact(values, counts["count"].to_numpy().astype(np.int64))
    return is_exact
