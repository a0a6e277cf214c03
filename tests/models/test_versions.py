import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.models import versions
from benchlake.models.versions import VPP_REPOSITORY as VPP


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
    assert versions.commit_of(version) == commit


def test_a_build_tail_does_not_split_a_release():
    assert {versions.without_build_tail(f"25.02-release{tail}") for tail in ("", "~b12", "~build7")} == {
        "25.02-release"
    }
    assert versions.without_build_tail("1.0~beta1") == "1.0~beta1"


def test_versions_sort_by_release_candidate_and_count():
    ordered = [
        *("1.9.0", "1.10.0-rc1", "1.10.0", "26.06-rc0", "26.06-rc0~99-gfffffff", "26.06-rc0~100-g0000000"),
        *("26.06-rc1~b50", "26.06-rc1~2-gaaaaaaa", "26.06-rc10", "26.06-release", "26.06-release~b2"),
        *("26.06.1-release", "26.10-rc0~1-gaaaaaaa"),
    ]
    keys = [versions.version_key(version) for version in ordered]
    assert keys == sorted(set(keys))


@given(st.lists(st.integers(0, 10**30)))
def test_builds_sort_as_numbers(numbers):
    builds = [f"b{number}" for number in sorted([*numbers, 99, 100])]
    keys = [versions.natural_key(build) for build in builds]
    assert keys == sorted(keys)
    assert len(set(keys)) == len(set(builds))


@given(st.sets(st.text("01.~b-")))
def test_the_order_is_total(texts):
    assert len({versions.version_key(text) for text in texts}) == len(texts)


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
    assert versions.commits_between(good, bad) == count


def test_links():
    assert versions.commit_url(f"{VPP}.git/", "a/b") == f"{VPP}/commit/a%2Fb"
    assert versions.compare_url(VPP, "v26.06", "abc") == f"{VPP}/compare/v26.06...abc"
    assert versions.commit_url("https://ci:token@example.org/app", "abc") == "https://example.org/app/commit/abc"
    assert versions.commit_url(VPP, None) is None


@pytest.mark.parametrize("repository", [None, "", "javascript:alert(1)", "git@example.org:app.git", "https://"])
def test_only_web_repositories_get_links(repository):
    assert versions.commit_url(repository, "a") is versions.compare_url(repository, "a", "b") is None
