"""Finding one part of the lab that moved, while others moved too.

An alert's scope covers all changes of one night. Between two releases many causes land at once, so here the part with
the most evidence is taken first, whatever share of the changes it has.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from benchlake.models.alerts.scope import MOST_TERMS, WORD_TRAIT, Scope, Trait
from benchlake.models.alerts.significance import FALSE_ALERTS
from benchlake.models.arrays import Floats, Mask, Positions

LEAST_SHARE_MOVED = 0.5
"""A part is not what the changes share if fewer of its tests moved."""
SCOPES_PURSUED = 3
"""So many of the best parts get a further term tried. A testbed's one area may rank low as a testbed and as an area."""
WORD_COST = 1.0
"""In log-likelihood. A word in a name is a guess at what tests share, so a dimension wins where they are as good."""


class Features(NamedTuple):
    """Everything that a test can have in common with others: a value of a trait, or a word in its name."""

    terms: Sequence[tuple[str, str]]
    """The trait and the value of each feature."""
    costs: Floats
    """What picking each feature from among all of them costs, in log-likelihood."""
    tests: Positions
    features: Positions
    """These two list which test has which feature."""

    @staticmethod
    def of(traits: Mapping[str, Trait], words: Mapping[str, Positions], among: Mask) -> "Features":
        """The features of the flagged tests. `words` has the tests with each word."""
        flagged = np.flatnonzero(among)
        terms: list[tuple[str, str]] = []
        tests = [flagged[:0]]
        features = [flagged[:0]]
        for name, trait in traits.items():
            codes, own = np.unique(trait.codes[flagged], return_inverse=True)
            has_value = trait.codes[flagged] < len(trait.values) - 1
            if len(codes) > 1:
                tests.append(flagged[has_value])
                features.append(own[has_value] + len(terms))
                terms += [(name, str(trait.values[code])) for code in codes]
        for word, having in words.items():
            tests.append(having[among[having]])
            features.append(np.full(len(tests[-1]), len(terms)))
            terms.append((f"{WORD_TRAIT}{word}", word))
        is_word = np.array([name.startswith(WORD_TRAIT) for name, _ in terms], bool)
        costs = np.log(max(1, len(terms))) + WORD_COST * is_word
        return Features(terms, costs, np.concatenate(tests), np.concatenate(features))

    def within(self, tests: Mask) -> "Features":
        is_kept = tests[self.tests]
        return self._replace(tests=self.tests[is_kept], features=self.features[is_kept])

    def having_all(self, features: Sequence[int], size: int) -> Mask:
        """For each of `size` tests, whether it has all of these features."""
        counts = np.zeros(size, np.intp)
        for feature in features:
            counts[self.tests[self.features == feature]] += 1
        return np.asarray(counts == len(features))

    def counts(self, tests: Mask) -> Positions:
        """How many of the flagged tests have each feature."""
        return np.bincount(self.features[tests[self.tests]], minlength=len(self.terms))


class _LabPart(NamedTuple):
    """The tests that have all of some features."""

    score: float
    features: tuple[int, ...]
    moved: int
    steady: int


def clearest_scope(features: Features, moved: Mask, steady: Mask) -> Scope | None:
    """The part of the lab in which changes are most clearly commoner than elsewhere, if chance cannot explain it."""
    speaking = features.within(moved | steady)
    chosen = _clearest_part(speaking, moved, steady)
    if chosen is None:
        return None
    terms = list(chosen.features)
    # Where several parts moved, something broad that they happen to share has the most evidence. The parts are inside.
    while not _scope_of(speaking, terms, moved, steady).is_precise:
        inside = speaking.having_all(terms, len(moved))
        if (inner := _clearest_part(speaking.within(inside), moved & inside, steady & inside)) is None:
            break
        terms += inner.features
    for term in terms[:-1] if len(terms) > len(chosen.features) else ():
        fewer = [other for other in terms if other != term]
        if _scope_of(speaking, fewer, moved, steady).is_precise:
            terms = fewer
    return _scope_of(features, terms, moved, steady)


def exact_scopes(features: Features, moved: Mask, steady: Mask) -> Iterator[Scope]:
    """Each feature that several moved tests have and no steady one, the commonest first."""
    hits = np.where(features.counts(steady) == 0, features.counts(moved), 0)
    for feature in np.argsort(-hits, kind="stable")[: np.count_nonzero(hits > 1)]:
        yield _scope_of(features, [int(feature)], moved, steady)


def _scope_of(features: Features, chosen: Sequence[int], moved: Mask, steady: Mask) -> Scope:
    inside = features.having_all(chosen, len(moved))
    terms = {name: [value] for name, value in (features.terms[feature] for feature in chosen)}
    return Scope(terms, inside, int((moved & inside).sum()), int((steady & inside).sum()))


def _clearest_part(features: Features, moved: Mask, steady: Mask) -> _LabPart | None:
    """The best part with up to MOST_TERMS features, found by narrowing the best few, one feature at a time."""
    totals = int(moved.sum()), int(steady.sum())
    best = [(_LabPart(0, (), *totals), features)]
    found: list[_LabPart] = []
    for _ in range(MOST_TERMS):
        pursued = [
            (part, own.within(own.having_all(part.features[-1:], len(moved))) if part.features else own)
            for part, own in _distinct(best)[:SCOPES_PURSUED]
            if part.steady or not part.features
        ]
        offers = [(part, own) for parent, own in pursued for part in _narrower(parent, own, moved, totals)]
        found += [part for part, _ in offers]
        best = sorted(offers, key=lambda offer: -offer[0].score)
    enough = [part for part in found if part.moved >= LEAST_SHARE_MOVED * (part.moved + part.steady)]
    chosen = max(enough, key=lambda part: part.score, default=None)
    return chosen if chosen and chosen.score >= -np.log(FALSE_ALERTS) else None


def _narrower(parent: _LabPart, own: Features, moved: Mask, totals: tuple[int, int]) -> list[_LabPart]:
    """The best parts with one more feature than `parent`, and the best in which enough tests moved."""
    hits = own.counts(moved)
    misses = np.bincount(own.features, minlength=len(hits)) - hits  # Its other tests are all steady.
    is_denser = hits * (parent.moved + parent.steady) > parent.moved * (hits + misses)
    useful = np.flatnonzero((hits > 1) & is_denser)
    hits = hits[useful]
    misses = misses[useful]
    inside_and_outside = _fit(hits, misses) + _fit(totals[0] - hits, totals[1] - misses)
    evidence = inside_and_outside - _fit(np.array(totals[0]), np.array(totals[1]))
    scores = evidence - own.costs[useful] - own.costs[list(parent.features)].sum()
    ranked = np.argsort(-scores.round(9), kind="stable")
    enough = ranked[(hits >= LEAST_SHARE_MOVED * (hits + misses))[ranked]]
    return [
        _LabPart(float(scores[place]), (*parent.features, int(useful[place])), int(hits[place]), int(misses[place]))
        for place in dict.fromkeys([*ranked[: 2 * SCOPES_PURSUED], *enough[:1]])
    ]


def _fit(moved: Positions, steady: Positions) -> Floats:
    """The log-likelihood of these counts, if each test moves with one and the same chance."""
    total = np.maximum(1, moved + steady)
    return np.asarray(special.xlogy(moved, moved / total) + special.xlogy(steady, steady / total))


def _distinct(offers: Iterable[tuple[_LabPart, Features]]) -> list[tuple[_LabPart, Features]]:
    """The first of the parts that have the same counts. An area and a word in its tests' names are one part."""
    by_counts: dict[tuple[int, int], tuple[_LabPart, Features]] = {}
    for part, own in offers:
        by_counts.setdefault((part.moved, part.steady), (part, own))
    return list(by_counts.values())
