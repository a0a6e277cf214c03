"""Lakes hold units as they were written if their spelling was not known then."""

import pytest

from benchlake.etl.formats import building, plain_results
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.samples import trials
from benchlake.models.unit_spellings import Conversion
from tests.etl.workflows.gate.lakes import Project, entry


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A step from 10 to 20 `millis`, stored and analysed without converting them."""
    project = Project(tmp_path)
    for value in (10, 20):
        project.add(entry(value=value, unit="millis", better="lower", samples=[value, value + 0.01]), times=8)
    with monkeypatch.context() as patch:
        patch.setattr(building, "conversion", Conversion)
        patch.setattr(plain_results, "main_metric", lambda _: "value")
        patch.setattr(
            "benchlake.etl.analysis.respelling.respell_measure", lambda metric, unit: (metric, Conversion(unit))
        )
        before = project.store()
    assert before.series.select("metric", "unit").rows() == [("value", "millis")]
    (project.alert,) = before.alerts["id"]
    (project.lake / "snapshot/current.json").unlink()
    return project


def test_the_history_joins_and_keeps_its_alert(project):
    for count in (17, 18):  # a new snapshot, and then one that is made from it
        snapshot = project.add(entry(value=20, unit="millis", better="lower")).store()
        assert snapshot.series.select("metric", "unit", "count").rows() == [("time", "s", count)]
        assert snapshot.alerts["id"].to_list() == [project.alert]
        assert project.check().status == "pass"
    assert trials(LakeStore(str(project.lake)), snapshot, [0]) == {(0, "time"): pytest.approx([0.01, 0.01001])}


def test_stored_trials_give_the_gate_its_noise(project):
    judged = project.check(where={"build": "2"}, against="parent")
    assert judged.series.select("noise_from", "verdict").rows() == [("trials", "no clear change")]
    assert judged.series["change_high"].item() < 5
