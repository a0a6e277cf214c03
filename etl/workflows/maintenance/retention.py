"""Which results keep their raw telemetry and their profile, however old they are."""

import polars as pl

from benchlake.etl.analysis.causes.of_changes import samples_around
from benchlake.etl.snapshot.tables import Snapshot


def keeps_telemetry(snapshot: Snapshot) -> pl.Series:
    """For each result, whether it is a release's or the evidence of an alert."""
    return _is_release(snapshot) | _is_evidence(snapshot, snapshot.changes.drop_nulls("alert"))


def keeps_profile(snapshot: Snapshot) -> pl.Series:
    """The same for profiles. They also decide which changes form an alert, so each watched change keeps its own."""
    is_watched = snapshot.series["watched"].gather(snapshot.changes["series_index"])
    return _is_release(snapshot) | _is_evidence(snapshot, snapshot.changes.filter(is_watched))


def _is_release(snapshot: Snapshot) -> pl.Series:
    results = snapshot.results
    return results["release"].is_not_null() | snapshot.runs["release"].gather(results["run_index"]).is_not_null()


def _is_evidence(snapshot: Snapshot, changes: pl.DataFrame) -> pl.Series:
    """For each result, whether it is next to one of these changes, or would be read to explain it."""
    indexes = [changes["result_index"], changes["previous_result_index"]]
    indexes += [snapshot.alerts[name].cast(pl.UInt32) for name in ("good_result_index", "bad_result_index")]
    # A series' other changes can only narrow what is read, so taking each by itself covers any choice among them.
    numbered = changes.with_columns(turn=pl.int_range(pl.len()).over("series_index"))
    indexes += [samples_around(snapshot, own)["result_index"] for own in numbered.partition_by("turn")]
    return snapshot.results["result_index"].is_in(pl.concat(indexes).implode())
