"""Where CSIT keeps its Parquet files: `<dataset>/<kind>_type=<type>/year=/month=/day=/*.parquet`."""

import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from benchlake.etl.ingest.discovery.key_layout import as_text
from benchlake.etl.storage import Entry, Storage
from benchlake.models.csit.jobs import parse_job

STATS = "stats"
TRENDING = "trending"
_FILE = re.compile(
    r"(?:.*/)?(?P<key>(?P<dataset>trending|stats|(?:iterative|coverage)_rls(?P<release>[0-9]+)[^/]*)"
    r"/(?:test|stats)_type=(?P<type>[^/]+)/(?:[^/._][^/]*/)*[^/._][^/]*\.parquet)"
)
_DAY = re.compile(r"/year=(\d{4})/month=(\d\d?)/day=(\d\d?)/")


class CsitFile(NamedTuple):
    """One Parquet file of CSIT's lake, and what its path says."""

    entry: Entry
    key: str
    """From the dataset's name on, so it is the same whichever folder above was listed."""
    dataset: str
    test_type: str
    release: str | None

    @property
    def day(self) -> date | None:
        """The date of its partition, if its path has a valid one."""
        with suppress(ValueError):
            if match := _DAY.search(self.key):
                return date(*map(int, match.groups()))
        return None


class Partition(NamedTuple):
    """The folder of one day, dataset and type of test."""

    day: date
    """When CSIT's ETL would have run: the day after the tests."""
    dataset: str
    test_type: str

    @property
    def folder(self) -> str:
        kind = "stats" if self.dataset == STATS else "test"
        day = f"year={self.day.year}/month={self.day.month}/day={self.day.day}"
        return f"{self.dataset}/{kind}_type={self.test_type}/{day}"


def list_files(storage: Storage) -> list[CsitFile]:
    """CSIT's files below a storage. Empty files are left out, and hidden ones, such as a writer's `_temporary`."""
    return [
        CsitFile(entry, match["key"], match["dataset"], match["type"], match["release"])
        for entry in sorted(storage.walk())
        if entry.size and (match := _FILE.fullmatch(as_text(storage.url_of(entry.key))))
    ]


def dataset_of(job: str) -> str | None:
    """The dataset that holds a job's results, or None if CSIT's ETL does not take them."""
    name = parse_job(job)
    if name.kind in ("iterative", "coverage"):
        return f"{name.kind}_rls{name.release}" if name.release else None
    return TRENDING if name.kind in ("daily", "weekly") else None
