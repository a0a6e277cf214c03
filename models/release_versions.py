"""Which of the versions in a release's results the release was measured on. docs/releases.md has the rules."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from benchlake.models.versions import version_key

LEAST_SHARE_OF_TESTS = 0.5
"""A version that ran fewer of the tests than this, against the best covered one, has not replaced that one yet."""
_NUMBER = re.compile(r"(?<![0-9a-z.])v?([0-9]+(?:\.[0-9]+)+)", re.IGNORECASE)
_FINAL = re.compile(r"v?([0-9.]+)(?:[-.](?:release|final|ga))?", re.IGNORECASE)


class MeasuredVersion(NamedTuple):
    """One version of one program, among the results of one release."""

    name: str
    results: int
    tests: int
    fills_a_run: bool
    """Whether most results of some run have it."""
    last_run: datetime


def release_version(release: str, versions: Sequence[MeasuredVersion]) -> MeasuredVersion:
    """The version that stands for the release: the newest that was measured in earnest."""
    most_tests = max(each.tests for each in versions)
    most_results = max(each.results for each in versions)

    def is_serious(version: MeasuredVersion) -> bool:
        is_lone = version.results == 1 < most_results
        is_broad = version.tests >= LEAST_SHARE_OF_TESTS * most_tests and not is_lone
        # The final counts from its first run, so that a candidate's results cannot pass for it while it is tested.
        return version.fills_a_run and (is_broad or _is_final(version.name, release))

    serious = list(filter(is_serious, versions)) or [each for each in versions if each.results == most_results]
    own = [each for each in serious if _is_of_release(each.name, release)]
    if ordered := own or [each for each in serious if has_order(each.name)]:
        return max(ordered, key=lambda each: version_key(each.name))
    # Hashes and other names have no order of their own. One without a digit, such as `unknown`, names no build.
    return max(serious, key=lambda each: (has_digit(each.name), each.last_run, each.name))


def is_stray(version: MeasuredVersion, chosen: MeasuredVersion) -> bool:
    """True unless a version that does not count is an earlier one that had runs of its own, as a candidate is."""
    if has_order(version.name) and has_order(chosen.name):
        return not version.fills_a_run or version_key(version.name) > version_key(chosen.name)
    is_alike = has_order(version.name) == has_order(chosen.name) and has_digit(version.name)
    return not (is_alike and version.fills_a_run and version.last_run < chosen.last_run)


def is_unfinished(release: str, version: MeasuredVersion, chosen: MeasuredVersion) -> bool:
    """True for a newer version of the release itself that has runs of its own, but too few tests to count yet."""
    is_newer = _is_of_release(version.name, release) and version_key(version.name) > version_key(chosen.name)
    return is_newer and version.fills_a_run and version.results > 1


def has_order(version: str) -> bool:
    """True for a version with a number such as 1.2, by which `version_key` can place it."""
    return _NUMBER.search(version) is not None


def has_digit(name: str) -> bool:
    return any(map(str.isdigit, name))


def _is_of_release(version: str, release: str) -> bool:
    """True for `26.10-rc1` or `26.10.1` in the release 2610, and for `1.2.0-rc1` in the release v1.2."""
    if not (number := _NUMBER.search(version)):
        return False
    parts = number[1].split(".")
    return _digits(release) in ("".join(parts[:length]) for length in range(1, len(parts) + 1))


def _is_final(version: str, release: str) -> bool:
    final = _FINAL.fullmatch(version)
    return final is not None and _digits(release) in (_digits(final[1]), _digits(final[1].removesuffix(".0")))


def _digits(name: str) -> str:
    return "".join(filter(str.isdigit, name))
