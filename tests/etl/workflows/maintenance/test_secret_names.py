"""A name loses its secret before it identifies anything, and `verify` brings stored names to the same."""

import json
import random
from contextlib import nullcontext

import pytest

from benchlake import Lake
from benchlake.etl.ingest.context.labels import Labels
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.packs import policy
from benchlake.etl.storage.disk import DiskStorage
from benchlake.models.errors import StorageError
from tests.etl.workflows.maintenance.test_secrets import SECRET, check, files_with_the_secret, storing_secrets, write
from tests.raw_files import ingest

ADDRESS = f"git+https://u:{SECRET}@h/x"
MASKED = "git+https://u:***@h/x"
BEFORE_AND_AFTER_THE_RULE = pytest.mark.parametrize("storing", [nullcontext, storing_secrets])


def require_clean(lake, had_secret=True):
    """`verify` leaves no secret. Whether there was one shows that `storing_secrets` still has its effect."""
    assert bool(files_with_the_secret(lake)) == had_secret
    assert check(lake).status in ("sound", "repaired")
    assert check(lake, reparse=True).findings == []
    assert files_with_the_secret(lake) == []
    assert [path for path in lake.rglob("*") if SECRET in path.name] == []


def values_by(lake, column):
    rows = Lake(lake).measurements()
    return dict(zip(rows[column], rows["value"], strict=True))


def versioned(tmp_path, version):
    (file := tmp_path / "v.csv").write_text(f"test,value,unit,version\na,1,s,{version}\n")
    return file


@BEFORE_AND_AFTER_THE_RULE
@pytest.mark.parametrize(("version", "stored"), [("docker://app:1.2@sha256:abcdef",) * 2, (ADDRESS, MASKED)])
def test_a_build_that_is_named_after_its_version(tmp_path, storing, version, stored):
    file = versioned(tmp_path, version)
    with storing():
        ingest(lake := tmp_path / "lake", file)
    require_clean(lake, storing is storing_secrets and SECRET in version)
    (run,) = LakeStore(str(lake)).revisions()
    assert run.build.endswith(stored)
    assert LakeStore(str(lake)).read_run(run).results["build", "dut_version"].rows() == [(run.build, stored)]
    assert ingest(lake, file).results == 0


def test_a_run_that_was_loaded_again_before_verify_is_kept_once(tmp_path):
    file = versioned(tmp_path, ADDRESS)
    with storing_secrets():
        ingest(lake := tmp_path / "lake", file)
    ingest(lake, file)
    require_clean(lake)
    assert len(LakeStore(str(lake)).revisions()) == 1


def test_runs_that_differ_only_in_a_password_both_stay(tmp_path):
    with storing_secrets():
        for value in (1, 2):
            file = write(tmp_path / "r.json", [{"test": "a", "value": value, "unit": "s"}])
            ingest(lake := tmp_path / "lake", file, build=ADDRESS.replace("@", f"{value}@"))
    require_clean(lake)
    assert values_by(lake, "build") == {MASKED: 1, f"{MASKED} #2": 2}


def test_a_run_with_a_secret_in_its_name_is_not_packed_before_it_is_moved(tmp_path, monkeypatch):
    with storing_secrets():
        results = [{"test": "a", "value": 1, "unit": "s", "time": "2026-01-01"}]
        ingest(lake := tmp_path / "lake", write(tmp_path / "r.json", results), build=ADDRESS)
    monkeypatch.setattr(policy, "FEWEST_PACKED_RUNS", 1)
    require_clean(lake)
    assert values_by(lake, "build") == {MASKED: 1}


def test_a_run_stays_whole_where_nothing_may_be_deleted(tmp_path, monkeypatch):
    def refuse(self, key):
        if not key.startswith("snapshot/"):
            raise StorageError("access denied")

    with storing_secrets():
        ingest(lake := tmp_path / "lake", versioned(tmp_path, ADDRESS))
    before = values_by(lake, "build")
    monkeypatch.setattr(DiskStorage, "delete", refuse)
    verdict = check(lake, reparse=True)
    assert [each.kind for each in verdict.findings if "access denied" in each.cause] == ["skipped"]
    assert SECRET not in str(verdict)
    assert values_by(lake, "build") == before


@BEFORE_AND_AFTER_THE_RULE
def test_options_and_file_names(tmp_path, storing):
    file = write(tmp_path / f"https%3A%2F%2Fu%3A{SECRET}%40h.json", [{"test": "a", "value": 1, "unit": "s"}])
    options = {"job": ADDRESS, "build": ADDRESS, "testbed": ADDRESS, "labels": Labels(ADDRESS, branch=ADDRESS)}
    with storing():
        ingest(lake := tmp_path / "lake", file, **options)
    require_clean(lake, storing is storing_secrets)
    assert list(LakeStore(str(lake)).revisions()) == [(MASKED, MASKED)]
    assert ingest(lake, file, **options).results == 0


@BEFORE_AND_AFTER_THE_RULE
def test_tests_stay_distinct(tmp_path, storing):
    logins = {"": "", "alice@": "alice@", "bob@": "bob@", f"u:{SECRET}@": "u:***@"}
    names = {f"BenchmarkParse/http://{old}h/-2": f"BenchmarkParse/http://{new}h/-2" for old, new in logins.items()}
    names[f"BenchmarkParse/http://u:{SECRET}x@h/-2"] = "BenchmarkParse/http://u:***@h/-2 #2"
    names[f"BenchmarkParse/http://u:{SECRET}y@h/-2"] = "BenchmarkParse/http://u:***@h/-2 #3"
    (file := tmp_path / "go.txt").write_text("".join(f"{name} 1 {n}e9 ns/op\n" for n, name in enumerate(names, 1)))
    with storing():
        ingest(lake := tmp_path / "lake", file, job="j", build="1")
    require_clean(lake, storing is storing_secrets)
    ingest(lake, file, job="j", build="1", replace=True)
    assert len(Lake(lake).measurements()) == len(names)
    assert values_by(lake, "test_id") == {name: n for n, name in enumerate(names.values(), 1)}


@BEFORE_AND_AFTER_THE_RULE
def test_a_variables_value_leaves_a_tests_name(tmp_path, monkeypatch, storing):
    monkeypatch.setenv("API_TOKEN", SECRET)
    monkeypatch.setenv("DB_PASSWORD", "postgres16")
    commands = [{"command": f"mycli --token {SECRET}", "mean": 1}, {"command": "start postgres16", "mean": 2}]
    (file := tmp_path / "h.json").write_text(json.dumps({"results": commands}))
    with storing():
        ingest(lake := tmp_path / "lake", file)
    require_clean(lake, storing is storing_secrets)
    assert values_by(lake, "test_id") == {"mycli --token ***": 1, "start postgres16": 2}


def test_an_alert_keeps_its_id_when_its_job_and_testbed_are_renamed(tmp_path):
    noise = random.Random(1)
    results = [
        {"test": "a", "build": day, "time": f"2026-01-{day:02}", "value": 1 + (day > 12) + noise.gauss(0, 0.01)}
        for day in range(1, 21)
    ]
    with storing_secrets():
        ingest(lake := tmp_path / "lake", write(tmp_path / "r.json", results, job=ADDRESS, testbed=ADDRESS, unit="s"))
    (alert,) = Lake(lake).alerts()["id"]
    require_clean(lake)
    assert list(Lake(lake).alerts()["id"]) == [alert]
