"""The lake's history of ingests: a JSON line for each, in a file for each day."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Literal

import msgspec

from benchlake.etl.lake.lake import LakeStore
from benchlake.models.redaction.redactor import redactor_for

FOLDER = "history"
IngestStatus = Literal["ok", "rejected", "failed"]


class Problem(msgspec.Struct, frozen=True):
    """A file, and what is wrong with it."""

    url: str
    cause: str


class IngestReport(msgspec.Struct):
    """One ingest. The counts are of this call alone; the lists hold only the first problems."""

    start_time: datetime
    sources: list[str]
    status: IngestStatus = "ok"
    seconds: float = 0
    dry_run: bool = False
    runs: int = 0
    results: int = 0
    files: int = 0
    rejected: int = 0
    damaged: int = 0
    replaced: int = 0
    profiles: int = 0
    rejected_files: list[Problem] = []
    errors: list[str] = []


def record(lake: LakeStore, report: IngestReport) -> None:
    """Append a report to the file of its day."""
    line = without_secrets(msgspec.json.encode(report), report.sources) + b"\n"
    # A write can succeed although its answer is lost; it is then tried again.
    lake.storage.update(
        f"{FOLDER}/{report.start_time:%Y-%m-%d}.jsonl",
        lambda data: data if data and line in data else (data or b"") + line,
    )


def without_secrets(line: bytes, sources: Sequence[str]) -> bytes:
    """A report's JSON with secrets masked. Its errors may show its sources' credentials outside any address."""
    return redactor_for(os.environ, sources).json(line.decode()).encode()


def recent(lake: LakeStore, count: int) -> list[IngestReport]:
    """The reports of the last `count` ingests, newest first."""
    return list(islice(_newest_first(lake), count))


def _newest_first(lake: LakeStore) -> Iterator[IngestReport]:
    for entry in sorted(lake.storage.walk(FOLDER), reverse=True):
        for line in reversed(lake.storage.read(entry.key).data.splitlines()):
            with suppress(msgspec.DecodeError):
                yield msgspec.json.decode(line, type=IngestReport)
