import json

import numpy as np
import pytest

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
