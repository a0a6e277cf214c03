import pytest

from benchlake.models.csit import vpp_versions


@pytest.mark.parametrize(
    ("version", "commit"),
    [
        ("26.10-rc0~309-g11c5a0d6e", "11c5a0d6e"),
        ("26.10-rc0~309-g11c5a0d6e~b77", "11c5a0d6e"),
        ("21.01.0-3~g6bd1c77fd", "6bd1c77fd"),
        ("26.06-release", "v26.06"),
        ("26.06-rc2~b5", "v26.06-rc2"),
        ("26.03.0", None),
        ("", None),
    ],
)
def test_commit_of(version, commit):
    assert vpp_versions.commit_of(version) == commit


def test_a_build_tail_does_not_split_a_release():
    assert {vpp_versions.without_build_tail(f"25.02-release{tail}") for tail in ("", "~b12", "~build7")} == {
        "25.02-release"
    }
    assert vpp_versions.without_build_tail("1.0~beta1") == "1.0~beta1"


@pytest.mark.parametrize(
    ("good", "bad", "count"),
    [
        ("26.10-rc0~300-gaaaaaaa", "26.10-rc0~309-gbbbbbbb~b1", 9),
        ("26.10-rc0", "26.10-rc0~4-gbbbbbbb", 4),
        ("26.06-release", "26.06.0-3~gbbbbbbb", 3),
        ("26.10-rc0~309-gaaaaaaa", "26.10-rc0~300-gbbbbbbb", None),
        ("26.06-rc0~300-gaaaaaaa", "26.10-rc0~309-gbbbbbbb", None),
        ("1", "2", None),
    ],
)
def test_commits_between(good, bad, count):
    assert vpp_versions.commits_between(good, bad) == count
