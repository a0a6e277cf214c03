"""A kind of cause that is added to the table reaches alerts and the gate, with no other change."""

import polars as pl
import pytest

from benchlake.cli import main
from benchlake.etl.analysis import refresh
from benchlake.etl.analysis.alerts import assemble
from benchlake.etl.analysis.causes import kinds
from benchlake.etl.analysis.causes.kind import CauseKind
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.workers.executors import Executor
from benchlake.models.causes.cause import Cause
from benchlake.models.settings import Settings
from tests.etl.analysis.histories import STEP, ingest_history


class Durations(CauseKind):
    name = "durations"
    schema = pl.Schema({"change": pl.UInt64, "before": pl.Float64, "after": pl.Float64})
    reads = 0

    def covers(self):
        return pl.col("duration").is_not_null()

    def read(self, lake, results):
        self.reads += 1
        return results.select("result_index", "duration")

    def compare(self, samples):
        duration = pl.col("duration")
        return samples.group_by("change").agg(
            before=duration.filter(~pl.col("is_after")).mean(), after=duration.filter("is_after").mean()
        )

    def describe(self, compared, changes):
        return Cause(f"The test took {compared['after'].mean() / compared['before'].mean():.1f} times as long.")


def add_kind(monkeypatch):
    added = Durations()
    table = (*kinds.CAUSE_KINDS, added)
    for module in (kinds, assemble, refresh):
        monkeypatch.setattr(module, "CAUSE_KINDS", table)
    return added


def test_it_explains_stored_alerts_and_is_read_once(tmp_path, monkeypatch):
    lake, before = ingest_history(tmp_path, [{"test": "parse"}], lambda test: 2)
    assert before.alerts["cause"].to_list() == [""]
    added = add_kind(monkeypatch)
    for settings in (Settings(), Settings(least_alert_percent=1)):
        refresh.refresh_snapshot(lake, settings, Executor())
        after = load_snapshot(lake, settings)
        assert after.alerts.select("id", "cause").rows() == [
            (before.alerts["id"][0], "The test took 2.0 times as long.")
        ]
    assert added.reads == 1


def test_it_explains_a_regression_in_the_gate(tmp_path, monkeypatch, capsys):
    ingest_history(tmp_path, [{"test": "parse"}], lambda test: 2, builds=STEP + 1)
    add_kind(monkeypatch)
    with pytest.raises(SystemExit, match="3"):
        monkeypatch.setattr("sys.argv", ["benchlake", "check", "--lake", str(tmp_path / "lake")])
        main()
    assert "### Cause\n\nThe test took 2.0 times as long." in capsys.readouterr().out


def test_the_order_of_its_rows_does_not_reach_the_snapshot(tmp_path, monkeypatch):
    lake, snapshot = ingest_history(tmp_path, [{"test": "parse"}], lambda test: 2)
    samples = pl.DataFrame({"change": 0, "is_after": [False, True], "result_index": [0, 1], "metric": "time"})
    added = add_kind(monkeypatch)
    rows = pl.DataFrame({"change": 0, "before": [3.0, 1.0, 2.0], "after": 1.0})
    monkeypatch.setattr(added, "compare", lambda samples: rows)
    assert kinds.gather_evidence(lake, snapshot, samples)["durations"]["before"].to_list() == [1, 2, 3]
