"""What goes into a download of a comparison."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from benchlake.etl.queries.comparisons.engine import Comparison
from benchlake.etl.triage.signoffs import SignedFinding

DECISION_COLUMNS = ("decision", "reason", "bug", "decided_by")
REMARK_COLUMNS = ("note", *DECISION_COLUMNS)
"""What people said of a row, and of its finding."""


class ListedRows(NamedTuple):
    comparison: Comparison
    rows: pl.DataFrame
    """Those to list, in their order, with REMARK_COLUMNS."""
    counted: pl.DataFrame
    """Those that the summary counts, as the page's tiles do."""
    findings: Callable[[], Sequence[SignedFinding]]
    """Only the forms for people list them, and they are costly to find."""
