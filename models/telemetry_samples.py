"""Telemetry samples in columns, as `telemetry.TextBatch` gives them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Integers
from benchlake.models.csit.telemetry_labels import LABELS

LABEL_COLUMNS = (*LABELS, "other_labels")
"""Labels are an open set: those without a column are kept together, as a JSON object."""

Codes = NDArray[np.int32]
LabelSet = tuple[str | None, ...]
"""The values of LABEL_COLUMNS."""


class Samples(NamedTuple):
    """The lines of several results. Each array has one item a line."""

    owner: Codes
    """Which of the texts the line is from."""
    metric: Codes
    label_set: Codes
    """Places in `metrics` and `label_sets`."""
    value: Floats
    time: Integers
    """Milliseconds since the epoch."""
    metrics: list[str]
    label_sets: list[LabelSet]
    bad_lines: NDArray[np.intp]
    """For each text, how many lines were left out."""
