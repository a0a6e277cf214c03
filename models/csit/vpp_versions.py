"""How VPP spells its versions. `26.10-rc0~309-g11c5a0d6e` is the commit 11c5a0d6e, 309 after the tag v26.10-rc0."""

import re

VPP_REPOSITORY = "https://github.com/FDio/vpp"
_BUILD_TAIL = re.compile(r"~b(?:[0-9]+|uild[^~]*)$")
# After a release, VPP swaps the separators: `21.01.0-3~g6bd1c77fd`.
_VPP_VERSION = re.compile(
    r"v?(?P<release>[0-9]{2}\.[0-9]{2}(?:\.[0-9]+)?)(?:-release|(?P<candidate>-rc[0-9]+)|(?=[~-]))"
    r"(?:[~-](?P<count>[0-9]{1,9})[~-]g(?P<commit>[0-9a-f]{7,40}))?(?:-dirty)?"
)


def without_build_tail(version: str) -> str:
    """Drop a CI build number such as `~b42`, which would split one version into many."""
    return _BUILD_TAIL.sub("", version)


def is_vpp_version(version: str) -> bool:
    return _parse(version) is not None


def commit_of(version: str) -> str | None:
    """The git revision of a VPP version: its hash, or its tag where the version is one (`v26.06`)."""
    match = _parse(version)
    return (match["commit"] or _tag(match)) if match else None


def commits_between(good: str, bad: str) -> int | None:
    """How many commits `bad` has beyond `good`. Known only for VPP versions under one tag, in that order."""
    first = _parse(good)
    last = _parse(bad)
    if not first or not last or _tag(first) != _tag(last):
        return None
    commits = int(last["count"] or 0) - int(first["count"] or 0)
    return commits if commits >= 0 else None


def _parse(version: str) -> re.Match[str] | None:
    return _VPP_VERSION.fullmatch(without_build_tail(version))


def _tag(version: re.Match[str]) -> str:
    """The git tag from which the version counts its commits."""
    return f"v{version['release'].removesuffix('.0')}{version['candidate'] or ''}"
