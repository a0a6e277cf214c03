"""The order of versions and builds, and links to the commits behind them."""

import re
from functools import lru_cache
from urllib.parse import quote

from benchlake.models.csit.vpp_versions import (
    is_vpp_version,
    without_build_tail,
)

# Forty bits: short enough for a table's cell, and unlikely to be shared by two commits of one repository.
_SHORT_HASH_LENGTH = 10


_PLAIN_RELEASE = re.compile(r"v?[0-9][0-9.]*")
_NUMBERED_RELEASE = re.compile(r"v?(?P<first>[0-9]+)(?:\.[0-9]+)+")
_FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_NUMBER = re.compile(r"[0-9]+")
_WEB_ADDRESS = re.compile(r"https?://[^\s/?#][^\s?#]*", re.IGNORECASE)


@lru_cache(maxsize=2**14)  # job after job has the same builds, files and versions
def natural_key(text: str) -> str:
    """A string that sorts numbers by value, so build 99 comes before 100. Different texts get different keys."""
    return f"{_NUMBER.sub(_sortable_number, text)} {text}"


def _sortable_number(number: re.Match[str]) -> str:
    """The digits after their count, which follows its own length: 99 gives `1299` and 100 gives `13100`."""
    digits = number[0].lstrip("0")
    length = str(len(digits))
    return f"{len(length)}{length}{digits}"


def short_version(version: str) -> str:
    """The first characters of a whole commit hash. Any other version stays as it is."""
    return version[:_SHORT_HASH_LENGTH] if _FULL_HASH.fullmatch(version) else version


@lru_cache(maxsize=2**12)
def version_key(version: str) -> tuple[str, str]:
    """A sort key for any text: by release, candidate and count of commits, with the release itself last."""
    name = without_build_tail(version)
    if _PLAIN_RELEASE.fullmatch(name):
        name += "-release"  # Sorts after "-rc", "-beta" and "-alpha".
    return natural_key(name), natural_key(version)


@lru_cache(maxsize=2**12)
def version_family(version: str) -> str | None:
    """The numbering scheme of a version, within which `version_key` is the order of the code. None if it has none."""
    if is_vpp_version(version):
        return "vpp"
    if match := _NUMBERED_RELEASE.fullmatch(version):
        # A project that moves between `3.1` and `2026.1` has two schemes, whose numbers say nothing about each other.
        return "calendar" if len(match["first"]) >= len("2026") else "numbered"
    return None


def commit_url(repository: str | None, commit: str | None) -> str | None:
    """The page of a commit, if the repository is on the web."""
    home = _home_page(repository)
    return f"{home}/commit/{quote(commit, safe='')}" if home and commit else None


def compare_url(repository: str | None, good: str | None, bad: str | None) -> str | None:
    """The page that lists what lies between two commits, if the repository is on the web."""
    home = _home_page(repository)
    return f"{home}/compare/{quote(good, safe='')}...{quote(bad, safe='')}" if home and good and bad else None


def _home_page(repository: str | None) -> str | None:
    """The repository's web page, without credentials or `.git`. None if its address is not HTTP."""
    if not repository or not _WEB_ADDRESS.fullmatch(repository):
        return None
    scheme, _, rest = repository.partition("://")
    authority, _, path = rest.partition("/")
    host = authority.rpartition("@")[2]  # The remotes of CI checkouts often carry a token.
    return f"{scheme}://{host}/{quote(path, safe='/%')}".rstrip("/").removesuffix(".git")
