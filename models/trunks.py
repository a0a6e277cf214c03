"""Which of a job's branches make its trend."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from models.job_names import MAIN_BRANCHES

Trunk = frozenset[str | None]
"""The branches whose results join a job's trend. None stands for results that name no branch."""
TrunkSetting = dict[str, tuple[str, ...] | str] | str

USUAL_TRUNK: Trunk = frozenset((None, *MAIN_BRANCHES))
_LONG_LIVED = re.compile(r"dev|devel|develop|development|default|mainline|next|stable|unstable", re.IGNORECASE)
_SHORT_LIVED = re.compile(
    r"(?:pull|pr|mr|changes|tags|gh-readonly-queue|feature|feat|fix|bugfix|hotfix|dependabot|renovate)(?:$|[/_-]|\d)",
    re.IGNORECASE,
)
# A trend needs three builds. Until then, a branch with an unusual name may be somebody's experiment.
FEWEST_BUILDS = 3
# A job that tests pull requests is judged against another job's main branch. One request seldom has this many builds.
FEWEST_BUILDS_BESIDE_MAIN = 10
# A few builds without a branch, such as a first try by hand, do not make a main branch.
STRAY_SHARE = 0.25


def configured_trunk(setting: TrunkSetting, job: str) -> list[str]:
    """The branches that the setting `trunk` names for a job. Of several patterns, the last that matches counts."""
    if isinstance(setting, str):
        names: Collection[str] = setting
    else:
        matching = [names for pattern, names in setting.items() if pattern == job or fnmatchcase(job, pattern)]
        names = matching[-1] if matching else ()
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names) if name.strip()]


def choose_trunk(builds: Mapping[str | None, int], configured: Collection[str], *, has_main_elsewhere: bool) -> Trunk:
    """The trunk of a job that has this many builds on each branch, not counting pull requests and releases.

    `has_main_elsewhere` says that another job measures the same tests on a main branch.
    """
    if any(name in builds for name in configured):
        return frozenset((None, *configured))
    if any(name in builds for name in MAIN_BRANCHES):
        return USUAL_TRUNK
    counts = {name: count for name, count in builds.items() if name and not _SHORT_LIVED.match(name)}
    if not counts:
        return USUAL_TRUNK
    busiest = max(sorted(counts), key=lambda name: (counts[name], _is_long_lived(name)))
    if builds.get(None, 0) >= STRAY_SHARE * counts[busiest]:
        return USUAL_TRUNK
    fewest = FEWEST_BUILDS_BESIDE_MAIN if has_main_elsewhere else FEWEST_BUILDS
    return USUAL_TRUNK | {busiest} if _is_long_lived(busiest) or counts[busiest] >= fewest else USUAL_TRUNK


def _is_long_lived(branch: str) -> bool:
    return _LONG_LIVED.fullmatch(branch) is not None
