"""list|download URL: list a whole prefix, and perhaps fetch its objects into memory. Prints their number."""

import sys
from concurrent.futures import ThreadPoolExecutor

import boto3
from botocore.config import Config

THREADS = 16  # named in the row of the table

if __name__ == "__main__":
    action, url = sys.argv[1:]
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    client = boto3.client("s3", config=Config(max_pool_connections=THREADS))
    pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=f"{prefix}/")
    keys = (entry["Key"] for page in pages for entry in page["Contents"])
    with ThreadPoolExecutor(THREADS) as pool:
        if action == "download":
            found = list(pool.map(lambda key: client.get_object(Bucket=bucket, Key=key)["Body"].read(), keys))
        else:
            found = list(keys)
    print(len(found))
