"""What to run again, so that the rows with too few runs can be judged."""

import polars as pl

from benchlake.etl.queries.comparisons.engine import Comparison
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR
from benchlake.models.comparison import TOO_FEW
from benchlake.models.tag_covers import cover

_RERUNS = pl.Schema(
    {
        **dict.fromkeys(("side", "version", "job", "testbed"), pl.String()),
        "tests": pl.Int64(),
        "tags": pl.String(),
        "selected": pl.Int64(),
        "test_ids": pl.String(),
    }
)


def reruns(comparison: Comparison, rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each job and testbed that ran some tests of these rows only once, so that they were not judged.

    `tags` is an expression that selects those `tests` from the job's, and `selected` how many it selects. `test_ids`
    has an id on each line.
    """
    snapshot = comparison.snapshot
    found = []
    for name, side in zip(("ref", "cmp"), comparison.sides, strict=True):
        single = rows.filter(pl.col("verdict") == TOO_FEW, pl.col(f"{name}_n") < 2)
        is_wanted = pl.col("result_index").is_in(single[f"{name}_last_result"].implode())
        results = snapshot.results.select("job", "testbed", "test_index", "test_id", "tags", wanted=is_wanted)
        # All of a job's tests count, whatever the filters, since the expression will choose among them all.
        jobs = results.filter("wanted").select("job", "testbed").unique()
        tests = (
            results.join(jobs, jobs.columns, "semi", nulls_equal=True)
            .group_by("job", "testbed", "test_id")
            .agg(pl.col("tags", "test_index").sort_by("wanted").last(), pl.col("wanted").any())
        )
        for own in tests.sort(pl.col("job", "testbed", "test_id").cast(pl.String)).partition_by("job", "testbed"):
            wanted = own.filter("wanted")
            tags = [(text or "").split(LIST_SEPARATOR) for text in own["tags"]]
            version = side.tests.filter(test_index=wanted["test_index"][0])["version"].item()
            place = (name, version, own["job"][0], own["testbed"][0])
            found.append((*place, len(wanted), *cover(tags, own["wanted"].to_numpy()), "\n".join(wanted["test_id"])))
    return pl.DataFrame(found, _RERUNS, orient="row")
