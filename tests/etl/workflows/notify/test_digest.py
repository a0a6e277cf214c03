"""What a digest says of failures and late jobs."""

from datetime import timedelta

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.workflows.notify import digest
from benchlake.etl.workflows.notify.announce import Announcer
from benchlake.models.selection import Selection
from tests.raw_files import DAILY, DAY_ZERO, RawFiles, id_of

LATE = DAILY.replace("3n-icx", "2n-spr")


def test_failures_are_grouped_and_cut_short_and_a_late_job_is_linked(tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "MOST_GROUPS", 1)
    raw = RawFiles(tmp_path / "raw")
    for build in range(1, 7):
        raw.add(build, job=LATE)
    for name in "abcde":
        raw.add(10, name, passed=False, message="No traffic")
    raw.add(10, "f", passed=False, message="Link is down")
    snapshot = raw.ingest(tmp_path / "lake")
    now = DAY_ZERO + timedelta(days=10, hours=6)
    announcer = Announcer(
        LakeStore(str(tmp_path / "lake")), snapshot, Selection(), now, "https://b.example", nightly=True
    )

    found = announcer.preview(None)
    assert found.subject == "benchlake: 6 failed tests, 1 late job"
    assert [(run.job, run.build, run.passed, run.failed) for run in found.runs] == [
        (LATE, "6", 1, 0),
        (DAILY, "10", 0, 6),
    ]
    failures, late = found.sections
    assert failures.items == [
        (
            "No traffic",
            ["5 tests on 3n-icx (new)", *map(id_of, "abc"), "and 2 more"],
            "https://b.example/failures?message=No+traffic",
        ),
        ("And 1 more message", (), "https://b.example/failures"),
    ]
    assert late.items == [(LATE, ["Runs daily; last ran on 2026-01-07, build 6"], f"https://b.example/jobs?job={LATE}")]
