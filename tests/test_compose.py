"""docker/compose.yaml without Docker: its commands and variables, as processes on loopback, with SeaweedFS's `weed`."""

import json
import os
import re
import shutil
import socket
import subprocess
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import boto3
import pytest
import yaml
from botocore.exceptions import ClientError

from benchlake.etl.storage import Access, open_storage
from benchlake.models.errors import ConflictError
from tests.raw_files import RawFiles

DOCKER = Path(__file__).resolve().parent.parent / "docker"
COMPOSE = yaml.safe_load((DOCKER / "compose.yaml").read_text())
WEED_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_VARIABLE = re.compile(r"\$\{(\w+):(?:-(.*?)|\?.*?)\}")


class Deployment:
    """Runs each service as Compose would, but for its paths, its addresses and its ports."""

    def __init__(self, folder):
        self.folder = folder
        subprocess.run([shutil.copy(DOCKER / "make-env.sh", folder)], check=True)
        self.secrets = dict(line.split("=") for line in (folder / ".env").read_text().split())
        with ExitStack() as stack:
            listeners = {
                name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in [*WEED_PORTS, "web"]
            }
            self.ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
        self.endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"

    def local(self, text):
        text = _VARIABLE.sub(lambda found: self.secrets.get(found[1], found[2]), text).replace("$$", "$")
        here = {"/setup": DOCKER, "/data": self.folder, "0.0.0.0": "127.0.0.1", "http://s3:9000": self.endpoint}
        return re.sub("|".join(map(re.escape, here)), lambda found: str(here[found[0]]), text)

    def command(self, service):
        return [self.local(word) for part in ("entrypoint", "command") for word in COMPOSE["services"][service][part]]

    def environment(self, service, **more):
        own = {name: self.local(value) for name, value in COMPOSE["services"][service]["environment"].items()}
        return os.environ | own | {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"} | more

    def run(self, service, *command, **variables):
        """Run a command, or the service's own. A loop runs only once."""
        command = command or [word.replace("sleep", "exit; sleep") for word in self.command(service)]
        environment = self.environment(service, **variables)
        done = subprocess.run(command, env=environment, cwd=self.folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def serving(self, service, command, port):
        log = self.folder / f"{service}.log"
        options = {"env": self.environment(service), "cwd": self.folder, "stderr": subprocess.STDOUT}
        with log.open("w") as output, subprocess.Popen(command, stdout=output, **options) as server:
            try:
                deadline = time.monotonic() + 120
                while not _answers(f"http://127.0.0.1:{port}/healthz"):
                    assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.2)
                yield
            finally:
                # SeaweedFS takes half a minute to stop by itself, and gunicorn has a worker to stop.
                server.kill() if service == "s3" else server.terminate()

    def keys(self, user):
        return {"AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": self.secrets[f"{user.upper()}_SECRET"]}

    def client(self, user):
        keys = {name.lower(): value for name, value in self.keys(user).items()}
        return boto3.Session(**keys).client("s3", endpoint_url=self.endpoint)


def _answers(url):
    with suppress(OSError), urlopen(url, timeout=30):
        return True
    return False


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed`")
    made = Deployment(tmp_path_factory.mktemp("compose"))
    ports = [f"-{name}={made.ports[name]}" for name in WEED_PORTS]
    with made.serving("s3", [*made.command("s3"), *ports], made.ports["s3.port"]):
        made.run("setup")
        yield made
    for port in made.ports.values():
        for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            leftover.unlink()


@pytest.fixture
def storage(deployment, monkeypatch):
    for name, value in deployment.keys("ingest").items():
        monkeypatch.setenv(name, value)
    return open_storage("s3://bench-lake/lake/scratch", Access(endpoint=deployment.endpoint))


def test_compose_cannot_delete_the_data():
    assert all(volume["external"] for volume in COMPOSE["volumes"].values())


@pytest.mark.slow
def test_results_go_from_a_testbed_to_the_dashboard(deployment, tmp_path):
    raw = RawFiles(tmp_path)
    for build in range(1, 4):
        raw.add(build)
    deployment.run("etl", "benchlake", "push", raw.url, "s3://bench-results", **deployment.keys("push"))
    with ThreadPoolExecutor() as threads:
        reports = list(map(json.loads, threads.map(deployment.run, ["etl", "etl"])))
    assert [report["status"] for report in reports] == ["ok", "ok"]
    deployment.run("setup")  # as at every start
    deployment.run("expiry", KEEP_DAYS="0")
    deployment.run("etl", "benchlake", "verify")
    port = deployment.ports["web"]
    with (
        deployment.serving("dashboard", ["benchlake", "serve", "--port", str(port)], port),
        urlopen(f"http://127.0.0.1:{port}/api/v1/measurements?metric=mrr&format=csv") as answer,
    ):
        assert len(answer.readlines()) == 1 + 3


@pytest.mark.slow
def test_one_of_several_writers_wins(storage):
    def write(data, replacing):
        with suppress(ConflictError):
            return storage.write("contested", data, replacing)

    etag = None
    with ThreadPoolExecutor() as threads:
        for turn in range(3):
            [etag] = filter(None, threads.map(write, [b"%d %d" % (turn, n) for n in range(3)], [etag] * 3))
            assert storage.read("contested").etag == etag


@pytest.mark.slow
def test_a_folder_is_not_an_object(storage):
    storage.write("v1.0/file", b"data", None)
    assert (storage.stat("v1.0"), storage.read_optional("v1.0")) == (None, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("user", "path", "allowed"),
    [
        ("push", "bench-results/a.log", {"get", "put"}),
        ("push", "bench-lake/lake/scratch/a", set()),
        ("ingest", "bench-results/a.log", {"get"}),
        ("ingest", "bench-lake/lake/scratch/a", {"get", "put"}),
        ("ingest", "bench-lake/lake/snapshot/a", {"get", "put", "delete"}),
        ("ingest", "bench-lake/lake/packs/a", {"get", "put", "delete"}),
        ("ingest", "bench-lake/lake/records/a", {"get", "put"}),
        ("dashboard", "bench-results/a.log", set()),
        ("dashboard", "bench-lake/lake/scratch/a", {"get"}),
        ("dashboard", "bench-lake/lake/records/notes.jsonl", {"get", "put"}),
    ],
)
def test_each_user_may_do_only_its_own_work(deployment, user, path, allowed):
    bucket, key = path.split("/", 1)
    place = {"Bucket": bucket, "Key": key}
    version = deployment.client("admin").put_object(**place)["VersionId"]
    s3 = deployment.client(user)
    actions = {
        "get": lambda: s3.get_object(**place)["Body"].close(),
        "put": lambda: s3.put_object(**place),
        "delete": lambda: s3.delete_object(**place),
        "delete a version": lambda: s3.delete_object(**place, VersionId=version),
        "end versioning": lambda: s3.put_bucket_versioning(
            Bucket=bucket, VersioningConfiguration={"Status": "Suspended"}
        ),
    }
    done = set()
    for name, action in actions.items():
        with suppress(ClientError):
            action()
            done.add(name)
    assert done == allowed


@pytest.mark.slow
def test_the_port_that_changes_users_is_closed(deployment):
    def greeting(name):
        with socket.create_connection(("127.0.0.1", deployment.ports[name]), timeout=30) as connection:
            connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            return connection.recv(1)

    assert greeting("master.port.grpc")
    assert not greeting("s3.port.grpc")


@pytest.mark.slow
def test_what_was_overwritten_is_kept_until_it_expires(deployment):
    s3 = deployment.client("admin")
    keys = ["old/journal", "old/snapshot/current", "old/snapshot/gone"]
    for key in keys:
        for data in (b"first", b"second one"):
            s3.put_object(Bucket="bench-lake", Key=key, Body=data)
    s3.delete_object(Bucket="bench-lake", Key=keys[2])

    def versions():
        found = s3.list_object_versions(Bucket="bench-lake", Prefix="old/")
        return sorted((each["Key"], each.get("Size")) for each in found["Versions"] + found.get("DeleteMarkers", []))

    deployment.run("expiry")
    assert versions() == [(keys[0], 5), (keys[0], 10), (keys[1], 10)]
    deployment.run("expiry", KEEP_DAYS="0")
    assert versions() == [(keys[0], 10), (keys[1], 10)]
    assert s3.get_object(Bucket="bench-lake", Key=keys[0])["Body"].read() == b"second one"
