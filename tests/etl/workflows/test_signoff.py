"""A release from its candidate to its approval, through `Lake` and the commands."""

import io
import json
import shutil

import pandas as pd
import pytest

from benchlake import Lake
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons import DOWNLOADS, write
from benchlake.etl.queries.findings.signoff import unapproved_release
from benchlake.etl.queries.table.compare import CompareOptions, review_sides
from benchlake.etl.triage.conflicts import EditConflictError
from benchlake.etl.triage.signoffs import SIGNOFFS
from benchlake.etl.workflows import signoff
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection
from tests.dash_app.page_requests import request_to
from tests.raw_files import RawFiles, id_of, ingest, mrr
from tests.release_files import add_builds, add_device_run, device_job_of, job_of, with_candidate

REASON = "=cost of <b>the new lookup</b> | agreed"


@pytest.fixture(scope="module")
def candidate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("candidate")
    with_candidate(folder / "raw").ingest(folder / "lake")
    return folder / "lake"


@pytest.fixture
def lake(candidate, tmp_path):
    return Lake(shutil.copytree(candidate, tmp_path / "lake"))


@pytest.fixture
def raw(tmp_path):
    return RawFiles(tmp_path / "raw")


def review_of(lake):
    return review_sides(request_to(LakeStore(lake.url)), Selection(), CompareOptions())


def regression(lake, **keywords):
    (finding,) = lake.compare(findings=True, **keywords).to_dict("records")
    return finding


def records(lake):
    return SIGNOFFS.read(LakeStore(lake.url))


def test_the_check_waits_for_a_decision_and_for_a_block_to_be_lifted(lake, benchlake):
    def run(*words):
        return benchlake(*words, "--lake", lake.url)

    held = run("signoff", "--check")
    assert (held.returncode, "26.10-rc1 against 26.06-release" in held.stdout) == (3, True)
    (finding,) = json.loads(run("compare", "--findings", "--format", "json").stdout)
    assert (finding["verdict"], finding["rows"], round(finding["change_percent"])) == ("worse", 6, -10)
    assert run("decide", finding["id"], "--accept").returncode == 2
    assert run("decide", finding["id"], "--block", "--reason", "Too slow").returncode == 0
    assert "blocks" in run("signoff", "--check").stderr
    assert run("signoff", "--approve").returncode == 2
    run("decide", finding["id"], "--accept", "--reason", REASON, "--bug", "https://bugs.example/1", "--author", "one")
    signed = run("signoff", "--approve", "--check", "--author", "two", "--format", "json")
    (approval,) = json.loads(signed.stdout)["approvals"]
    assert (signed.returncode, approval["author"], approval["differences"]) == (0, "two", [])
    assert [each["build"] for each in approval["state"]["builds"] if each["job"] == job_of("2610")] == list("1234")
    assert run("signoff", "--check", "--release", "2702").returncode == 3


def test_notes_and_decisions_are_in_every_download_and_can_be_searched(lake):
    lake.decide(regression(lake)["id"], "accepted", reason=REASON, author="one")
    assert lake.annotate("Will be fixed", match="acl6", verdict="worse") == 2
    review = review_of(lake)
    for form in DOWNLOADS:
        text = write(review.listing(review.rows), form).decode()
        assert [word for word in ("Will be fixed", "the new lookup", "accepted", "26.10-rc1") if word not in text] == []
        assert ",=cost" not in text
    assert set(pd.read_csv(io.BytesIO(write(review.listing(review.rows), "csv")))["decided_by"].dropna()) == {"one"}
    assert (len(lake.compare(match="fixed")), len(lake.compare(match="lookup agreed"))) == (2, 6)
    assert lake.compare(unexplained=True).empty
    with pytest.raises(UsageError, match="say which rows"):
        lake.annotate("Everything")


def test_what_was_said_of_the_candidate_is_only_offered_for_the_final(lake, raw):
    lake.annotate("Will be fixed", match="acl6")
    lake.decide(regression(lake)["id"], "accepted", reason="Will be fixed")
    lake.approve(author="one")
    assert unapproved_release(review_of(lake).comparison.snapshot, records(lake)) is None
    add_builds(raw, "2610", range(5, 9), ip6=8)
    ingest(lake.url, raw.url)
    assert unapproved_release(review_of(lake).comparison.snapshot, records(lake)) == "2610"

    assert lake.compare()["note"].isna().all()
    review = review_of(lake)
    assert {note.text for note in review.notes.earlier.values()} == {"Will be fixed"}
    (decided,) = review.findings
    assert (decided.status, decided.lapse) == ("undecided", "for 26.06-release > 26.10-rc1")
    record = lake.signoff()
    assert (record["status"], len(record["held_by"])) == ("changed since approval", 1)
    said = " ".join(record["approvals"][0]["differences"])
    assert [words for words in ("now 26.10-release; 26.10-rc1 was", "New builds", "to -20.") if words not in said] == []

    for cmp in ({"release": "2610", "dut_version": "26.10-rc1"}, {"job": job_of("2610"), "build": [1, 2, 3]}):
        sides = {"ref": {"dut_version": "26.06-release"}, "cmp": cmp}
        assert lake.compare(**sides)["note"].count() == 2
        assert regression(lake, **sides)["decision"] == "accepted"


def test_an_old_note_on_two_releases_does_not_pass_to_a_later_version(lake, raw, tmp_path):
    keys = lake.compare(match="acl6")["key"].tolist()
    note = {"keys": keys, "versions": ">", "text": "Old", "author": "one", "time": "2026-01-15T13:00:00Z"}
    (tmp_path / "lake/records").mkdir(exist_ok=True)
    (tmp_path / "lake/records/row_notes.jsonl").write_text(json.dumps(note))
    assert lake.compare()["note"].count() == 2
    add_builds(raw, "2610", range(6, 9), ip6=8)
    ingest(lake.url, raw.url)
    assert lake.compare()["note"].count() == 0
    assert review_of(lake).notes.earlier.keys() == set(keys)


def test_a_decision_outlasts_more_runs_but_not_a_change_that_has_grown(lake, raw):
    lake.decide(regression(lake)["id"], "accepted", reason="Known")
    add_builds(raw, "2610", [5], "26.10-rc1", ip6=9)
    ingest(lake.url, raw.url)
    assert lake.signoff()["held_by"] == []
    add_builds(raw, "2610", range(6, 16), "26.10-rc1", ip6=8)
    ingest(lake.url, raw.url)
    assert [(each.status, each.lapse) for each in review_of(lake).findings] == [("undecided", "when it was smaller")]


def test_what_is_said_under_a_filter_does_not_speak_for_the_whole(lake):
    only = {"test": "ethip4-acl6"}
    lake.decide(regression(lake, **only)["id"], "accepted", reason="Known", **only)
    lake.approve(**only)
    assert lake.signoff(**only)["status"] == "approved"
    assert lake.signoff()["status"] == "held"
    assert review_of(lake).findings[0].lapse == "for 33% of it"


def test_doing_it_twice_records_it_once_and_each_person_has_their_own_approval(lake):
    for _ in range(2):
        lake.decide(regression(lake)["id"], "blocks", reason="Too slow")
        lake.approve(author="one", note="The customer waits")
    assert len(records(lake)) == 2
    lake.approve(author="two", note="Agreed")
    lake.approve(author="one", withdraw=True)
    record = lake.signoff()
    assert ([each["author"] for each in record["approvals"]], len(record["held_by"])) == (["two"], 1)
    with pytest.raises(UsageError, match="no approval"):
        lake.approve(author="one", withdraw=True)
    lake.decide(regression(lake)["id"], "undecided")
    assert regression(lake)["decision"] == "undecided"


def test_nobody_replaces_or_signs_over_a_decision_that_they_have_not_seen(lake):
    name = regression(lake)["id"]
    lake.decide(name, "accepted", reason="Fine", author="one")
    stale = review_of(lake)
    seen = signoff.stamp_of(stale.findings[0])
    lake.decide(name, "blocks", reason="Not fine", author="two")
    with pytest.raises(EditConflictError, match="two decided"):
        signoff.decide(stale, "one", [name], "accepted", reason="Still fine", seen=seen)
    with pytest.raises(EditConflictError, match="nothing was signed"):
        signoff.approve(stale, "one")
    assert len(records(lake)) == 2


@pytest.mark.parametrize("version", ["unknown", "27.02-rc0~5-gabcdef012", "26.10.1-release"])
@pytest.mark.parametrize("build", [4, 9])
def test_a_stray_version_is_listed_and_does_not_replace_the_release(lake, raw, version, build):
    raw.add(build, "stray", job=job_of("2610"), dut_version=version, result=mrr(1e7))
    ingest(lake.url, raw.url)
    state = lake.signoff()["state"]
    assert (state["cmp_versions"], state["counts"]["worse"]) == (["26.10-rc1"], 6)
    assert [version in line for line in state["warnings"]] == [True]


def test_a_missing_job_and_a_new_failure_hold_the_release_and_a_vanished_suite_is_listed(lake, raw):
    add_device_run(raw, "2606")
    for name in ("gone", "broken"):
        raw.add(1, name, job=job_of("2606"), dut_version="26.06-release", result=mrr(1e7))
    raw.add(1, "broken", job=job_of("2610"), dut_version="26.10-rc1", passed=False, message="No link")
    ingest(lake.url, raw.url)
    assert lake.compare(unpaired=True).query("status == 'vanished'")["testbed"].tolist() == ["3n-icx", "1n-spr"]
    findings = lake.signoff()["state"]["findings"]
    assert [(each["title"], each["holds"]) for each in findings[1:]] == [
        (f"missing job: {device_job_of('2606')}", True),
        ("newly failing: ethip4-broken on 3n-icx", True),
        ("vanished: ethip4-gone on 3n-icx", False),
    ]
    lake.decide([findings[0]["id"], findings[2]["id"]], "accepted", reason="Known")
    assert len(lake.signoff()["held_by"]) == 1
    add_device_run(raw, "2610", "26.10-rc1")
    ingest(lake.url, raw.url)
    assert lake.signoff()["held_by"] == []


def test_the_tags_to_run_again_select_the_tests_with_too_few_runs(lake, raw):
    for release, version in (("2606", "26.06-release"), ("2610", "26.10-rc1")):
        fields = {
            "job": job_of(release).replace("3n-icx", "2n-spr"),
            "dut_version": version,
            "result": mrr(int(release)),
        }
        raw.add(1, "once", **fields, tags=["RARE"])
    ingest(lake.url, raw.url)
    reruns = lake.compare(rerun=True)
    assert reruns[["version", "tags", "test_ids"]].to_numpy().tolist() == [
        [version, "rare", id_of("once")] for version in ("26.06-release", "26.10-rc1")
    ]


def test_one_leg_of_a_matrix_is_a_missing_job_and_a_renamed_job_is_none(tmp_path):
    lake = Lake(tmp_path / "matrix")
    legs = [("1.0", "ci", "linux"), ("1.0", "ci", "macos"), ("1.0", "old", "arm")]
    legs += [("2.0", "ci", "linux"), ("2.0", "new", "arm")]
    names = ("release", "job", "testbed")
    rows = [
        dict(zip(names, leg, strict=True)) | {"build": f"{leg[0]}-{run}", "value": 9 + run}
        for leg in legs
        for run in (1, 2)
    ]
    lake.add([row | {"test": "parse", "unit": "s"} for row in rows])
    assert [each["title"] for each in lake.signoff()["state"]["findings"]] == ["missing job: ci on macos"]
