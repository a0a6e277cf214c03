"""What the compared side has no results for, as findings: jobs that did not run, and tests that fail or vanished."""

import polars as pl

from benchlake.etl.queries.comparisons import Comparison
from benchlake.etl.queries.comparisons.branches import selected_mask
from benchlake.etl.queries.comparisons.sides import ComparisonSide
from benchlake.etl.queries.comparisons.version_names import versions_of
from benchlake.etl.queries.findings.finding import FAILED, MISSING, VANISHED, Finding
from benchlake.etl.queries.findings.naming import anchors_of_names, anchors_of_tests, names_of, tests_text
from benchlake.etl.queries.lab.failures import with_pattern
from benchlake.models.dimensions import VERSIONED

MOST_MESSAGES = 4
"""The failures with each of the commonest messages are a finding. The others are one more."""
LONGEST_MESSAGE = 200
LEAST_RISE_OF_FAILURES = 0.5
"""A test that still passes at times is newly failing if the share of its runs that fail has risen by more."""
_JOB = ["job", "testbed"]


def gap_findings(comparison: Comparison) -> list[Finding]:
    """Missing and incomplete jobs, then tests that fail and did not before, then the other tests that vanished."""
    ref, cmp = (_tests_by_job(comparison, side) for side in comparison.sides)
    missing = _missing_jobs(ref, cmp)
    lost = _lost_in_incomplete_jobs(ref.join(missing, _JOB, "anti", nulls_equal=True), cmp)
    vanished = comparison.unpaired.filter(status="vanished")
    vanished = vanished.hstack(comparison.snapshot.tests.select(VERSIONED.key)[vanished["test_index"]])
    vanished = vanished.join(pl.concat([missing, lost]), "test_index", "anti", maintain_order="left")
    return [
        *(_missing_job(comparison, own) for own in _by_job(missing)),
        *(_incomplete_job(comparison, own) for own in _by_job(lost)),
        *_failures(comparison, _newly_failing(comparison)),
        *([_vanished(comparison, vanished)] if len(vanished) else []),
    ]


def _missing_jobs(ref: pl.DataFrame, cmp: pl.DataFrame) -> pl.DataFrame:
    """The tests of each job of the reference that has no namesake on the other side, unless it was only renamed.

    A job that runs on several testbeds counts once for each.
    """
    key = ["namesake", "testbed"]
    in_new_jobs = cmp.join(ref, key, "anti", nulls_equal=True)["pair_id"].implode()
    alone = ref.join(cmp, key, "anti", nulls_equal=True)
    return alone.filter(pl.col("pair_id").is_in(in_new_jobs).mean().over(_JOB) <= 0.5)


def _lost_in_incomplete_jobs(ref: pl.DataFrame, cmp: pl.DataFrame) -> pl.DataFrame:
    """The tests that left no result, in the jobs that have lost at least half of theirs."""
    is_lost = ~pl.col("pair_id").is_in(cmp["pair_id"].implode())
    return ref.filter(is_lost & (is_lost.mean().over(_JOB) >= 0.5))


def _by_job(tests: pl.DataFrame) -> list[pl.DataFrame]:
    return tests.sort(pl.col(_JOB).cast(pl.String), "test_index").partition_by(_JOB)


def _tests_by_job(comparison: Comparison, side: ComparisonSide) -> pl.DataFrame:
    """A row for each job and test. `namesake` is the job's name without its release, which CSIT's names have."""
    ran = comparison.snapshot.results.select("job", "release", "test_index").filter(side.mask).unique()
    jobs = ran.select("job", "release").unique()
    namesakes = [job.replace(release, "") if release else job for job, release in jobs.rows()]
    ran = ran.join(jobs.with_columns(namesake=pl.Series(namesakes, dtype=pl.String)), jobs.columns, nulls_equal=True)
    tests = side.tests.select("test_index", "pair_id", "testbed", "test_id", "version", VERSIONED.key)
    return ran.join(tests, "test_index").with_columns(pl.col("job").cast(pl.String))


def _missing_job(comparison: Comparison, tests: pl.DataFrame) -> Finding:
    job, testbed = tests.select(_JOB).row(0)
    return Finding(
        verdict=MISSING,
        title=f"missing job: {_job_name(comparison, job, testbed)}",
        anchors=anchors_of_names([f"{job}\n{testbed}"], _version_pairs(comparison, tests.head(1))),
        tests=len(tests),
        test_indexes=tests["test_index"],
        detail=f"It ran {tests_text(len(tests))} for {comparison.labels[0]}, and nothing ran in its place.",
    )


def _incomplete_job(comparison: Comparison, tests: pl.DataFrame) -> Finding:
    return Finding(
        verdict=MISSING,
        title=f"incomplete job: {_job_name(comparison, *tests.select(_JOB).row(0))}",
        anchors=anchors_of_tests(tests, _version_pairs(comparison, tests)),
        tests=len(tests),
        test_indexes=tests["test_index"],
        detail=f"{tests_text(len(tests))} left no result: at least half of what it ran for {comparison.labels[0]}.",
    )


def _job_name(comparison: Comparison, job: str, testbed: str | None) -> str:
    has_several = comparison.sides[0].tests["testbed"].n_unique() > 1
    return f"{job} on {testbed}" if has_several and testbed and testbed not in job else job


def _newly_failing(comparison: Comparison) -> pl.DataFrame:
    """The tests that had passed in the reference, and now fail in every run or in far more. They get `ref_version`."""
    ref, cmp = comparison.sides
    rate = pl.col("failed") / pl.col("runs")
    passed = ref.tests.filter(rate < 1).unique("pair_id", keep="first")
    passed = passed.select("pair_id", ref_version="version", ref_rate=rate)
    failing = cmp.tests.filter(rate > 0).join(passed, "pair_id", maintain_order="left")
    always = comparison.unpaired.filter(status="failed", side="cmp")["test_index"].implode()
    is_mostly = (rate < 1) & (rate - pl.col("ref_rate") > LEAST_RISE_OF_FAILURES)
    return failing.filter(pl.col("test_index").is_in(always) | is_mostly)


def _failures(comparison: Comparison, failed: pl.DataFrame) -> list[Finding]:
    """A finding for each of the commonest messages of these tests, and one for the rest."""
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
                title=f"newly failing: {names_of(own)}",
                anchors=anchors_of_tests(own, (own["ref_version"] + " > " + own["version"]).to_list()),
                tests=len(own),
                test_indexes=own["test_index"],
                detail=message if messages == 1 else f"They have {messages} different messages.",
            )
        )
    return findings


def _vanished(comparison: Comparison, tests: pl.DataFrame) -> Finding:
    partial = len(tests.join(comparison.sides[1].tests, "pair_id", "semi"))
    absent = f"{tests_text(len(tests) - partial)} left no result, as when a suite is removed or its set-up fails."
    sentences = [
        absent if partial < len(tests) else "",
        f"{tests_text(partial)} lost some metrics." if partial else "",
    ]
    return Finding(
        verdict=VANISHED,
        title=f"vanished: {names_of(tests)}",
        anchors=anchors_of_tests(tests, _version_pairs(comparison, tests)),
        tests=len(tests),
        test_indexes=tests["test_index"],
        detail=" ".join(filter(None, sentences)),
    )


def _version_pairs(comparison: Comparison, tests: pl.DataFrame) -> list[str]:
    """`REF > CMP` for each of some tests that only the reference has."""
    now = {program: _compared_version(comparison, program) for program in tests[VERSIONED.key].unique()}
    return [f"{version} > {now[program]}" for version, program in tests.select("version", VERSIONED.key).rows()]


def _compared_version(comparison: Comparison, program: str | None) -> str:
    """The compared side's commonest version of a program, or else of any."""
    snapshot = comparison.snapshot
    measured = comparison.sides[1].tests.select(VERSIONED.key, "version")
    is_own = pl.col(VERSIONED.key).eq_missing(program)
    if measured.filter(is_own).is_empty():
        # A filter may have left nothing on this side. A decision made under it must hold without it too.
        results = snapshot.results.select(VERSIONED.key, "result_index")
        results = results.filter(selected_mask(snapshot, comparison.question.cmp))
        measured = results.with_columns(version=versions_of(snapshot, results["result_index"]))
    own = measured.filter(is_own)
    return str((own if len(own) else measured)["version"].mode().min() or "no results")
