"""SOURCE LAKE DAYS...: ingest as if it were so many days ago, once for each number.

Prints how many results each ingest loaded.
"""

import sys
from datetime import UTC, datetime, timedelta

from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.ingest.pipeline import ingest
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import Access
from benchlake.etl.workers.executors import process_pool
from benchlake.settings import load_settings


def main(source: str, lake: str, *days: str) -> None:
    settings = load_settings(lake=lake)
    with process_pool() as executor:
        for ago in days:
            now = datetime.now(UTC) - timedelta(days=int(ago))
            report = ingest(LakeStore(lake), [Source(source, Access())], settings, executor, now=now)
            if report.status != "ok":
                sys.exit(f"the ingest of {ago} days ago ended as {report.status}")
            print(report.results)


if __name__ == "__main__":
    main(*sys.argv[1:])
