"""One small interface over a folder on disk or a prefix in S3, chosen by URL."""

import re
from pathlib import Path

from benchlake.etl.storage.base import Access, Entry, Storage, Stored
from benchlake.models.errors import UsageError

__all__ = ["Access", "Entry", "Storage", "Stored", "open_storage"]

# A password may have slashes in it, as AWS's secret keys do. Without a colon before it, `@` may be part of a key.
_HAS_LOGIN = re.compile(r"[^/]*@|[^/]*:.*@", re.DOTALL)


def open_storage(url: str, access: Access | None = None) -> Storage:
    """The storage at a path, a `file://` URL or an `s3://` URL. Raises UsageError for any other."""
    scheme, separator, rest = url.partition("://")
    if not url.strip():  # an unset variable in a script must not stand for the working folder
        raise UsageError("a location is empty; give a path or s3://BUCKET/PREFIX")
    if separator and _HAS_LOGIN.match(rest):
        raise UsageError(
            f"the address {scheme}://... has a user or a password in it; give a path or s3://BUCKET/PREFIX, and the"
            " keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in a profile"
        )
    if not separator or scheme.lower() == "file":
        from benchlake.etl.storage.disk import DiskStorage

        return DiskStorage(Path(rest if separator else url).expanduser().resolve())
    if scheme.lower() == "s3" and rest.partition("/")[0]:
        from benchlake.etl.storage.s3 import S3Storage

        bucket, _, prefix = rest.partition("/")
        return S3Storage(bucket, prefix.strip("/"), access or Access())
    shown = url.partition("?")[0]  # a signed link has its secret in the query
    raise UsageError(f"{shown}: not a place that benchlake can open; give a path or s3://BUCKET/PREFIX")
