"""Keys that S3 allows and obstore does not: with `//`, `.` or `..` as a part, or with control characters.

One such key makes obstore refuse a whole listing, so boto3 lists those folders and reads those objects.
"""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from benchlake.etl.storage.base import Entry, Stored

_ODD = re.compile(r"(?:^|/)\.{0,2}(?:/|\Z)|[\x00-\x1f\x7f]")
_ERRORS_BY_STATUS = {404: FileNotFoundError, 403: PermissionError, 400: PermissionError}


def is_odd(key: str) -> bool:
    return _ODD.search(key) is not None


def list_folder(client: Any, bucket: str, root: str, folder: str, *, whole: bool) -> tuple[list[str], list[Entry]]:
    """The folders and objects in a folder; with `whole`, the objects at any depth.

    A folder with an odd name cannot be named to obstore, so its objects count as those of its parent.
    """
    folders: list[str] = []
    entries: list[Entry] = []
    waiting = [(f"{root}{folder}/" if folder else root, "" if whole else "/")]
    with _as_builtin_errors():
        for prefix, delimiter in waiting:
            for page in client.get_paginator("list_objects_v2").paginate(
                Bucket=bucket, Prefix=prefix, Delimiter=delimiter
            ):
                entries += [_entry(item, root) for item in page.get("Contents", ()) if not item["Key"].endswith("/")]
                for child in (item["Prefix"] for item in page.get("CommonPrefixes", ())):
                    if is_odd(name := child[len(root) : -1]):
                        waiting.append((child, ""))
                    else:
                        folders.append(name)
    return folders, entries


def read(client: Any, bucket: str, key: str, limit: int | None) -> Stored:
    with _as_builtin_errors():
        response = client.get_object(Bucket=bucket, Key=key)
        with closing(response["Body"]) as body:
            is_whole = limit is None or response["ContentLength"] <= limit
            return Stored(body.read(None if is_whole else limit), response["ETag"])


def _entry(item: dict[str, Any], root: str) -> Entry:
    return Entry(item["Key"][len(root) :], item["ETag"], item["Size"], round(item["LastModified"].timestamp() * 1e6))


@contextmanager
def _as_builtin_errors() -> Iterator[None]:
    """Turn botocore's errors into the built-in ones that `S3Storage` already handles."""
    try:
        yield
    except ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        raise _ERRORS_BY_STATUS.get(status, OSError)(error) from error
    except BotoCoreError as error:
        raise OSError(error) from error
