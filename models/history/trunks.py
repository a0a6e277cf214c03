"""Which of a job's branches make its trend."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from benchlake.models.history.streams import MAIN_BRANCHES

Trunk = frozenset[str | None]
"""The branches whose results join a job's trend. None stands for results that name no branch."""
TrunkSetting = dict[str, tuple[str, ...] | str] | str
"""The branches for all jobs, or a table of them by a pattern of jobs."""

USUAL_TRUNK: Trunk = frozenset((None, *MAIN_BRANCHES))
PULL_REQUESTS = "pull/*"
"""In the setting `trunk`, this stands for every pull request. Git allows no `*` in a branch's name."""
_LONG_LIVED = re.compile(r"dev|devel|develop|development|default|mainline|next|stable|unstable", re.IGNORECASE)
_SHORT_LIVED = re.compile(
    r"(?:pull|pr|mr|changes|tags|gh-readonly-queue|feature|feat|fix|bugfix|hotfix|dependabot|renovate)(?:$|[/_-]|\d)",
    re.IGNORECASE,
)
# A trend needs three builds. Until then, a branch with an unusual name may be somebody's experiment.
FEWEST_BUILDS = 3
# A job that tests pull requests is judged against another job's main branch. One request seldom has this many builds.
FEWEST_BUILDS_BESIDE_MAIN = 10
# Below this share of the busiest branch's builds, those on a main branch are strays: a first try by hand without a
# branch, or releases that are merged to master.
STRAY_SHARE = 0.25
# After this many builds in a row on a main branch, the job has moved to it, whatever came before.
MOVED_AFTER_BUILDS = 10


def configured_trunk(setting: TrunkSetting, job: str) -> list[str]:
    """The branches that the setting `trunk` names for a job. Of several patterns, the last that matches counts."""
    if isinstance(setting, str):
        names: Collection[str] = setting
    else:
        matching = [names for pattern, names in setting.items() if pattern == job or fnmatchcase(job, pattern)]
        names = matching[-1] if matching else ()
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names) if name.strip()]


def choose_trunk(builds: Sequence[str | None], configured: Collection[str], *, has_main_elsewhere: bool) -> Trunk:
    """The trunk of a job whose builds were on these branches, oldest first, not counting pull requests and releases.

    `has_main_elsewhere` says that another job measures the same tests on a main branch.
    """
    if any(name in builds for name in configured):
        return frozenset((None, *configured))
    counts = Counter(builds)
    busiest = _busiest_other_branch(counts)
    if busiest is None or _uses_main_branch(builds, counts, busiest):
        return USUAL_TRUNK
    before_main = list(takewhile(lambda name: name not in MAIN_BRANCHES, builds))
    if len(before_main) < len(builds):
        # The job has a few builds on a main branch. Only a trend that was there before them stays.
        fewest = FEWEST_BUILDS if _is_long_lived(busiest) else FEWEST_BUILDS_BESIDE_MAIN
        return frozenset((None, busiest)) if before_main.count(busiest) >= fewest else USUAL_TRUNK
    fewest = FEWEST_BUILDS_BESIDE_MAIN if has_main_elsewhere else FEWEST_BUILDS
    return USUAL_TRUNK | {busiest} if _is_long_lived(busiest) or counts[busiest] >= fewest else USUAL_TRUNK


def _busiest_other_branch(counts: Counter[str | None]) -> str | None:
    """The branch with the most builds, of those that are neither a main branch nor named like a short-lived one."""
    candidates = sorted(name for name in counts if name and name not in USUAL_TRUNK and not _SHORT_LIVED.match(name))
    return max(candidates, key=lambda name: (counts[name], _is_long_lived(name)), default=None)


def _uses_main_branch(builds: Sequence[str | None], counts: Counter[str | None], busiest: str) -> bool:
    """True if the job has moved to a main branch, or has more than a few stray builds there."""
    has_moved = len(builds) >= MOVED_AFTER_BUILDS and USUAL_TRUNK.issuperset(builds[-MOVED_AFTER_BUILDS:])
    return has_moved or sum(counts[name] for name in USUAL_TRUNK) >= STRAY_SHARE * counts[busiest]


def _is_long_lived(branch: str) -> bool:
    return _LONG_LIVED.fullmatch(branch) is not None
