import itertools

import pytest

from benchlake.models.history.streams import branch_build, build_number, stream_of

DAILY = "csit-vpp-perf-mrr-daily-master-3n-icx"


@pytest.mark.parametrize(
    ("job", "branch", "side", "expected"),
    [
        (DAILY, None, None, ("trending", True)),
        (DAILY, "master", None, ("trending", True)),
        (DAILY, "topic", None, (f"{DAILY}@topic", False)),
        (DAILY, None, "parent", ("trending/parent", False)),
        ("csit-vpp-perf-report-iterative-2606-2n-icx", "2606", None, ("rls2606", False)),
        ("csit-vpp-perf-verify-2606-2n-icx", None, None, ("verify", False)),
        ("csit-vpp-bisect-2n-icx", None, "current", ("verify/current", False)),
        ("nightly", None, None, ("nightly", True)),
        ("nightly", "trunk", None, ("nightly", True)),
        ("nightly", "fix/leak", None, ("nightly@fix/leak", False)),
        ("trending", None, None, ("trending@main", True)),
    ],
)
def test_streams(job, branch, side, expected):
    assert stream_of(job, branch, side) == expected


def test_streams_of_other_jobs_never_collide():
    jobs = ["trending", "Verify", "verify", "rls2606", "verify/parent", "trending@main", "a", "a@b", "a%40b"]
    places = list(itertools.product(jobs, [None, "b", "b/parent", "b%2Fparent"], [None, "parent"]))
    names = {stream_of(*place).name for place in places}
    assert len(names) == len(places)
    assert not {name.lower() for name in names} & {"trending", "verify", "rls2606", "verify/parent"}


def test_a_release_leaves_the_trend_but_not_a_shared_stream_of_its_own():
    assert stream_of("nightly", "main", None, "1.2") == ("nightly@release:1.2", False)
    assert stream_of(DAILY, None, None, "1.2") == (f"{DAILY}@release:1.2", False)
    assert stream_of("csit-vpp-perf-report-iterative-2606-2n-icx", None, None, "1.2") == ("rls2606", False)


@pytest.mark.parametrize(("branch", "name"), [("topic", "topic-7"), ("master", "main-7"), (None, "main-7")])
def test_a_branchs_build_keeps_its_number(branch, name):
    assert branch_build("7", branch) == name
    assert build_number(name, branch) == build_number("7", branch) == "7"
