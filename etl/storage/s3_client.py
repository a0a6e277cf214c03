"""The clients of a bucket, each made once in a process."""

import os
import threading
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

import boto3
import botocore
from botocore.config import Config
from obstore.auth.boto3 import Boto3CredentialProvider
from obstore.store import S3Store

from benchlake.etl.storage.base import Access
from benchlake.etl.storage.s3_sender import Sender
from benchlake.etl.storage.s3_settings import bucket_settings, region_of
from benchlake.models.errors import StorageError

__all__ = ["boto3_client", "connect", "region_of", "sender"]

# botocore renews temporary credentials 10 minutes before they end, so a copy may be kept for less than that.
CREDENTIAL_COPY_LIFE = timedelta(minutes=9)
# Short, as a failed connection is tried again, and a wrong endpoint should be reported soon.
CONNECT_TIMEOUT = timedelta(seconds=5)
# A request fails when no byte has moved for this long.
READ_TIMEOUT = timedelta(seconds=30)
# obstore's limits on a whole download, and on the time within which it resumes one, cannot be turned off.
NO_LIMIT = timedelta(days=365)
_making_client = threading.Lock()


def connect(bucket: str, access: Access) -> S3Store:
    """The client that lists and reads."""
    return _clients(bucket, access, _environment())[0]


def sender(bucket: str, access: Access) -> Sender:
    """The client that writes and deletes."""
    return _clients(bucket, access, _environment())[1]


def boto3_client(access: Access) -> Any:
    """A whole boto3 client, for the keys that obstore refuses."""
    with _making_client:
        return _boto3_client(access, _environment())


def _environment() -> tuple[str | None, ...]:
    """The variables that choose a server. They are part of the caches' keys, so changing one gives new clients."""
    return tuple(os.environ.get(name) for name in ("AWS_ENDPOINT_URL", "AWS_PROFILE", "AWS_REGION"))


@lru_cache(maxsize=8)
def _boto3_client(access: Access, _environment: tuple[str | None, ...]) -> Any:
    config = Config(
        signature_version=botocore.UNSIGNED if access.anonymous else None,
        connect_timeout=CONNECT_TIMEOUT.total_seconds(),
        read_timeout=READ_TIMEOUT.total_seconds(),
    )
    session = boto3.Session(profile_name=access.profile, region_name=region_of(access))
    return session.client("s3", endpoint_url=access.endpoint, config=config)


@lru_cache(maxsize=32)
def _clients(bucket: str, access: Access, _environment: tuple[str | None, ...]) -> tuple[S3Store, Sender]:
    settings = bucket_settings(bucket, access)
    config: Any = {
        "region": settings.region,
        "skip_signature": settings.session is None,
        # obstore reads both of these from the environment too, and prefers the second.
        "endpoint": settings.url,
        "aws_endpoint_url_s3": settings.url,
        # To obstore, this means that the endpoint already names the bucket.
        "virtual_hosted_style_request": True,
    }
    client: Any = {
        "allow_http": settings.url.startswith("http://"),
        "connect_timeout": CONNECT_TIMEOUT,
        "read_timeout": READ_TIMEOUT,
        "timeout": NO_LIMIT,
    }
    if bundle := settings.ca_bundle:
        try:
            client["root_certificate"] = Path(bundle).read_bytes()
        except OSError as error:
            raise StorageError(f"cannot read the CA bundle {bundle}: {error.strerror}; check AWS_CA_BUNDLE") from error
    store = S3Store(
        bucket,
        config=config,
        client_options=client,
        retry_config={"max_retries": settings.attempts - 1, "retry_timeout": NO_LIMIT},
        credential_provider=settings.session and Boto3CredentialProvider(settings.session, ttl=CREDENTIAL_COPY_LIFE),
    )
    return store, Sender(settings, READ_TIMEOUT)
