import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.models import versions
from benchlake.models.csit.vpp_versions import VPP_REPOSITORY as VPP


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
    ("version", "family"),
    [("26.10-rc0~1-gaaaaaaa", "vpp"), ("v1.12.0", "numbered"), ("2026.1", "calendar"), ("nightly", None), ("7", None)],
)
def test_version_family(version, family):
    assert versions.version_family(version) == family


def test_links():
    assert versions.commit_url(f"{VPP}.git/", "a/b") == f"{VPP}/commit/a%2Fb"
    assert versions.compare_url(VPP, "v26.06", "abc") == f"{VPP}/compare/v26.06...abc"
    assert versions.commit_url("https://ci:token@example.org/app", "abc") == "https://example.org/app/commit/abc"
    assert versions.commit_url(VPP, None) is None


@pytest.mark.parametrize("repository", [None, "", "javascript:alert(1)", "git@example.org:app.git", "https://"])
def test_only_web_repositories_get_links(repository):
    assert versions.commit_url(repository, "a") is versions.compare_url(repository, "a", "b") is None
