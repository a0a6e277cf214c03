"""Storing a result only once, even if its raw file and its row in CSIT's lake are given different testbeds."""

from collections.abc import Sequence

import polars as pl

from benchlake.etl.ingest.runs.rows import IncomingResult
from benchlake.etl.lake.result_ids import IMPORTED


def imported_copies(stored: pl.DataFrame, incoming: Sequence[IncomingResult]) -> set[str]:
    """The ids of a run's imported results whose test also has a raw result that started no earlier."""
    tests = dict(stored.select("result_id", "test_id").iter_rows())
    tests |= {each.result_id: each.result.test_id for each in incoming}
    imported = {}
    raw_starts: dict[str, str] = {}
    for identifier, test_id in tests.items():
        _, start, age, _ = identifier.split("-")
        if age.startswith(str(IMPORTED)):
            imported[identifier] = start
        else:
            raw_starts[test_id] = max(start, raw_starts.get(test_id, ""))
    return {identifier for identifier, start in imported.items() if start <= raw_starts.get(tests[identifier], "")}
