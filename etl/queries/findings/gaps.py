"""What the compared side has no results for, as findings: jobs that did not run, and tests that fail or vanished."""

from hashlib import blake2s

import polars as pl

from benchlake.etl.queries.comparisons import Comparison
from benchlake.etl.queries.comparisons.sides import ComparisonSide
from benchlake.etl.queries.findings.finding import FAILED, MISSING, VANISHED, Finding
from benchlake.etl.queries.lab.failures import with_pattern
from benchlake.models.alerts.names import can_list, listed, shortened
from benchlake.models.dimensions import GROUPING, VERSIONED

MOST_MESSAGES = 4
"""The failures with each of the commonest messages are a finding. The others are one more."""
LONGEST_MESSAGE = 200
_ANCHOR_BYTES = 8
_JOB = ["job", "testbed"]


def gap_findings(comparison: Comparison) -> list[Finding]:
    """Missing jobs, then tests that fail and did not before, then the other tests that vanished."""
    jobs = _missing_jobs(comparison)
    unpaired = comparison.unpaired.hstack(
        comparison.snapshot.tests.select(VERSIONED.key)[comparison.unpaired["test_index"]]
    )
    vanished = unpaired.filter(status="vanished").join(jobs, "test_index", "anti", maintain_order="left")
    return [
        *(_missing_job(comparison, own) for own in jobs.sort(pl.col(_JOB).cast(pl.String)).partition_by(_JOB)),
        *_failures(comparison, unpaired.filter(status="failed", side="cmp")),
        *([_vanished(comparison, vanished)] if len(vanished) else []),
    ]


def _missing_jobs(comparison: Comparison) -> pl.DataFrame:
    """The tests of each job of the reference that has no namesake on the other side, unless it was only renamed.

    A job that runs on several testbeds counts once for each.
    """
    ref, cmp = (_tests_by_job(comparison, side) for side in comparison.sides)
    key = ["namesake", "testbed"]
    in_new_jobs = cmp.join(ref, key, "anti", nulls_equal=True)["pair_id"].implode()
    alone = ref.join(cmp, key, "anti", nulls_equal=True)
    return alone.filter(pl.col("pair_id").is_in(in_new_jobs).mean().over(_JOB) <= 0.5)


def _tests_by_job(comparison: Comparison, side: ComparisonSide) -> pl.DataFrame:
    """A row for each job and test. `namesake` is the job's name without its release, which CSIT's names have."""
    ran = comparison.snapshot.results.select("job", "release", "test_index").filter(side.mask).unique()
    jobs = ran.select("job", "release").unique()
    namesakes = [job.replace(release, "") if release else job for job, release in jobs.rows()]
    ran = ran.join(jobs.with_columns(namesake=pl.Series(namesakes, dtype=pl.String)), jobs.columns, nulls_equal=True)
    tests = side.tests.select("test_index", "pair_id", "testbed", "version", VERSIONED.key)
    return ran.join(tests, "test_index").with_columns(pl.col("job").cast(pl.String))


def _missing_job(comparison: Comparison, tests: pl.DataFrame) -> Finding:
    job, testbed = tests.select(_JOB).row(0)
    has_several = comparison.sides[0].tests["testbed"].n_unique() > 1
    where = f" on {testbed}" if has_several and testbed and testbed not in job else ""
    first = tests.sort("test_index").head(1)
    versions = f"{first['version'].item()} > {_version_on(comparison.sides[1], first[VERSIONED.key].item())}"
    return Finding(
        verdict=MISSING,
        title=f"missing job: {job}{where}",
        anchors=_anchors([versions], [f"{job}\n{testbed}"]),
        tests=len(tests),
        detail=f"It ran {_tests_text(len(tests))} for {comparison.labels[0]}, and nothing ran in its place.",
    )


def _failures(comparison: Comparison, failed: pl.DataFrame) -> list[Finding]:
    """The tests that failed in every run and had passed in the reference, by their messages."""
    passed = comparison.sides[0].tests.filter(pl.col("failed") < pl.col("runs")).unique("pair_id", keep="first")
    failed = failed.join(passed.select("pair_id", ref_version="version"), "pair_id", maintain_order="left")
    if failed.is_empty():
        return []
    failed = with_pattern(comparison.snapshot, failed.with_columns(pl.col("message").cast(pl.String)))
    counts = failed.group_by("pattern").len().sort("len", "pattern", descending=[True, False])
    ranks = counts.select("pattern", rank=pl.int_range(pl.len()).clip(upper_bound=MOST_MESSAGES))
    findings = []
    for own in failed.join(ranks, "pattern", nulls_equal=True).sort("rank", "test_index").partition_by("rank"):
        messages = own["pattern"].n_unique()
        message = " ".join((own["message"][0] or "").split())[:LONGEST_MESSAGE]
        findings.append(
            Finding(
                verdict=FAILED,
                title=f"newly failing: {_names(own)}",
                anchors=_test_anchors(own, (own["ref_version"] + " > " + own["version"]).to_list()),
                tests=len(own),
                detail=message if messages == 1 else f"They have {messages} different messages.",
            )
        )
    return findings


def _vanished(comparison: Comparison, tests: pl.DataFrame) -> Finding:
    cmp = comparison.sides[1]
    now = {program: _version_on(cmp, program) for program in tests[VERSIONED.key].unique()}
    versions = [f"{version} > {now[program]}" for version, program in tests.select("version", VERSIONED.key).rows()]
    partial = len(tests.join(cmp.tests, "pair_id", "semi"))
    absent = f"{_tests_text(len(tests) - partial)} left no result, as when a suite is removed or its set-up fails."
    sentences = [
        absent if partial < len(tests) else "",
        f"{_tests_text(partial)} lost some metrics." if partial else "",
    ]
    return Finding(
        verdict=VANISHED,
        title=f"vanished: {_names(tests)}",
        anchors=_test_anchors(tests, versions),
        tests=len(tests),
        detail=" ".join(filter(None, sentences)),
    )


def _version_on(side: ComparisonSide, program: str | None) -> str:
    """The side's commonest version of a program, for a test that the side does not have."""
    own = side.tests.filter(pl.col(VERSIONED.key).eq_missing(program))["version"].mode().sort()
    return str(own[0]) if len(own) else ", ".join(side.versions[:1]) or "no results"


def _names(tests: pl.DataFrame) -> str:
    """The names of a few tests, or else their number and their areas; and their testbeds."""
    names = tests.select(pl.coalesce("test", "test_id").cast(pl.String).unique().sort()).to_series().to_list()
    areas = sorted(tests[GROUPING.key].drop_nulls().unique())
    count = _tests_text(len(tests))
    if can_list(names):
        subject = listed(names, "") + (f" ({count})" if len(tests) > len(names) else "")
    else:
        subject = f"{count} in {shortened(areas, GROUPING.plural)}" if areas else count
    testbeds = sorted(filter(None, tests["testbed"].unique()))
    return subject + (f" on {listed(testbeds, 'testbeds')}" if testbeds else "")


def _tests_text(count: int) -> str:
    return f"{count:,} test{'s' * (count != 1)}"


def _test_anchors(tests: pl.DataFrame, versions: list[str]) -> pl.DataFrame:
    return _anchors(
        versions, [f"{testbed}\n{test_id}" for testbed, test_id in tests.select("testbed", "test_id").rows()]
    )


def _anchors(versions: list[str], names: list[str]) -> pl.DataFrame:
    digests = [blake2s(name.encode(), digest_size=_ANCHOR_BYTES).hexdigest() for name in names]
    return pl.DataFrame({"versions": versions, "anchor": digests}).with_columns(size=pl.lit(None, pl.Float64))
