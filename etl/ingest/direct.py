"""Storing results that a program made, without a file."""

import time
from datetime import UTC, datetime
from hashlib import blake2b

from etl.executors import Executor
from etl.ingest.loose import Document, split
from etl.ingest.plan import Options
from etl.ingest.shares import load_shares
from etl.lake.lake import Lake
from etl.snapshot.refresh import refresh_snapshot
from etl.snapshot.store import remove_superseded
from models.errors import BenchlakeError, UnreadableFileError
from models.settings import Settings


def add_document(lake: Lake, data: bytes, settings: Settings, options: Options = Options()) -> int:  # noqa: B008
    """Store a document, such as plain JSON, and update the snapshot. Returns how many results were new or changed.

    The lake is made if there is none. Nothing is stored from a document that cannot be read.
    """
    name = f"added-{blake2b(data, digest_size=6).hexdigest()}"
    shares, trouble = split(Document(name, name, data, time.time_ns() // 1000), options)
    causes = [each.cause for each in trouble.rejected.values()] if trouble else [each.rejected for each in shares]
    if cause := next(filter(None, causes), None):
        raise UnreadableFileError(cause)
    lake.create()
    outcomes = [load_shares(lake, [share]) for share in shares]
    errors = [*(error for each in outcomes for error in each.errors), *refresh_snapshot(lake, settings, Executor())]
    if errors:
        raise BenchlakeError(errors[0])
    remove_superseded(lake, datetime.now(UTC))
    return sum(each.results for each in outcomes)
