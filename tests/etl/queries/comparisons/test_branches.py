"""A branch as a side, in a project whose main stepped from 3.4 to 4.2 ms at its 13th build."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from benchlake import Lake
from benchlake.dash_app.app import create_app
from benchlake.etl.lake.commits import add_commits
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.code.commits import Commit
from benchlake.models.settings import Settings
from tests.dash_app.driving import components, view_of

START = datetime(2026, 3, 1, tzinfo=UTC)


def hash_of(name):
    return f"{name:a<40}"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    """Main's results name no branch. `b1` is a fix on its head, and `c1` branched off before the step."""
    lake = Lake(tmp_path_factory.mktemp("branches") / "lake")
    noise = random.Random(1)
    builds = [(f"{day:02}", f"{day - 1:02}", None, 3.4 if day < 13 else 4.2) for day in range(1, 21)]
    builds += [("b0", "20", "topic", 9), ("b1", "b0", "topic", 4.2), ("c1", "10", "old", 3.4)]
    commits = [
        Commit(hash_of(name), (hash_of(parent),), name, "Test", START + timedelta(day), ())
        for day, (name, parent, _, _) in enumerate(builds)
    ]
    LakeStore(lake.url).create()
    add_commits(LakeStore(lake.url), commits)
    rows = [
        {"build": name, "commit": hash_of(name), "time": START + timedelta(day), "value": level * noise.gauss(1, 0.01)}
        | ({"branch": branch} if branch else {})
        for day, (name, _, branch, level) in enumerate(builds)
    ]
    lake.add([row | {"test": "parse", "unit": "ms"} for row in rows], job="ci")
    return lake


@pytest.mark.parametrize(
    ("ref", "cmp", "level", "runs"),
    [({"branch": "main"}, "topic", 4.2, 8), ({"branch": "Master"}, "old", 3.4, 10), (None, "topic", 4.2, 8)],
)
def test_a_branch_is_its_last_push_and_main_its_level_at_the_merge_base(lake, ref, cmp, level, runs):
    (row,) = lake.compare(ref, {"branch": cmp}).to_dict("records")
    assert (row["verdict"], row["ref_n"], row["cmp_n"]) == ("no clear change", runs, 1)
    assert row["ref_mean"] == pytest.approx(level / 1000, rel=0.02)


def test_a_side_that_spans_a_step_says_so_and_its_spread_widens_the_interval(lake):
    (row,) = lake.compare({"branch": "main", "since": "2026-03-01"}, {"branch": "topic"}).to_dict("records")
    assert (row["ref_n"], row["remark"], row["verdict"]) == (20, "the reference spans a step", "no clear change")
    assert row["change_high"] - row["change_low"] > 4 * 100 * row["ref_stdev"] / row["ref_mean"]


def test_choosing_a_branch_replaces_the_default_commit_and_main_is_offered(lake):
    client = create_app(Settings(lake=lake.url)).test_client()
    address = "/comparisons?pick=branch"
    for label in ("Reference: main", "Compared: topic"):
        links = components(view_of(client.get(address)), "A")
        (address,) = (link["href"] for link in links if link.get("aria-label") == label)
    assert address.startswith("/comparisons?ref=branch%3Dmain&cmp=branch%3Dtopic&")
    page = client.get(address).text
    assert ("No findings" in page, "no result has" in page) == (True, False)
