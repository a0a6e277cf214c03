"""Versions and builds: their order, and the commits behind VPP's, such as `26.10-rc0~309-g11c5a0d6e`."""

import re
from urllib.parse import quote

VPP_REPOSITORY = "https://github.com/FDio/vpp"

_BUILD_TAIL = re.compile(r"~b(?:[0-9]+|uild[^~]*)$")
# After a release, VPP swaps the separators: `21.01.0-3~g6bd1c77fd`.
_VPP_VERSION = re.compile(
    r"v?(?P<release>[0-9]{2}\.[0-9]{2}(?:\.[0-9]+)?)(?:-release|(?P<candidate>-rc[0-9]+)|(?=[~-]))"
    r"(?:[~-](?P<count>[0-9]{1,9})[~-]g(?P<commit>[0-9a-f]{7,40}))?(?:-dirty)?"
)
_PLAIN_RELEASE = re.compile(r"v?[0-9][0-9.]*")
_NUMBERED_RELEASE = re.compile(r"v?(?P<first>[0-9]+)(?:\.[0-9]+)+")
_FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_NUMBER = re.compile(r"[0-9]+")
_WEB_ADDRESS = re.compile(r"https?://[^\s/?#][^\s?#]*", re.IGNORECASE)


def natural_key(text: str) -> str:
    """A string that sorts numbers by value, so build 99 comes before 100. Different texts get different keys."""
    return f"{_NUMBER.sub(_length_first, text)} {text}"


def _length_first(number: re.Match[str]) -> str:
    digits = number[0].lstrip("0")
    length = str(len(digits))
    return f"{len(length)}{length}{digits}"


def without_build_tail(version: str) -> str:
    """Drop a CI build number such as `~b42`, which would split one version into many."""
    return _BUILD_TAIL.sub("", version)


def short_version(version: str) -> str:
    """A whole commit hash, cut to what people read. Any other name stays as it is."""
    return version[:10] if _FULL_HASH.fullmatch(version) else version


def version_key(version: str) -> tuple[str, str]:
    """A total order for any strings: by release, candidate and count of commits, with the release itself last."""
    name = without_build_tail(version)
    if _PLAIN_RELEASE.fullmatch(name):
        name += "-release"  # Sorts after "-rc", "-beta" and "-alpha".
    return natural_key(name), natural_key(version)


def version_family(version: str) -> str | None:
    """The numbering scheme of a version, within which `version_key` is the order of the code. None if it has none."""
    if _match_vpp(version):
        return "vpp"
    if match := _NUMBERED_RELEASE.fullmatch(version):
        return "calendar" if len(match["first"]) >= len("2026") else "numbered"
    return None


def commit_of(version: str) -> str | None:
    """The git revision of a VPP version: its hash, or its tag where the version is one (`v26.06`)."""
    match = _match_vpp(version)
    return (match["commit"] or _tag(match)) if match else None


def commits_between(good: str, bad: str) -> int | None:
    """How many commits `bad` has beyond `good`. Known only for VPP versions under one tag, in that order."""
    first = _match_vpp(good)
    last = _match_vpp(bad)
    if not first or not last or _tag(first) != _tag(last):
        return None
    commits = int(last["count"] or 0) - int(first["count"] or 0)
    return commits if commits >= 0 else None


def _match_vpp(version: str) -> re.Match[str] | None:
    return _VPP_VERSION.fullmatch(without_build_tail(version))


def _tag(version: re.Match[str]) -> str:
    return f"v{version['release'].removesuffix('.0')}{version['candidate'] or ''}"


def commit_url(repository: str | None, commit: str | None) -> str | None:
    """The page of a commit, if the repository is on the web."""
    home = _home_page(repository)
    return f"{home}/commit/{quote(commit, safe='')}" if home and commit else None


def compare_url(repository: str | None, good: str | None, bad: str | None) -> str | None:
    """The page that lists what lies between two commits, if the repository is on the web."""
    home = _home_page(repository)
    return f"{home}/compare/{quote(good, safe='')}...{quote(bad, safe='')}" if home and good and bad else None


def _home_page(repository: str | None) -> str | None:
    if not repository or not _WEB_ADDRESS.fullmatch(repository):
        return None
    scheme, _, rest = repository.partition("://")
    authority, _, path = rest.partition("/")
    host = authority.rpartition("@")[2]  # The remotes of CI checkouts often carry a token.
    return f"{scheme}://{host}/{quote(path, safe='/%')}".rstrip("/").removesuffix(".git")
