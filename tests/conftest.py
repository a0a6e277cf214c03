"""Fixtures for the whole suite: real files, S3 over HTTP and the real command."""

import fcntl
import gc
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.browsers import NO_BROWSER
from tests.forked_command import run_forked

CHECKOUT = Path(__file__).resolve().parent.parent
CI_SERVICES = ("GITHUB_", "GITLAB_CI", "JENKINS_URL", "BUILDKITE", "CIRCLECI", "TF_BUILD")

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")

# As in `benchlake.cli.main`: fewer garbage collections, and no BLAS threads spinning on another worker's core.
gc.set_threshold(100_000)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    """Hide the user's AWS, CI and benchlake settings. Without `bucket`, S3 is a port of ours that refuses."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for name in [name for name in os.environ if name.startswith(("AWS_", "BENCHLAKE_", *CI_SERVICES))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{refusing.getsockname()[1]}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "BOTO_CONFIG": os.devnull,
            "XDG_STATE_HOME": str(tmp_path_factory.mktemp("state")),
        }.items():
            patch.setenv(name, value)
        for name in ("no_proxy", "NO_PROXY"):
            patch.setenv(name, f"127.0.0.1,localhost,{os.environ.get(name, '')}".rstrip(","))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout."""
    folder = CHECKOUT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared, which is not part of the repository")
    return folder


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    """The URL of moto's server (S3 and Glue), in a process of its own."""
    log = tmp_path_factory.mktemp("moto") / "server.log"
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", "0"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 120
            while not (address := re.search(r"(http://127\.0\.0\.1:\d+)\D", log.read_text())):
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"moto's server did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield address[1]
        finally:
            server.kill()


@pytest.fixture(scope="session")
def _bucket_maker(s3_endpoint):
    """One client for all tests, because making one takes longer than most of them."""
    import boto3

    return boto3.Session().client("s3", endpoint_url=s3_endpoint)


@pytest.fixture
def bucket(s3_endpoint, _bucket_maker, monkeypatch):
    """The name of an empty bucket, with the environment pointing at its server."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    name = f"test-{uuid.uuid4().hex[:12]}"
    _bucket_maker.create_bucket(Bucket=name)
    return name


@pytest.fixture(scope="session")
def benchlake(tmp_path_factory):
    """Run the command in a new process. `env` adds to the environment; `cwd` defaults to a new, empty folder."""

    def run(*arguments, cwd=None, env=None, timeout=300):
        environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
        return run_forked(arguments, cwd or tmp_path_factory.mktemp("cwd"), environment, timeout)

    return run


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of the tests' names. All workers must agree on those, and an archive holds the current time."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_finish():
    """Keep the imported modules and the collected tests out of every later garbage collection."""
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    skipped = [report for report in terminalreporter.stats.get("skipped", []) if NO_BROWSER in str(report.longrepr)]
    if skipped:
        terminalreporter.section(f"skipped for lack of a browser: {len(skipped)}", yellow=True)
        for name in sorted(report.nodeid for report in skipped):
            terminalreporter.line(name)
        terminalreporter.line(NO_BROWSER, yellow=True)


def _made_once(tmp_path_factory, name, make):
    """A folder that `make` fills once per run, however many pytest-xdist workers ask for it."""
    base = tmp_path_factory.getbasetemp()
    root = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder, finished = root / name, root / f"{name}.finished"
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            finished.touch()
    return folder


@pytest.fixture(scope="session")
def demo_raw(tmp_path_factory):
    """The simulated lab's raw results, up to now. Every test shares them: copy before changing."""
    from benchlake.etl.testbed.simulator import write_lab

    return _made_once(tmp_path_factory, "demo-raw", lambda folder: write_lab(folder, end=datetime.now(UTC)))


@pytest.fixture(scope="session")
def demo_lake(tmp_path_factory, demo_raw, benchlake):
    """The simulated lab, ingested. Every test shares it: copy before changing."""

    def ingest(folder):
        done = benchlake("ingest", demo_raw, "--lake", folder)
        assert done.returncode == 0, done.stderr

    return _made_once(tmp_path_factory, "demo-lake", ingest)
