"""Ids for tests that have the same name in one file."""

from collections import Counter, defaultdict
from collections.abc import Sequence


def distinct_ids(names: Sequence[str], longer_names: Sequence[str] | None = None) -> list[str]:
    """An id for each name. Namesakes take their longer names if those differ, and ` #2` and so on where that fails.

    A longer name says where the test is, so unlike a number it holds when tests run in another order.
    """
    if len(set(names)) == len(names):
        return list(names)
    if longer_names:
        places = defaultdict(set)
        for name, longer in zip(names, longer_names, strict=True):
            places[name].add(longer)
        names = [longer if len(places[name]) > 1 else name for name, longer in zip(names, longer_names, strict=True)]
    written = set(names)
    seen = Counter[str]()
    ids = []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} #{seen[name]}" in written:
            seen[name] += 1
        ids.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return ids
