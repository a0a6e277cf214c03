import pytest

from benchlake.etl.analysis.causes.kinds import CAUSE_KINDS
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot import schemas
from benchlake.etl.snapshot.alerts import ALERTS, Alert


@pytest.fixture(params=["demo", "empty"])
def snapshot(request, demo_lake, tmp_path):
    return load_snapshot(LakeStore(str(demo_lake if request.param == "demo" else tmp_path)))


def test_every_table_has_its_schema(snapshot):
    for name in ("runs", "results", "tests", "stored_series", "series", "levels", "changes", "calibrations"):
        assert getattr(snapshot, name).schema == getattr(schemas, name.upper()), name
    assert snapshot.points.to_table().schema == schemas.POINTS
    assert snapshot.alerts.schema == ALERTS
    evidence = {name: table.schema for name, table in snapshot.evidence.items()}
    assert evidence == {kind.name: kind.schema for kind in CAUSE_KINDS}


def test_alerts_are_the_same_as_records_and_as_a_table(demo_lake):
    table = load_snapshot(LakeStore(str(demo_lake))).alerts
    assert len(table)
    assert Alert.to_table(Alert.from_table(table)).equals(table)
