"""One small interface over a folder on disk or a prefix in S3, chosen by URL."""

from pathlib import Path

from etl.storage.base import Access, Entry, Storage, Stored
from models.errors import UsageError

__all__ = ["Access", "Entry", "Storage", "Stored", "open_storage"]


def open_storage(url: str, access: Access | None = None) -> Storage:
    scheme, separator, rest = url.partition("://")
    if not url.strip():  # an unset variable in a script must not stand for the working folder
        raise UsageError("a location is empty; give a path or s3://BUCKET/PREFIX")
    if not separator or scheme.lower() == "file":
        from etl.storage.disk import DiskStorage

        return DiskStorage(Path(rest if separator else url).expanduser().resolve())
    if scheme.lower() == "s3" and rest.partition("/")[0]:
        from etl.storage.s3 import S3Storage

        bucket, _, prefix = rest.partition("/")
        return S3Storage(bucket, prefix.strip("/"), access or Access())
    raise UsageError(f"{url}: not a place that benchlake can open; give a path or s3://BUCKET/PREFIX")
