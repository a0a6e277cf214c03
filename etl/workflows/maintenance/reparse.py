"""Parsing a run's stored sources again, so that a parser fix reaches results whose raw files have expired."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import polars as pl

from benchlake.etl.formats import plain, read_records
from benchlake.etl.formats.decoding import decode_json
from benchlake.etl.ingest.labels import Labels
from benchlake.etl.ingest.rows import Arrival, NewRows
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.result_ids import slot, slot_of
from benchlake.etl.lake.schemas import ROW_ORDER
from benchlake.models.credentials import MASK
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Histogram, Origin, Result
from benchlake.models.secret_names import rename

# A stored source lacks these parts, so parsing it cannot find their damage again.
_ABOUT_REMOVED_PARTS = re.compile(r"^telemetry|^histogram |\.hdrh\b")


def reparse(
    run: RunId, results: pl.DataFrame, histograms: pl.DataFrame, skipped: Collection[str]
) -> tuple[pl.DataFrame, list[str]]:
    """The results as today's parser reads them, and a line for each that is kept because it no longer parses."""
    encoded = defaultdict(list)
    for identifier, *histogram in histograms.select("result_id", "name", "hdrh").rows():
        encoded[identifier].append(Histogram(*histogram))
    arrivals = []
    notes = {}
    refused = []
    taken = set(map(slot_of, results["result_id"]))
    for row in results.drop("measurements").iter_rows(named=True):
        identifier = row["result_id"]
        if not row["source"] or identifier in skipped:
            continue
        try:
            result, *namesakes = _parse(row)
        except UnreadableFileError as error:
            refused.append(f"{row['source_key']} no longer parses, so its result stays as it is: {error}")
            continue
        result.source = row["source"]
        result.histograms = encoded[identifier]
        notes[identifier] = row["damage"]
        place = (row["testbed"], row["side"], row["repeat"])
        arrivals.append(Arrival(identifier, row["source_key"], place, result, row["telemetry_samples"]))
        # Two tests of one name were once stored as one. The second gets a row of its own.
        for other in namesakes:
            if (own_slot := slot(other.test_id, place)) not in taken:
                taken.add(own_slot)
                other_id = own_slot + identifier.removeprefix(slot_of(identifier))
                notes[other_id] = []
                arrivals.append(Arrival(other_id, row["source_key"], place, other))
    if not arrivals:
        return results, refused
    rows = NewRows(run, arrivals)
    list(rows.histograms())  # adds the percentiles
    for arrival in arrivals:
        found = arrival.result.damage
        standing = [note for note in notes[arrival.result_id] if note in found or _ABOUT_REMOVED_PARTS.search(note)]
        arrival.result.damage = standing + [note for note in found if note not in standing]
    of_run = (pl.lit(results[name][0], results[name].dtype).alias(name) for name in ("run_duration", "withdrawn"))
    kept = results.filter(~pl.col("result_id").is_in(list(notes)))
    return pl.concat([kept, rows.results().with_columns(of_run)]).sort(ROW_ORDER), refused


def _parse(row: dict[str, Any]) -> list[Result]:
    """The row's own result, then any that its source turns out to have under the same name and a number."""
    test_id = row["test_id"]
    source = row["source"].encode()
    origin = Origin(row["source_key"], row["testbed"], row["start_time"])
    # Read as a file, the rows that an earlier version joined could be parted or refused.
    is_plain = source.startswith(b'{"benchlake":')
    records = [plain.read_source(decode_json(source), origin)] if is_plain else read_records(source, origin)
    results = [record for record in records if isinstance(record, Result)]
    own = [result for result in results if result.test_id == test_id][:1]
    if not own and len(results) == 1 and MASK in test_id + results[0].test_id:  # a source is masked, but not numbered
        rename(results[0], test_id)
        own = results[:1]
    if not own:
        raise UnreadableFileError(f"it has no result of {test_id}")
    own += [result for result in results if result.test_id.startswith(f"{test_id} #")]
    for result in own:
        # These may have come from options or from CI, which the source does not record.
        Labels(row["dut_version"], row["commit"], None, row["repository"], row["release"]).supply(result)
        result.branch = row["branch"] or result.branch
        result.commit_time = row["commit_time"] or result.commit_time
        result.pull_request = row["pull_request"] or result.pull_request
    return own
