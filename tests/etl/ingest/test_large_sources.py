"""Which builds of a source are listed when it has more files than one ingest lists."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from shutil import rmtree

import pytest

from benchlake.etl.ingest.discovery import listings
from benchlake.etl.lake.lake import LakeStore
from tests.lake_state import values_of
from tests.raw_files import DAILY, DAY_ZERO, ingest

BUILDS = (1, 2, 3)


@pytest.fixture(autouse=True)
def one_build_an_ingest(monkeypatch):
    monkeypatch.setattr(listings, "FILES_PER_INGEST", 1)


@pytest.fixture
def loaded(raw, lake):
    """Three old builds that are in the lake, and have each got a late file since."""
    for build in BUILDS:
        raw.add(build)
    ingest(lake, raw.url)
    for build in BUILDS:
        raw.add(build, "late")


@pytest.mark.usefixtures("loaded")
def test_late_files_arrive_in_turn_and_new_builds_at_once(raw, lake):
    raw.add(4)
    assert [ingest(lake, raw.url).results for _ in range(5)] == [2, 1, 1, 0, 0]
    assert len(values_of(lake)) == 7


@pytest.mark.usefixtures("loaded")
def test_a_rescan_or_a_builds_own_folder_loads_them_at_once(raw, lake):
    assert ingest(lake, f"{raw.url}/{DAILY}/3").results == 1
    assert ingest(lake, raw.url, rescan=True).results == 2


@pytest.mark.usefixtures("loaded")
def test_a_touched_folder_does_not_wait(raw, lake):
    Path(raw.url, DAILY, "3").touch()
    assert ingest(lake, raw.url).results == 2


@pytest.mark.usefixtures("loaded")
def test_expired_builds_take_no_turn(raw, lake):
    rmtree(f"{raw.url}/{DAILY}/1")
    assert [ingest(lake, raw.url).results for _ in range(2)] == [1, 1]


def test_the_build_that_has_waited_longest_goes_first(raw, lake):
    for build in BUILDS:
        raw.add(build)
    for _ in range(5):  # all, then 1, 2, 3 and 1
        ingest(lake, raw.url)
    raw.add(2, "late")
    assert ingest(lake, raw.url).results == 1


def test_recent_runs_are_listed_until_three_days_have_passed(raw, lake):
    now = datetime.now(UTC)
    for build in BUILDS:
        raw.add(build, day=(now - DAY_ZERO).days)

    def late_results(name, days):
        for build in BUILDS:
            raw.add(build, name)
        return ingest(lake, raw.url, now=now + timedelta(days=days)).results

    ingest(lake, raw.url)
    assert late_results("late", 2) == 3
    assert late_results("later", 4) == 3  # as they changed 2 days ago
    ingest(lake, raw.url, now=now + timedelta(days=8))
    assert late_results("last", 9) == 1


@pytest.mark.usefixtures("loaded")
def test_listings_without_counts_of_files_are_all_made_again(raw, lake):
    def without_counts(known):
        return {folder: [each.digest, each.changed, each.listed, True, True] for folder, each in known.items()}

    listings.update_listings(LakeStore(str(lake)), without_counts)
    assert ingest(lake, raw.url).results == 3
