"""A MinIO of the benchmark's own, on loopback, with one bucket."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import boto3
from botocore.config import Config

from benchmarks.bench import UnavailableError
from benchmarks.processes import free_port, serving

BUCKET = "bench"
USER = "benchmarks"
REGION = "us-east-1"
UPLOAD_THREADS = 8  # within the 10 connections that a boto3 client keeps


class Minio:
    """A client of the server. `variables` point a command at it."""

    def __init__(self, endpoint: str, password: str) -> None:
        self.variables = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": password,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        self._client = boto3.client(
            "s3",
            REGION,
            endpoint_url=endpoint,
            aws_access_key_id=USER,
            aws_secret_access_key=password,
            config=Config(proxies={}),
        )
        self._client.create_bucket(Bucket=BUCKET)

    def upload(self, prefix: str, objects: Iterable[tuple[str, bytes]]) -> str:
        """Store pairs of a key and its content under the prefix, and return the prefix's URL."""

        def put(item: tuple[str, bytes]) -> None:
            self._client.put_object(Bucket=BUCKET, Key=f"{prefix}/{item[0]}", Body=item[1])

        with ThreadPoolExecutor(UPLOAD_THREADS) as pool:
            list(pool.map(put, objects))
        return f"s3://{BUCKET}/{prefix}"


@contextmanager
def minio(folder: Path) -> Iterator[Minio]:
    """Start a server that keeps its data in `folder`, or skip the case if MinIO is not installed."""
    if not (program := shutil.which("minio")):
        raise UnavailableError("`minio` is not on PATH")
    port = free_port()
    password = secrets.token_hex(16)
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", "--certs-dir", f"{folder}/certs"]
    variables = {
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    with serving([*command, folder / "data"], port, "/minio/health/cluster", variables) as server:
        yield Minio(server.address, password)
