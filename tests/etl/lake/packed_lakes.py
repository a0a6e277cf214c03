"""Lakes with packs, and what benchlake and a plain reader find in them."""

from datetime import UTC, datetime

import duckdb

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.packs.compaction import compact
from benchlake.etl.lake.schemas import PACKED_TABLES, TABLES
from benchlake.etl.workers.executors import Executor


def compact_lake(url):
    compact(LakeStore(str(url)), Executor(), datetime.now(UTC))


def files_of(folder, pattern="**/*"):
    return sorted(path.relative_to(folder).as_posix() for path in folder.glob(pattern) if path.is_file())


def runs_in(url):
    """Each run's results, manifest and measurements, as benchlake reads them."""
    lake = LakeStore(str(url))
    stored = {run: lake.read_run(run) for run in lake.revisions()}
    return {
        run: (own.results.rows(), own.manifest, lake.read_rows("measurements", run).rows())
        for run, own in stored.items()
    }


def plain_rows(folder):
    """The rows of the packed tables as DuckDB finds them, sorted. It fails if one is there twice."""
    found = {}
    for table in PACKED_TABLES:
        times = ", ".join(f"epoch_us({name}) AS {name}" for name in ("start_time", "commit_time"))
        query = (
            f"SELECT * REPLACE ({times}) FROM read_parquet('{folder}/{table}/*/*.parquet', hive_partitioning = true)"
        )
        rows = duckdb.execute(query).fetchall() if files_of(folder, f"{table}/*/*.parquet") else []
        names = [*TABLES[table], "job"]
        identity = [names.index(name) for name in ("job", "build", "test_id", "metric") if name in names]
        assert len({tuple(row[at] for at in identity) for row in rows}) == len(rows), f"{table} has a row twice"
        found[table] = sorted(rows, key=repr)
    return found


def contents_of(folder):
    return runs_in(folder), plain_rows(folder)


def assert_tidy(folder):
    """Each pack has its index and its two files, and nothing is staged or amended."""
    assert files_of(folder, "packs/**/*.parquet") == []
    indexes = [path.stem for path in sorted(folder.glob("packs/*/*.json")) if b"abandoned" not in path.read_bytes()]
    for table in PACKED_TABLES:
        assert [path.stem for path in sorted(folder.glob(f"{table}/*/pack@*"))] == indexes
