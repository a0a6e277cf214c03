"""A fact that differs from run to run, such as the load, is no change of the machine."""

import pytest

from benchlake import Lake
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.lab.machines import machine_events

KERNEL_CHANGED = "The kernel changed from 6.1 to 6.8."


@pytest.mark.parametrize("runs_a_value", [1, 2])
def test_only_a_lasting_change_is_an_event_or_a_hint(tmp_path, runs_a_value):
    rows = [
        {
            "build": day,
            "time": f"2026-03-{day + 1:02}",
            "value": 1 + (day >= 20) + day % 3 / 99,
            "environment": {"kernel": "6.8" if day >= 20 else "6.1", "load": f"0.{day // runs_a_value}"},
        }
        for day in range(28)
    ]
    Lake(tmp_path).add(rows, test="parse", unit="s", better="lower", job="nightly")
    snapshot = load_snapshot(LakeStore(str(tmp_path)))
    assert snapshot.alerts["hints"].to_list() == [[KERNEL_CHANGED]]
    assert machine_events(snapshot)["text"].to_list() == [KERNEL_CHANGED]
