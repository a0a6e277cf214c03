"""Where a bucket is and how to reach it, from the standard AWS settings: variables, profiles, sign-on and roles."""

import os
import re
from dataclasses import dataclass
from typing import Any

import boto3
import botocore.session
from botocore.configprovider import ConfiguredEndpointProvider
from botocore.exceptions import BotoCoreError

from benchlake.etl.storage.base import Access
from benchlake.models.errors import StorageError, UsageError

# Enough for a brief fault: a write pauses for up to 3 seconds in all. AWS_MAX_ATTEMPTS overrides it.
DEFAULT_ATTEMPTS = 6
DEFAULT_REGION = "us-east-1"


@dataclass(frozen=True)
class BucketSettings:
    """What the clients of one bucket need to know."""

    url: str
    """What precedes `/KEY` in an object's address."""
    region: str
    session: Any
    """The boto3 session whose credentials sign requests, or None to send them unsigned."""
    attempts: int
    ca_bundle: str | None


def region_of(access: Access) -> str | None:
    """The region from `access`, or else from AWS_REGION. None leaves the choice to botocore.

    The AWS CLI prefers AWS_REGION, and ECS sets it, but botocore reads only AWS_DEFAULT_REGION.
    """
    return access.region or os.environ.get("AWS_REGION") or None


def bucket_settings(bucket: str, access: Access) -> BucketSettings:
    """Find a bucket's address and credentials. Raises StorageError if the settings cannot work."""
    try:
        core = botocore.session.Session(profile=access.profile)
        session = boto3.Session(botocore_session=core, region_name=region_of(access))
        region = session.region_name or DEFAULT_REGION
        configured = ConfiguredEndpointProvider(core.full_config, core.get_scoped_config(), "s3")
        endpoint = access.endpoint or configured.provide()
        url = _url_at(endpoint, bucket) if endpoint else _url_on_aws(core, region, bucket)
        if not access.anonymous and session.get_credentials() is None:
            raise StorageError(
                f"s3://{bucket}: no AWS credentials; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"
            )
    except BotoCoreError as error:
        raise StorageError(f"s3://{bucket}: {error}; check the AWS settings") from error
    return BucketSettings(
        url=url,
        region=region,
        session=None if access.anonymous else session,
        attempts=max(1, core.get_config_variable("max_attempts") or DEFAULT_ATTEMPTS),
        ca_bundle=core.get_config_variable("ca_bundle"),
    )


def _url_at(endpoint: str, bucket: str) -> str:
    """The bucket's address at an endpoint that the user gave."""
    # Errors quote the address of their request, so a password in it would reach logs and the lake's history.
    if "@" in endpoint:
        raise UsageError(
            f"s3://{bucket}: the endpoint has a user or a password in it; remove them, and give the keys in"
            " AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in a profile"
        )
    if not endpoint.startswith(("http://", "https://")):
        raise StorageError(f"s3://{bucket}: the endpoint {endpoint!r} must start with http:// or https://")
    return f"{endpoint.rstrip('/')}/{bucket}"


def _url_on_aws(core: Any, region: str, bucket: str) -> str:
    """The bucket's address on AWS itself. Each partition of AWS, such as China, has a domain of its own."""
    partitions = core.get_data("partitions")["partitions"]
    domains = (each["outputs"]["dnsSuffix"] for each in partitions if re.match(each["regionRegex"], region))
    host = f"{region}.{next(domains, 'amazonaws.com')}"
    if core.get_config_variable("use_dualstack_endpoint"):
        host = f"dualstack.{host}"
    if core.get_config_variable("use_fips_endpoint"):
        return f"https://{bucket}.s3-fips.{host}"  # these hosts do not take the bucket in the path
    return f"https://s3.{host}/{bucket}"
