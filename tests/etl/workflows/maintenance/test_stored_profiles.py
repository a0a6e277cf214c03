"""Profiles outlast withdrawals and repairs, lose their secrets, and go once no result has them."""

import pytest

from benchlake.etl.lake import profiles
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.workflows.maintenance.losses import Acceptance
from benchlake.etl.workflows.maintenance.withdrawal import set_withdrawn
from benchlake.models.errors import DamagedLakeError
from benchlake.models.settings import Settings
from tests.etl.workflows.maintenance.test_secret_names import ADDRESS, MASKED, require_clean
from tests.etl.workflows.maintenance.test_secrets import SECRET, storing_secrets
from tests.etl.workflows.maintenance.test_verify import check
from tests.plain_files import write
from tests.profiled_results import attached, given, profile_files, write_profile
from tests.raw_files import ingest

SCAN = {"parse": {"scan": 5}}


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def store(lake):
    return LakeStore(str(lake))


def load(lake, name="out.json", leaf="scan", job="lab", **options):
    file = lake.parent / "raw" / name
    write_profile(file.parent / "cpu.folded", leaf)
    write(file, job=job, build=1, time="2026-03-01", profile="cpu.folded")
    return ingest(lake, lake.parent / "raw", **options)


def test_a_profile_outlasts_a_withdrawal_and_a_reparse(lake, store):
    load(lake)
    set_withdrawn(store, Settings(), RunId("lab", "1"), "noisy")
    assert check(store, hours_later=2, reparse=True).findings == []
    ingest(lake, lake.parent / "raw", profiles=given(lake.parent / "raw/cpu.folded"))
    assert attached(lake) == {}
    set_withdrawn(store, Settings(), RunId("lab", "1"), None)
    assert attached(lake) == SCAN


@pytest.mark.parametrize(("name", "how"), [("out.json", "damaged"), ("lab/1/tests/out.info.json", "deleted")])
def test_a_lost_profile_is_named_and_loaded_again(lake, store, name, how):
    load(lake, name)
    ingest(lake, lake.parent / "raw")  # which finds the build complete
    (file,) = profile_files(lake)
    if how == "deleted":
        file.unlink()
    else:
        file.write_bytes(file.read_bytes().replace(b"scan", b"scam"))
        with pytest.raises(DamagedLakeError, match="run `benchlake verify`"):
            attached(lake)
    (finding,) = check(store).findings
    assert (finding.kind, finding.url, "lab/1" in finding.cause) == ("lost", str(file), True)
    assert len(list(lake.glob("damaged/profiles/*/*"))) == (how == "damaged")
    assert attached(lake) == {"parse": None}
    check(store, acceptance=Acceptance("ci", "gone"))
    assert [each.kind for each in check(store).findings] == ["accepted"]
    assert ingest(lake, lake.parent / "raw").profiles == 1
    assert (check(store).findings, attached(lake)) == ([], SCAN)


def test_a_replaced_profile_goes_after_an_hour(lake, store):
    load(lake, leaf="old")
    load(lake, replace=True)
    assert check(store).findings == []
    assert check(store, hours_later=2, dry_run=True).status == "repaired"
    assert len(profile_files(lake)) == 2
    assert [each.cause for each in check(store, hours_later=2).findings] == ["no result has this profile"]
    assert (len(profile_files(lake)), attached(lake)) == (1, SCAN)


def test_profiles_stay_while_a_results_file_may_be_restored(lake, store):
    load(lake)
    (file,) = lake.glob("results/*/*.parquet")
    backup = file.read_bytes()
    file.write_bytes(b"damaged")
    assert check(store, hours_later=2).status == check(store, hours_later=4).status == "lost"
    file.write_bytes(backup)
    assert attached(lake) == SCAN


@pytest.mark.parametrize("was_stored", [False, True])
def test_a_secret_leaves_a_function_s_name(lake, monkeypatch, was_stored):
    if not was_stored:
        monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    load(lake, leaf=f"run-{SECRET}")
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    require_clean(lake, was_stored)
    assert attached(lake) == {"parse": {"run-***": 5}}


def test_profiles_move_with_a_job_that_has_a_secret_in_its_name(lake):
    with storing_secrets():
        load(lake, job=ADDRESS)
    assert SECRET in next(iter(profiles.stored_profiles(LakeStore(str(lake))))).job
    require_clean(lake)
    assert attached(lake, "job") == {MASKED: {"scan": 5}}
