"""Parsing a run's stored sources again, so that a parser fix reaches results whose raw files have expired."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import polars as pl

from benchlake.etl.formats.stored_sources import read_stored_source
from benchlake.etl.ingest.context.labels import Labels
from benchlake.etl.ingest.runs.rows import IncomingResult, NewRows
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.result_ids import slot, slot_of
from benchlake.etl.lake.schemas import ROW_ORDER
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Histogram, Origin, Result

# A stored source lacks these parts, so parsing it cannot find their damage again.
_ABOUT_REMOVED_PARTS = re.compile(r"^telemetry|^histogram |\.hdrh\b")


def reparse(
    run: RunId, results: pl.DataFrame, histograms: pl.DataFrame, skipped: Collection[str]
) -> tuple[pl.DataFrame, list[str]]:
    """The results as today's parser reads them, and a line for each that is kept because it no longer parses.

    Results whose ids are in `skipped`, and those without a source, stay as they are.
    """
    encoded = defaultdict(list)
    for identifier, *histogram in histograms.select("result_id", "name", "hdrh").rows():
        encoded[identifier].append(Histogram(*histogram))
    arrivals = []
    stored_damage = {}
    refused = []
    taken_slots = set(map(slot_of, results["result_id"]))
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
        stored_damage[identifier] = row["damage"]
        place = (row["testbed"], row["side"], row["repeat"])
        profile = row["profile"]
        samples = row["telemetry_samples"]
        arrivals.append(IncomingResult(identifier, row["source_key"], place, result, samples, profile=profile))
        # Two tests of one name were once stored as one. The second gets a row of its own.
        for other in namesakes:
            if (own_slot := slot(other.test_id, place)) not in taken_slots:
                taken_slots.add(own_slot)
                other_id = own_slot + identifier.removeprefix(slot_of(identifier))
                stored_damage[other_id] = []
                arrivals.append(IncomingResult(other_id, row["source_key"], place, other, profile=profile))
    if not arrivals:
        return results, refused
    rows = NewRows(run, arrivals)
    list(rows.histograms())  # Decoding them adds their percentiles to the results.
    # A note of damage stays if it is found again, or if it is about a part that cannot be read again.
    for arrival in arrivals:
        found = arrival.result.damage
        kept_notes = [
            note for note in stored_damage[arrival.result_id] if note in found or _ABOUT_REMOVED_PARTS.search(note)
        ]
        arrival.result.damage = kept_notes + [note for note in found if note not in kept_notes]
    run_columns = (pl.lit(results[name][0], results[name].dtype).alias(name) for name in ("run_duration", "withdrawn"))
    kept = results.filter(~pl.col("result_id").is_in(list(stored_damage)))
    return pl.concat([kept, _keep_null_parameters(rows.results(), results).with_columns(run_columns)]).sort(
        ROW_ORDER
    ), refused


def _keep_null_parameters(parsed: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Leave a result that was stored without parameters as it is, since the snapshot fills them in.

    Otherwise every run from before the `parameters` column would count as repaired, and be written again.
    """
    old = stored.filter(pl.col("parameters").is_null())
    is_new = ~pl.col("result_id").is_in(old["result_id"].implode())
    has_csit_suite = pl.col("area").is_not_null()
    return parsed.with_columns(pl.when(is_new).then("parameters"), pl.when(is_new | has_csit_suite).then("suite"))


def _parse(row: dict[str, Any]) -> list[Result]:
    """The row's own result, then any namesakes that its source turns out to have."""
    origin = Origin(row["source_key"], row["testbed"], row["start_time"])
    own = read_stored_source(row["source"], row["test_id"], origin)
    for result in own:
        # These may have come from options or from CI, which the source does not record.
        Labels(row["dut_version"], row["commit"], None, row["repository"], row["release"]).supply(result)
        result.branch = row["branch"] or result.branch
        result.commit_time = row["commit_time"] or result.commit_time
        result.pull_request = row["pull_request"] or result.pull_request
    return own
