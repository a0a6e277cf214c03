"""What is listed when, and what S3's faults and oddities cost."""

import json
import re
from datetime import UTC, datetime, timedelta

import boto3
import pytest

from benchlake.etl.ingest import pipeline, tally
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import Access, s3_client
from benchlake.etl.workers.executors import Executor
from benchlake.models.settings import Settings
from tests.etl.formats.documents import encode
from tests.lake_state import add_run, assert_whole_runs, state_of, values_of
from tests.raw_files import DAILY, RawFiles, ingest, mrr
from tests.s3_proxy import s3_proxy

NOW = datetime(2026, 2, 1, tzinfo=UTC)


@pytest.fixture
def proxy(bucket, s3_endpoint, monkeypatch):
    with s3_proxy(s3_endpoint) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
        yield server


@pytest.fixture
def raw(bucket, proxy):
    return RawFiles(f"s3://{bucket}/raw")


@pytest.mark.parametrize(
    ("pattern", "fault", "lasts"),
    [
        ("PUT .*/results/", "500 after", False),
        ("PUT .*/results/", "lost answer", False),
        ("PUT .*/current.json", "lost answer", False),
        ("PUT .*/telemetry/", 503, True),
        ("GET .*-rate-mrr.info", 500, True),
        ("GET .*-rate-mrr.info", "cut body", True),
        ("GET .*-rate-mrr.info", "silence", False),
        (f"GET .*prefix=raw/{DAILY}/1/", 500, True),
        ("GET .*prefix=raw/(&|$)", "cut body", True),
    ],
)
@pytest.mark.slow
def test_a_fault_ends_in_a_clean_lake(bucket, proxy, tmp_path, monkeypatch, pattern, fault, lasts):
    if fault == "silence":
        monkeypatch.setattr(s3_client, "READ_TIMEOUT", timedelta(seconds=2))
    raw, lake, spoilt = RawFiles(f"s3://{bucket}/raw"), f"s3://{bucket}/lake", []
    add_run(raw, 1)

    def spoil(request):
        if re.match(pattern, request) and (lasts or not spoilt):
            spoilt.append(request)
            return fault
        return None

    proxy.fault = spoil
    first = ingest(lake, raw.url)
    proxy.fault = lambda request: None
    assert spoilt
    assert first.status == "failed" or not lasts
    assert first.status == "failed" or first.results == 2
    assert_whole_runs(lake, [2])
    assert ingest(lake, raw.url).status == "ok"
    ingest(tmp_path, raw.url)
    assert state_of(lake) == state_of(tmp_path)


def test_builds_are_listed_for_three_days_and_then_in_rotation(raw, proxy, tmp_path):
    builds = set(range(8))
    for build in builds:
        raw.add(build)

    def listed(day, **options):
        proxy.requests.clear()
        assert ingest(tmp_path, raw.url, now=NOW + timedelta(days=day), **options).status == "ok"
        return {int(found[1]) for each in proxy.requests if (found := re.search(rf"prefix=raw/{DAILY}/(\d+)/", each))}

    assert [listed(day) for day in (0, 2, 3)] == [builds] * 3
    assert listed(3) == set()
    assert len(proxy.requests) == 2  # the jobs, and their builds
    week = [listed(day) for day in range(4, 10)]
    assert sorted(build for day in week for build in day) == sorted(builds)
    raw.add(0, "late")
    raw.add(8)
    assert listed(9) == {8}
    assert listed(9, rescan=True) == builds | {8}
    assert listed(9) == {0, 8}
    raw.add(1, "late")
    assert listed(16) == builds | {8}
    assert len(values_of(tmp_path)) == 11


@pytest.mark.parametrize("stray", ["1/logs//a.log", "1//a.log", "/a.log", "1/tests/a//b.log", "1/a\tb.log"])
@pytest.mark.slow
def test_a_stray_key_costs_nothing(raw, bucket, tmp_path, stray):
    raw.add(result=mrr(1))
    client = boto3.client("s3")
    client.put_object(Bucket=bucket, Key=f"raw/{DAILY}/{stray}", Body=b"log")
    client.put_object(Bucket=bucket, Key=f"raw/{DAILY}/2//tests/a.info.json", Body=encode(telemetry=[]))
    report = ingest(tmp_path, raw.url)
    assert (report.errors, report.results, report.rejected) == ([], 2, 0)
    assert sorted(LakeStore(str(tmp_path)).revisions()) == [(DAILY, "1"), (DAILY, "2")]
    assert ingest(tmp_path, raw.url).files == 0


def test_forbidden_files_do_not_keep_other_runs_out(raw, proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(tally, "FAILURES_IN_A_ROW", 1)
    for build in (1, 2):
        raw.add(build, "forbidden")
        raw.add(build)
    proxy.fault = lambda request: 403 if "forbidden" in request else None
    report = ingest(tmp_path, raw.url)
    assert (report.status, report.results) == ("failed", 2)


def test_a_file_that_is_briefly_gone_is_loaded_later(raw, proxy, tmp_path):
    raw.add()
    proxy.fault = lambda request: 404 if ".info.json" in request else None
    assert ingest(tmp_path, raw.url).results == 0
    proxy.fault = lambda request: None
    assert ingest(tmp_path, raw.url).results == 1


@pytest.mark.parametrize("anonymous", [False, True])
def test_the_source_has_its_own_endpoint_and_credentials(
    raw, proxy, bucket, s3_endpoint, tmp_path, monkeypatch, anonymous
):
    key = raw.add().removeprefix(f"s3://{bucket}/")
    boto3.client("s3", endpoint_url=s3_endpoint).put_object_acl(Bucket=bucket, Key=key, ACL="public-read")
    (tmp_path / "keys").write_text("[logs]\naws_access_key_id=reader\naws_secret_access_key=secret\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    with s3_proxy(s3_endpoint) as other:
        source = Source(raw.url, Access(None if anonymous else "logs", other.url, anonymous=anonymous))
        assert pipeline.ingest(LakeStore(f"s3://{bucket}/lake"), [source], Settings(), Executor()).results == 1
    assert all("raw/" in request for request in other.requests)
    assert {each and each.partition("=")[2].partition("/")[0] for each in other.signatures} == {
        None if anonymous else "reader"
    }
    assert all("Credential=testing/" in each for each in proxy.signatures)


def test_the_rest_of_a_pushed_run_is_loaded_however_late_it_comes(raw, tmp_path):
    def put(name):
        document = {"benchlake": 1, "time": "2026-01-01", "results": [{"test": name, "value": 1, "unit": "s"}]}
        raw.put(f"nightly/7/tests/{name}.info.json", json.dumps(document).encode())

    put("environment")
    for day in (0, 4, 5):
        ingest(tmp_path, raw.url, now=NOW + timedelta(days=day))
    put("parse")
    assert ingest(tmp_path, raw.url, now=NOW + timedelta(days=5)).results == 1
