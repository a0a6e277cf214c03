"""Make buckets that keep what is overwritten or deleted, and expire those old versions. It uses the AWS settings."""

import argparse
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

import boto3

from benchlake.etl.storage import Access
from benchlake.etl.storage.s3_settings import DEFAULT_REGION, region_of

# Snapshots are large and can be derived again, so nobody needs an old one.
SNAPSHOT_FOLDER = "snapshot"


def create(s3: Any, bucket: str) -> None:
    """Make the bucket unless it is there, and turn on its versioning."""
    if bucket not in (each["Name"] for each in s3.list_buckets()["Buckets"]):
        region = s3.meta.region_name
        place = {} if region == DEFAULT_REGION else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        s3.create_bucket(Bucket=bucket, **place)
    s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})


def expire(s3: Any, bucket: str, life: timedelta) -> None:
    """Delete the versions that were replaced or deleted more than `life` ago, and those of snapshots."""
    now = datetime.now(UTC)
    for key, versions in _versions(s3, bucket).items():
        deadline = now if key.split("/")[-2:-1] == [SNAPSHOT_FOLDER] else now - life
        expired = [older for newer, older in pairwise(versions) if newer["LastModified"] <= deadline]
        is_deleted = "Size" not in versions[0]
        if is_deleted and len(expired) == len(versions) - 1:
            expired.append(versions[0])  # the mark of a deletion goes last, or what it hides would come back
        for version in expired:
            s3.delete_object(Bucket=bucket, Key=key, VersionId=version["VersionId"])


def _versions(s3: Any, bucket: str) -> dict[str, list[dict[str, Any]]]:
    """Each key's versions and marks of deletion, newest first."""
    found = defaultdict(list)
    for page in s3.get_paginator("list_object_versions").paginate(Bucket=bucket):
        for version in (*page.get("Versions", ()), *page.get("DeleteMarkers", ())):
            found[version["Key"]].append(version)
    for versions in found.values():
        versions.sort(key=lambda version: (version["IsLatest"], version["LastModified"]), reverse=True)
    # A server may repeat a version at the edge of a page, and the latest must not pass for an older one.
    return {key: list({each["VersionId"]: each for each in versions}.values()) for key, versions in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["create", "expire"])
    parser.add_argument("buckets", nargs="+", metavar="BUCKET")
    parser.add_argument("--days", type=float, default=30, help="how long a replaced version is kept (default: 30)")
    arguments = parser.parse_args()
    s3 = boto3.client("s3", region_of(Access()))
    for bucket in arguments.buckets:
        if arguments.action == "create":
            create(s3, bucket)
        else:
            expire(s3, bucket, timedelta(days=arguments.days))


if __name__ == "__main__":
    main()
