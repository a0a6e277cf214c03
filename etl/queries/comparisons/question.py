"""The two sides of a comparison, and its options."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

import polars as pl

from benchlake.etl.queries.measurements import select_results
from benchlake.etl.queries.releases.versions import releases, releases_before, selected_releases
from benchlake.etl.snapshot.matching import matching_values
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.comparison import LEAST_PERCENT
from benchlake.models.dimensions import is_parameter_key, label_of
from benchlake.models.errors import UsageError
from benchlake.models.history.streams import MAIN_BRANCHES
from benchlake.models.selection import TIME_KEYS, Selection, split_pairs
from benchlake.models.versions import short_version

_HISTORY_KEYS = ("job", "branch", "stream")
"""Each job and branch has builds of its own. In a lake without releases, these filters say whose are meant."""


@dataclass(frozen=True)
class Question:
    """What to compare: a reference, the side that is compared with it, and how their values are treated."""

    ref: Selection
    cmp: Selection
    where: Selection = field(default_factory=Selection)
    """For both sides. A side's own key or time bound replaces it."""
    normalise: bool = False
    drop_outliers: bool = False
    least_percent: float = LEAST_PERCENT

    def __post_init__(self) -> None:
        if not 0 <= self.least_percent < math.inf:
            raise UsageError(f"the least change cannot be {self.least_percent}; give a percentage of 0 or more")

    @staticmethod
    def parse(
        snapshot: Snapshot,
        ref: Sequence[str],
        cmp: Sequence[str],
        where: Selection,
        *,
        normalise: bool = False,
        drop_outliers: bool = False,
        least_percent: float = LEAST_PERCENT,
    ) -> "Question":
        """Make a question from `KEY=VALUE` texts for each side, which may include `since` and `until`.

        If both sides are empty, they are those of `default_question`. A branch alone is compared with main.
        """
        sides = Question(_parse_side(ref), _parse_side(cmp), where) if ref or cmp else default_question(snapshot, where)
        if not ref and is_side_branch(sides.cmp.values("branch")):
            sides = replace(sides, ref=Selection((("branch", MAIN_BRANCHES[0]),)))
        return replace(sides, normalise=normalise, drop_outliers=drop_outliers, least_percent=least_percent)

    def swapped(self) -> "Question":
        """The same question with its sides exchanged."""
        return replace(self, ref=self.cmp, cmp=self.ref)

    @property
    def selections(self) -> tuple[Selection, Selection]:
        """Each side, with `where` applied."""
        return self._with_shared_filters(self.ref), self._with_shared_filters(self.cmp)

    @property
    def differing(self) -> frozenset[str]:
        """The filter keys on which the sides differ."""
        ref, cmp = self.selections
        return frozenset(key for key, _ in _folded_filters(ref) ^ _folded_filters(cmp))

    @property
    def labels(self) -> tuple[str, str]:
        """A short name for each side, from what sets it apart."""
        ref = side_texts(self.ref)
        cmp = side_texts(self.cmp)
        return _label([text for text in ref if text not in cmp]), _label([text for text in cmp if text not in ref])

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The keys and values of an address that asks this question."""
        sides = [(name, text) for name, side in (("ref", self.ref), ("cmp", self.cmp)) for text in side_texts(side)]
        switches = [(name, "on") for name in ("normalise", "drop_outliers") if getattr(self, name)]
        least = [("least", f"{self.least_percent:g}")] if self.least_percent != LEAST_PERCENT else []
        return [*sides, *split_pairs(side_texts(self.where)), *switches, *least]

    def _with_shared_filters(self, side: Selection) -> Selection:
        shared = self.where.without(*(key for key, _ in side.filters))
        filters = (*shared.filters, *side.filters)
        # A later run that merely contains a side's commit may contain the other side's too.
        return Selection(filters, side.since or shared.since, side.until or shared.until, exact_commits=True)


def default_question(snapshot: Snapshot, where: Selection | None = None) -> Question:
    """The lake's latest release against the one before. Without two, its newest version or build against the previous.

    `where` filters both sides, and does not change which they are.
    """
    where = where or Selection()
    history = [pair for pair in where.filters if pair[0] in _HISTORY_KEYS and len(releases(snapshot)) < 2]
    if (question := newest_within(snapshot, Selection(tuple(history)))) is None:
        raise UsageError("there are no two releases, versions or builds to compare; name both sides")
    return replace(question, where=where)


def newest_within(snapshot: Snapshot, where: Selection) -> Question | None:
    """The two newest releases, or else versions, commits or builds, among the results that `where` selects."""
    if len(names := selected_releases(snapshot, where.without("release"))) > 1:
        return Question(Selection((("release", names[-2]),)), Selection((("release", names[-1]),)), where)
    results = select_results(snapshot, where)
    for candidates in (results.filter("trending"), results):
        for keys in (["dut_version"], ["commit"], ["job", "build"]):
            if sides := _newest_two(candidates, keys):
                return Question(*sides, where)
    return None


def is_side_branch(branches: Sequence[str]) -> bool:
    """True if a side names branches, and none of them is a main one."""
    return bool(branches) and not any(name.casefold() in MAIN_BRANCHES for name in branches)


def sides_of_release(snapshot: Snapshot, name: str) -> tuple[str, str]:
    """The release before this one, and this one, as `KEY=VALUE`. It need not have results yet."""
    own = next(iter(matching_values(snapshot, "release", name)), name.strip())
    if not (earlier := releases_before(snapshot, own)):
        raise UsageError(f"the lake has no release before {own[:40]!r} to compare it with; name both sides")
    return f"release={earlier[-1]}", f"release={own}"


def parse_percent(text: str) -> float:
    """Read a percentage as people type it: 2.5, 2,5 or 2.5%."""
    try:
        return float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        raise UsageError(f"{text!r} is not a percentage; write a number, such as 2.5") from None


def side_texts(side: Selection) -> list[str]:
    """A side as the `KEY=VALUE` texts that `Question.parse` reads."""
    texts = [f"{key}={value}" for key, value in side.filters]
    # A bound that covers a whole day is written as its date alone.
    if side.since:
        texts.append(f"since={side.since.isoformat().removesuffix('T00:00:00+00:00')}")
    if side.until:
        last_included = side.until - timedelta(microseconds=1)
        texts.append(f"until={last_included.isoformat().removesuffix('T23:59:59.999999+00:00')}")
    return texts


def _newest_two(results: pl.DataFrame, keys: list[str]) -> tuple[Selection, Selection] | None:
    """Two sides: the newest value of these keys, and as reference the latest other one that shares a test with it."""
    known = results.select("test_index", *keys).drop_nulls()
    if known.is_empty():
        return None
    newest = known.select(keys).row(-1, named=True)
    tests = known.filter(**newest)["test_index"].implode()
    earlier = known.remove(**newest).filter(pl.col("test_index").is_in(tests))
    if earlier.is_empty():
        return None
    previous = earlier.select(keys).row(-1, named=True)
    return Selection(tuple(previous.items())), Selection(tuple(newest.items()))


def _folded_filters(side: Selection) -> set[tuple[str, str]]:
    return {(key, value.casefold()) for key, value in side.filters}


def _parse_side(texts: Sequence[str]) -> Selection:
    pairs = [(key.strip().lower(), value) for key, value in split_pairs(texts)]
    filters = [(key, value) for key, value in pairs if key not in TIME_KEYS]
    by_key = dict(pairs)
    return Selection.parse(filters, by_key.get("since"), by_key.get("until"))


def _label(texts: list[str]) -> str:
    return " ".join(_label_word(key, value) for key, value in split_pairs(texts)) or "the rest"


def _label_word(key: str, value: str) -> str:
    """The value, after its key where it would say little alone."""
    if is_parameter_key(key):
        return f"{label_of(key)}={value}"
    return f"{key} {value}" if key in (*TIME_KEYS, "release", "build") else short_version(value)
