"""No secret reaches a lake, and `verify` removes those that did."""

import json
import os
import random
import zlib
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from benchlake import Lake
from benchlake.etl.ingest import history
from benchlake.etl.ingest.context.labels import Labels
from benchlake.etl.lake import commit
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.triage import records
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.repair import VerifyOptions
from benchlake.etl.workflows.maintenance.verify import verify
from benchlake.models.settings import Settings
from tests.raw_files import RawFiles, ingest, sample

SECRET = "Zq8xV3kPw7Lm"
CLEAN = "https://git.example.org/team/app.git"
ADDRESSES = [
    CLEAN.replace("//", f"//bot:{SECRET}@"),
    CLEAN.replace("//", f"//{SECRET}@"),
    CLEAN.replace("//", f"//bot:a@b/#? \"'{SECRET}@"),
    f"{CLEAN}?private_token={SECRET}",
]


def decoded(path):
    data = path.read_bytes()
    if path.suffix == ".zz":
        return zlib.decompress(data).decode()
    if not data.endswith(b"PAR1"):
        return data.decode(errors="replace")
    # As dictionaries, which may hold texts that no row uses.
    file = pq.ParquetFile(
        path, read_dictionary=[each.name for each in pq.read_schema(path) if not each.type.num_fields]
    )
    table = file.read()
    unused = [
        chunk.dictionary.to_pylist() for column in table for chunk in column.chunks if hasattr(chunk, "dictionary")
    ]
    footer = {key.decode(): value.decode() for key, value in (file.metadata.metadata or {}).items()}
    manifest = Manifest.from_footer(footer, "") if "benchlake.manifest" in footer else None
    return str((table.to_pylist(), unused, manifest))


def files_with_the_secret(lake):
    paths = (path for path in Path(lake).rglob("*") if path.is_file())
    return sorted(str(path.relative_to(lake)) for path in paths if SECRET in decoded(path))


def check(lake, **options):
    return verify(LakeStore(str(lake)), Settings(), Executor(), VerifyOptions(datetime.now(UTC), **options))


def write(path, results, **shared):
    path.write_text(json.dumps({"benchlake": 1, "job": "nightly", "results": results, **shared}))
    return path


@contextmanager
def storing_secrets():
    """Write as versions before the rule did."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(commit, "redacted_table", lambda table: table)
        patch.setattr(commit, "redacted_manifest", lambda manifest: manifest)
        patch.setattr("benchlake.etl.ingest.history.without_secrets", lambda line, sources: line)
        patch.setattr(records, "redact", lambda text: text)
        patch.setattr("benchlake.etl.formats.clean_results", lambda *_: None)
        patch.setattr("benchlake.etl.ingest.context.options.redact", str)
        patch.setattr("benchlake.etl.ingest.discovery.key_layout.redact", str)
        yield


@pytest.mark.parametrize("address", ADDRESSES)
@pytest.mark.parametrize("is_in_file", [True, False])
def test_a_repository_loses_its_credentials(tmp_path, address, is_in_file):
    results = [{"test": "clone", "passed": False, "message": f"cannot clone {address}"}]
    shared = {"environment": {"remote": address}} | ({"repository": address} if is_in_file else {})
    file, lake = write(tmp_path / "r.json", results, build=1, **shared), tmp_path / "lake"
    labels = Labels() if is_in_file else Labels(repository=address)
    assert ingest(lake, file, labels=labels).results == 1
    assert files_with_the_secret(lake) == []
    (run,) = LakeStore(str(lake)).revisions()
    assert LakeStore(str(lake)).read_run(run).results["repository"].to_list() == [CLEAN]
    assert ingest(lake, file, labels=labels).results == 0
    assert check(lake, reparse=True).findings == []


def test_telemetry_messages_and_rejections_lose_theirs(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    raw = RawFiles(tmp_path / "raw")
    raw.add(telemetry=[sample(1, "up", dsn=f"postgres://app:other-{SECRET}@db/app"), sample(1, "up", own=SECRET)])
    raw.add(name="failed", passed=False, message=f"denied: {SECRET}")
    raw.add(name="rejected", start_time=f"https://a:{SECRET}@b/")
    report = ingest(tmp_path / "lake", raw.url)
    assert (report.results, report.rejected) == (2, 1)
    (run,) = (lake := LakeStore(str(tmp_path / "lake"))).revisions()
    assert len(lake.read_rows("telemetry", run)) == 2
    assert files_with_the_secret(tmp_path / "lake") == []


def test_verify_needs_no_variable_that_a_message_spells_out(tmp_path):
    message = f"+ RETRIES=12 KEY=user-1 DEPLOY_TOKEN='{SECRET}' deploy\n{SECRET} was refused"
    with storing_secrets():
        ingest(tmp_path / "lake", write(tmp_path / "r.json", [{"test": "a", "passed": False, "message": message}]))
    assert files_with_the_secret(tmp_path / "lake")
    check(tmp_path / "lake")
    assert files_with_the_secret(tmp_path / "lake") == []
    (run,) = (lake := LakeStore(str(tmp_path / "lake"))).revisions()
    assert lake.read_run(run).results["message"].to_list() == [message.replace(SECRET, "***")]


def test_a_password_that_names_a_test_is_an_ordinary_word(tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    file = write(tmp_path / "r.json", [{"test": "postgres insert", "passed": False, "message": "postgres is down"}])
    ingest(tmp_path / "lake", file)
    (run,) = (lake := LakeStore(str(tmp_path / "lake"))).revisions()
    assert lake.read_run(run).results["message"].to_list() == ["postgres is down"]


@pytest.fixture
def tainted(tmp_path, benchlake):
    """A lake with a triaged alert, and the secret in every kind of file."""
    lake, noise = tmp_path / "lake", random.Random(1)
    results = [
        {"test": f"fetch {ADDRESSES[0]}", "build": day, "time": f"2026-01-{day:02}", "unit": "s"}
        | {"value": (2 if day > 12 else 1) + noise.gauss(0, 0.01)}
        for day in range(1, 21)
    ]
    raw = RawFiles(tmp_path / "raw")
    raw.add(1, telemetry=[sample(1, "up", dsn=f"postgres://app:{SECRET}@db/app")])
    raw.add(2, passed=False, message=f"`deploy` exited with status 1: {SECRET}-and-more")
    with storing_secrets():
        ingest(lake, write(tmp_path / "r.json", results, repository=ADDRESSES[2]))
        ingest(lake, raw.url)
        stored = LakeStore(str(lake))
        run = min(stored.revisions())
        rows, manifest, revision = stored.read_run(run)
        next(iter(manifest.sources.values())).rejected = f"cannot read {ADDRESSES[1]}"
        commit.RunWriter(stored, run, set(rows["result_id"])).commit(rows, manifest, revision)
        ingest(lake, raw.url)
    source = f"s3://key:{SECRET}/rest@bucket/raw"
    with storing_secrets():
        history.record(stored, history.IngestReport(datetime.now(UTC), [source], errors=[f"no bucket key%3A{SECRET}"]))
    (alert,) = Lake(lake).alerts()["id"]
    assert benchlake("triage", alert, "--status", "acknowledged", "--note", "NOTE", "--lake", lake).returncode == 0
    stored.storage.update("records/triage.jsonl", lambda data: data.replace(b"NOTE", ADDRESSES[0].encode()))
    stored.storage.write("damaged/whole", next(lake.glob("results/job=nightly/pack@*")).read_bytes(), None)
    stored.storage.write("damaged/part", b"PAR1\x00" + ADDRESSES[0].encode() + b"\x00", None)
    return lake


def test_verify_cleans_every_file_and_keeps_the_ids(tainted, monkeypatch):
    def identifiers():
        lake = LakeStore(str(tainted))
        alerts = Lake(tainted).alerts()[["id", "status"]].to_dict("records")
        return alerts, {run: len(lake.read_run(run).results) for run in lake.revisions()}

    monkeypatch.setenv("DEPLOY_TOKEN", f"its-start-was-cut-off-{SECRET}-and-more")
    before, found = identifiers(), files_with_the_secret(tainted)
    folders = {"results", "measurements", "telemetry", "snapshot", "history", "records", "damaged"}
    assert {path.partition("/")[0] for path in found} == folders
    assert check(tainted, dry_run=True).status == "repaired"
    assert files_with_the_secret(tainted) == found
    verdict = check(tainted)
    assert verdict.status == "repaired"
    assert SECRET not in str(verdict)
    assert files_with_the_secret(tainted) == []
    assert identifiers() == before
    assert check(tainted, reparse=True).findings == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["ingest", "s3://bucket/raw", f"--source-endpoint=key:{SECRET}@HOST", "--json"],
        ["ingest", f"s3://key:{SECRET}/x y@bucket/raw", "--json"],
        ["verify", "--lake", f"ftp://key:{SECRET}@HOST/lake"],
        ["detect", f"s3://key:{SECRET}@bucket/series.csv"],
        ["export", "--format", f"s3://key:{SECRET}@bucket"],
    ],
)
def test_no_command_prints_an_addresss_credentials(benchlake, arguments):
    own_closed_port = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
    done = benchlake(*(each.replace("HOST", own_closed_port) for each in arguments))
    assert done.returncode in (1, 2)
    assert done.stderr
    assert SECRET not in done.stdout + done.stderr
