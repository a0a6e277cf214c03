"""The profiles that result files name reach the lakes in which `check` judges them."""

import pytest

from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.lake.profiles import read_profiles
from benchlake.etl.workflows.gate import candidate, files
from benchlake.etl.workflows.gate.check import CheckRequest, check_build
from benchlake.models.settings import Settings
from tests.plain_files import entry, write
from tests.profiled_results import leaves_of, write_profile
from tests.raw_files import ingest


@pytest.mark.parametrize("module", [files, candidate])
def test_both_sides_have_their_profiles(tmp_path, lake, monkeypatch, caplog, module):
    paths = []
    for side in ("old", "new"):
        write_profile(tmp_path / side / "cpu.folded", side)
        entries = (entry(profile="cpu.folded"), entry(test="other", profile="missing.folded"))
        paths.append(write(tmp_path / side / "out.json", *entries, build=side))
    seen = []

    def judge(store, snapshot, *arguments):
        seen.extend(leaf for each in read_profiles(store, snapshot.results).values() for leaf in leaves_of(each))
        return check_build(store, snapshot, *arguments)

    monkeypatch.setattr(module, "check_build", judge)
    if module is files:
        files.check_files(*paths, Settings(), CheckRequest())
    else:
        ingest(lake, paths[0])
        candidate.check_candidate(paths[1], Settings(lake=str(lake)), IngestOptions(), CheckRequest())
    assert sorted(seen) == ["new", "old"]
    assert "new/missing.folded: results go without this profile" in caplog.text
