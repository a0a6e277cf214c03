"""A release must not pass for want of results: a block, a large loss and a half-run job all hold it."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from benchlake import Lake
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.table.compare import CompareOptions, review_sides
from benchlake.etl.triage.conflicts import EditConflictError
from benchlake.etl.workflows import signoff
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection
from tests.dash_app.page_requests import request_to

TESTS = [f"{suite}/{number}" for suite in ("parse", "encode", "query", "store") for number in range(6)]
FAILS = "fails"


def runs(release, version, day, count=4, parse=1.0, rest=1.0, tests=TESTS):
    """Rows in which the tests of `parse` take so many times as long, or fail; and the same for the rest."""
    noise = random.Random(day)
    rows = []
    for run in range(count):
        named = {"release": release, "version": version, "job": "ci", "build": 100 * day + run, "unit": "ms"}
        time = datetime(2026, 1, 1, run, tzinfo=UTC) + timedelta(days=day)
        for test in tests:
            factor = parse if test.startswith("parse") else rest
            failure = {"passed": False, "message": "Broken"}
            outcome = failure if factor == FAILS else {"value": 10 * factor * noise.gauss(1, 0.01)}
            rows.append(named | {"test": test, "time": time} | outcome)
    return rows


def lake_with(folder, *rows):
    lake = Lake(folder / "lake")
    lake.add([*runs("1.0", "1.0.0", 1), *(row for own in rows for row in own)])
    return lake


def holding(lake, **keywords):
    return [each for each in lake.signoff(**keywords)["state"]["findings"] if each["holds"]]


@pytest.mark.parametrize(
    ("blocked", "later", "lasts"),
    [
        (1.3, runs("1.1", "1.1.0-rc1", 12, count=1, parse=30), True),
        (1.3, runs("1.1", "1.1.0", 12, tests=TESTS[6:]), True),
        (FAILS, runs("1.1", "1.1.0", 12, tests=TESTS[6:]), True),
        (1.3, runs("1.1", "1.1.0", 12), False),
    ],
    ids=["drowned by a wild run", "not run for the final", "failure not run for the final", "fixed in the final"],
)
def test_a_block_lasts_until_it_is_lifted_or_another_version_clears_it(tmp_path, blocked, later, lasts):
    lake = lake_with(tmp_path, runs("1.1", "1.1.0-rc1", 10, parse=blocked))
    lake.decide(holding(lake)[0]["id"], "blocks", reason="Too slow")
    lake.add(later)
    held = holding(lake)
    assert [(each["decision"], each["reason"], each["tests"]) for each in held] == [("blocks", "Too slow", 6)] * lasts
    if lasts:
        lake.decide(held[0]["id"], "accepted", reason="Removed on purpose")
        record = lake.signoff()
        assert (record["held_by"], record["state"]["findings"][0]["reason"]) == ([], "Removed on purpose")


@pytest.mark.parametrize(
    ("rows", "verdict", "tests"),
    [
        (runs("1.1", "1.1.0-rc1", 10, parse=1.5) + runs("1.1", "1.1.0", 12, tests=TESTS[-2:]), "missing", 22),
        (runs("1.1", "1.1.0-rc1", 10) + runs("1.1", "1.1.0-rc2", 12, parse=1.5, tests=TESTS[:6]), "unjudged", 6),
        (runs("1.1", "1.1.0", 10, count=1) + runs("1.1", "1.1.0", 11, parse=FAILS), "failed", 6),
        (runs("1.1", "1.1.0", 10, parse=1.3) + runs("1.1", "1.1.0", 11, count=1, parse=30), "unjudged", 6),
    ],
    ids=["the final has hardly run", "a newer candidate has hardly run", "most runs fail", "one run is wild"],
)
def test_lacking_results_hold_the_release(tmp_path, rows, verdict, tests):
    lake = lake_with(tmp_path, rows)
    (finding,) = holding(lake)
    assert (finding["verdict"], finding["tests"]) == (verdict, tests)
    lake.decide(finding["id"], "accepted", reason="Known")
    assert holding(lake) == []
    assert len(lake.compare(unpaired=True, match="known")) == (tests if verdict == "missing" else 0)


@pytest.mark.parametrize(
    ("slower", "expected"), [(24, [("unjudged", 24)]), (12, [("worse", 12)]), (0, [])], ids=["all", "half", "none"]
)
def test_single_runs_that_take_twice_as_long_hold_the_release(tmp_path, slower, expected):
    lake = Lake(tmp_path / "lake")
    later = runs("1.1", "1.1.0", 10, count=1)
    doubled = [row | {"value": 2 * row["value"]} for row in later[:slower]]
    lake.add([*runs("1.0", "1.0.0", 1, count=1), *doubled, *later[slower:]])
    assert [(each["verdict"], each["tests"]) for each in holding(lake)] == expected


def test_a_release_filter_says_which_release_is_signed_off(tmp_path):
    lake = lake_with(tmp_path, runs("1.1", "1.1.0", 10, parse=1.3), runs("1.2", "1.2.0", 20, parse=1.3))
    assert (len(holding(lake)), len(holding(lake, release="1.1"))) == (0, 1)
    assert lake.compare(findings=True, release="1.1")["id"].tolist() == [holding(lake, release="1.1")[0]["id"]]
    assert lake.signoff(release="1.3")["status"] == "held"
    with pytest.raises(UsageError, match="say which rows"):
        lake.annotate("Everything", release="1.1")


@pytest.mark.parametrize("names", [("1.1-rc1", "1.1"), ("1.9", "1.10"), ("jammy", "aardvark")])
def test_the_newest_release_is_the_one_that_is_signed_off(tmp_path, names):
    lake = Lake(tmp_path / "lake")
    lake.add([row for day, name in enumerate(names) for row in runs(name, None, day + 1, 2, tests=TESTS[:2])])
    record = lake.signoff()
    assert (record["ref"], record["cmp"]) == tuple(f"release {name}" for name in names)


def test_a_finding_that_has_grown_since_it_was_shown_is_not_accepted(tmp_path):
    lake = lake_with(tmp_path, runs("1.1", "1.1.0", 10, parse=1.1))

    def review():
        return review_sides(request_to(LakeStore(lake.url)), Selection(), CompareOptions())

    shown = review().findings[0].finding
    lake.add(runs("1.1", "1.1.0", 10, parse=1.6), replace=True)
    with pytest.raises(EditConflictError, match="new results"):
        signoff.decide(review(), "one", [shown.id], "accepted", reason="A tenth is fine", extent=shown.extent)
    assert len(holding(lake)) == 1


def test_a_missing_testbed_that_is_accepted_under_its_filter_is_accepted_for_the_whole(tmp_path):
    on_arm = [row | {"testbed": "arm", "job": "arm"} for row in runs("1.0", "1.0.0", 2)]
    lake = lake_with(tmp_path, on_arm, runs("1.1", "1.1.0", 10))
    lake.decide(holding(lake, testbed="arm")[0]["id"], "accepted", reason="Retired", testbed="arm")
    assert holding(lake) == []
