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
# A few builds do not make a main branch: a first try by hand without a branch, or releases that are merged to master.
STRAY_SHARE = 0.25
# But so many in a row do: the job has moved to it.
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
    candidates = sorted(name for name in counts if name and name not in USUAL_TRUNK and not _SHORT_LIVED.match(name))
    if not candidates:
        return USUAL_TRUNK
    busiest = max(candidates, key=lambda name: (counts[name], _is_long_lived(name)))
    has_moved = len(builds) >= MOVED_AFTER_BUILDS and USUAL_TRUNK.issuperset(builds[-MOVED_AFTER_BUILDS:])
    if has_moved or sum(counts[name] for name in USUAL_TRUNK) >= STRAY_SHARE * counts[busiest]:
        return USUAL_TRUNK
    before_main = list(takewhile(lambda name: name not in MAIN_BRANCHES, builds))
    if len(before_main) < len(builds):
        # A main branch has come since. Only a trend that was there before it stays.
        is_established = before_main.count(busiest) >= (
            FEWEST_BUILDS if _is_long_lived(busiest) else FEWEST_BUILDS_BESIDE_MAIN
        )
        return frozenset((None, busiest)) if is_established else USUAL_TRUNK
    fewest = FEWEST_BUILDS_BESIDE_MAIN if has_main_elsewhere else FEWEST_BUILDS
    return USUAL_TRUNK | {busiest} if _is_long_lived(busiest) or counts[busiest] >= fewest else USUAL_TRUNK


def _is_long_lived(branch: str) -> bool:
    return _LONG_LIVED.fullmatch(branch) is not None
