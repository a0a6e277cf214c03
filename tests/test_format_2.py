"""Every version must open tests/fixtures/lake-format-2, a lake of made-up results. Never write that folder anew.

Builds 1 to 4 are in a pack: 1 is pruned, 2 has an amendment, and 3 is withdrawn. Build 5 has its own files.
"""

import shutil
from datetime import UTC, datetime

import pandas as pd

from benchlake import Lake
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.repair import VerifyOptions
from benchlake.etl.workflows.maintenance.verify import verify
from benchlake.models.settings import Settings
from tests.conftest import CHECKOUT

VALUES = [1e6, 2e6, 4e6, 5e6, 6e6]


def test_it_opens_whole_and_is_sound(tmp_path):
    lake = shutil.copytree(CHECKOUT / "tests/fixtures/lake-format-2", tmp_path / "lake")
    assert sorted(Lake(lake).measurements(metric="mrr")["value"]) == VALUES
    assert set(Lake(lake).telemetry()["build"]) == {"4"}
    report = verify(LakeStore(str(lake)), Settings(), Executor(), VerifyOptions(datetime.now(UTC)))
    assert [finding for finding in report.findings if "/snapshot/" not in finding.url] == []
    assert sorted(pd.read_parquet(lake / "measurements", filters=[("metric", "==", "mrr")])["value"]) == VALUES
