"""The profiles that a local result file names, found as `ingest` will find them."""

import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchlake.etl.formats import read_records
from benchlake.etl.formats.decoding import decompress
from benchlake.etl.formats.profiles import HEAD_BYTES, is_profile
from benchlake.etl.ingest.profiles.files import ProfileFile, ResultFile
from benchlake.etl.storage import Entry
from benchlake.etl.storage.disk import DiskStorage
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Result

log = logging.getLogger(__name__)


def named_profiles(local: DiskStorage, key: str) -> Iterator[tuple[Entry, ProfileFile]]:
    """Each profile that the file's results name. A file that is missing or is no profile costs a warning."""
    for profile in ResultFile(local, key).profile_files(_paths_in(local.read(key).data, key)):
        try:
            entry = profile.find()
            with Path(local.url_of(entry.key)).open("rb") as file:
                if not is_profile(file.read(HEAD_BYTES)):  # any other file may be private
                    raise UnreadableFileError(f"it is no profile in a known format; correct `profile` in {key}")
        except (UnreadableFileError, OSError) as error:
            log.warning("%s is not pushed: %s", profile.url, error)
        else:
            yield entry, profile


def _paths_in(data: bytes, key: str) -> list[str]:
    """The paths as they are written, each once. A file that cannot be read has none: `ingest` reports it."""
    try:
        if b"profile" not in decompress(data).lower():  # most files have none, and need not be parsed
            return []
        records = read_records(data, Origin(key, "default", datetime.now(UTC)))
    except UnreadableFileError:
        return []
    results = (record for record in records if isinstance(record, Result))
    return list(dict.fromkeys(path for result in results for path in result.profiles or ()))
