"""The query `failures`: one row for each job and test that failed or was not run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from benchlake.etl.queries.table.options import NoOptions

if TYPE_CHECKING:
    from benchlake.etl.queries.output import Rows
    from benchlake.etl.queries.table.context import ReadContext
    from benchlake.models.selection import Selection


def rows(context: ReadContext, selection: Selection, _options: NoOptions) -> Rows:
    from benchlake.etl.queries.lab.failures import failures
    from benchlake.etl.triage.known_issues import KNOWN_ISSUES

    return failures(context.snapshot, selection, context.journals.read(KNOWN_ISSUES))


def brief_columns(_found: Rows, _options: NoOptions) -> Sequence[str]:
    return ("state", "since", "recent", "job", "test_id", "known_issue", "message")
