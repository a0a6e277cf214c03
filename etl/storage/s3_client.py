"""An S3 client with the standard AWS settings: variables, profiles, single sign-on and roles."""

import os
import threading
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.configprovider import ConfiguredEndpointProvider
from botocore.exceptions import BotoCoreError
from obstore.auth.boto3 import Boto3CredentialProvider
from obstore.store import S3Store

from etl.storage.base import Access
from models.errors import StorageError

# botocore renews temporary credentials 10 minutes before they end, so a copy may be kept for less than that.
CREDENTIAL_COPY_LIFE = timedelta(minutes=9)
DEFAULT_ATTEMPTS = 6
READ_TIMEOUT = timedelta(seconds=30)
_making_client = threading.Lock()


def connect(bucket: str, access: Access) -> S3Store:
    return _connect(bucket, access, _environment())


def boto3_client(access: Access) -> Any:
    with _making_client:
        return _boto3_client(access, _environment())


def _environment() -> tuple[str | None, ...]:
    return tuple(os.environ.get(name) for name in ("AWS_ENDPOINT_URL", "AWS_PROFILE", "AWS_REGION"))


def region_of(access: Access) -> str | None:
    """The AWS CLI prefers AWS_REGION, and ECS sets it, but botocore reads only AWS_DEFAULT_REGION."""
    return access.region or os.environ.get("AWS_REGION") or None


@lru_cache(maxsize=8)
def _boto3_client(access: Access, _environment: tuple[str | None, ...]) -> Any:
    signature: Any = botocore.UNSIGNED if access.anonymous else None
    config = Config(signature_version=signature, connect_timeout=5, read_timeout=READ_TIMEOUT.total_seconds())
    session = boto3.Session(profile_name=access.profile, region_name=region_of(access))
    return session.client("s3", endpoint_url=access.endpoint, config=config)


@lru_cache(maxsize=32)
def _connect(bucket: str, access: Access, _environment: tuple[str | None, ...]) -> S3Store:
    try:
        core = botocore.session.Session(profile=access.profile)
        session = boto3.Session(botocore_session=core, region_name=region_of(access))
        endpoint = access.endpoint or (
            ConfiguredEndpointProvider(core.full_config, core.get_scoped_config(), "s3").provide()
        )
        if not access.anonymous and session.get_credentials() is None:
            raise StorageError(
                f"s3://{bucket}: no AWS credentials; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"
            )
    except BotoCoreError as error:
        raise StorageError(f"s3://{bucket}: {error}; check the AWS settings") from error

    config: Any = {"region": session.region_name or "us-east-1", "skip_signature": access.anonymous}
    client: Any = {"connect_timeout": timedelta(seconds=5), "read_timeout": READ_TIMEOUT, "timeout": "15min"}
    if endpoint:
        if not endpoint.startswith(("http://", "https://")):
            raise StorageError(f"s3://{bucket}: the endpoint {endpoint!r} must start with http:// or https://")
        # obstore reads both of these from the environment too, and prefers the second.
        config["endpoint"] = config["aws_endpoint_url_s3"] = endpoint.rstrip("/")
        client["allow_http"] = endpoint.startswith("http://")
    if bundle := core.get_config_variable("ca_bundle"):
        try:
            client["root_certificate"] = Path(bundle).read_bytes()
        except OSError as error:
            raise StorageError(f"cannot read the CA bundle {bundle}: {error.strerror}; check AWS_CA_BUNDLE") from error
    attempts = core.get_config_variable("max_attempts") or DEFAULT_ATTEMPTS
    return S3Store(
        bucket,
        config=config,
        client_options=client,
        retry_config={"max_retries": attempts - 1, "retry_timeout": timedelta(minutes=2)},
        credential_provider=None if access.anonymous else Boto3CredentialProvider(session, ttl=CREDENTIAL_COPY_LIFE),
    )
