import json
import random

import pytest

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest.in_memory import add_document
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.workflows.gate.check import CheckRequest, check_build
from benchlake.models.settings import Settings

SECONDS = {"Quick": 1.0, "Slow": 1.5, "New": 3.0}


@pytest.mark.parametrize(
    ("cpu", "factor", "status"),
    [("Slow", 1, "pass"), ("Slow", 1.1, "regression"), ("Quick", 1.1, "regression"), ("New", 1, "nothing to judge")],
)
def test_a_build_is_judged_against_its_own_cpu_model(tmp_path, cpu, factor, status):
    noise = random.Random(1)
    builds = [*((model, 1) for model in ["Slow"] * 12 + ["Quick"] * 12), (cpu, factor)]
    results = [
        {"test": "parse", "unit": "s", "value": SECONDS[model] * slowdown * noise.gauss(1, 0.003)}
        | {"build": str(day), "time": f"2026-03-{day:02}T00:00:00Z", "environment": {"cpu": model}}
        for day, (model, slowdown) in enumerate(builds, 1)
    ]
    lake, settings = LakeStore(str(tmp_path)), Settings()
    add_document(lake, json.dumps({"benchlake": 1, "job": "ci", "results": results}).encode(), settings)
    assert check_build(lake, load_snapshot(lake), settings, CheckRequest()).status == status
