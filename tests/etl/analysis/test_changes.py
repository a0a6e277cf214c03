import json

import numpy as np
import pytest

from tests.etl.analysis.histories import history_of
from tests.raw_files import RawFiles, mrr


def test_the_newest_run_is_listed_only_when_asked_for(benchlake, tmp_path):
    raw, noise = RawFiles(tmp_path / "raw"), np.random.default_rng(0).normal(0, 2e4, 21)
    for build, value in enumerate(np.repeat([1e7, 5e6, 1e7, 9e6, 8e6], [4, 1, 7, 8, 1]) + noise, 1):
        raw.add(build, result=mrr(float(value)))
    raw.ingest(tmp_path / "lake")

    def changes(*options):
        rows = json.loads(benchlake("changes", "--format", "json", *options, cwd=tmp_path).stdout)
        return [(str(row["build"]), row["confirmed"], row["change_percent"]) for row in rows]

    step = ("13", True, pytest.approx(-10, abs=0.5))
    assert changes() == [step]
    assert changes("--unconfirmed") == [step, ("21", False, pytest.approx(-11.1, abs=0.5))]


def test_a_step_below_the_runners_noise_is_an_alert_and_the_measured_values_stay(tmp_path):
    runner = np.random.default_rng(0).normal(1, 0.06, 60)

    def fields(test, build):
        return {"value": runner[build] * (1.06 if test["test"] == "parse" and build >= 40 else 1)}

    snapshot = history_of(tmp_path, [{"test": name} for name in ("load", "parse", "save", "scan")], fields, builds=60)
    (change,) = snapshot.changes.filter("confirmed").to_dicts()
    assert change["alert"] and change["point_index"] == 60 + 40
    assert snapshot.points.values_at(np.arange(60)) == pytest.approx(runner, rel=0.02)
