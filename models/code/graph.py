"""The ancestry of the commits that a lake knows. It may be any part of a repository's history."""

import heapq
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

SHORTEST_HASH = 4
"""A hash may be shortened to this many characters, as git allows."""
_HASH = re.compile(r"[0-9a-f]+")


class CommitLinks(NamedTuple):
    commit: str
    parents: Sequence[str]
    time: int
    """When it was committed, in microseconds since 1970."""
    tags: Sequence[str] = ()


class CommitGraph:
    """Answers which commit contains which. Every method but `find` takes and returns whole hashes that it knows."""

    def __init__(self, nodes: Iterable[CommitLinks]) -> None:
        self._nodes = {node.commit: node for node in nodes}
        self._hashes = sorted(self._nodes)
        self._tagged = {tag: node.commit for node in self._nodes.values() for tag in node.tags}

    def __len__(self) -> int:
        return len(self._nodes)

    def find(self, name: str | None) -> str | None:
        """The whole hash for a tag, or for a hash that may be shortened. None if it is unknown or ambiguous."""
        if name in self._tagged:
            return self._tagged[name]
        start = (name or "").lower()
        if len(start) < SHORTEST_HASH or not _HASH.fullmatch(start):
            return None
        place = bisect_left(self._hashes, start)
        found = [commit for commit in self._hashes[place : place + 2] if commit.startswith(start)]
        return found[0] if len(found) == 1 else None

    def is_merge(self, commit: str) -> bool:
        return len(self._nodes[commit].parents) > 1

    def code_time(self, commit: str) -> int:
        """The commit's time, raised just above its ancestors'. A rebase or a wrong clock leaves them out of order."""
        return self._code_times[commit]

    def contains(self, commit: str, ancestor: str) -> bool:
        """True if `ancestor` is the commit itself, or is known to lie in its history."""
        oldest = self._code_times[ancestor]
        seen = {commit}
        waiting = [commit]
        while waiting and ancestor not in seen:
            newer = {parent for parent in self._parents[waiting.pop()] if self._code_times[parent] >= oldest} - seen
            seen |= newer
            waiting += newer
        return ancestor in seen

    def ancestors(self, commit: str) -> set[str]:
        """Every commit that this one `contains`."""
        found = {commit}
        for each in reversed(self._oldest_first):
            if each in found:
                found.update(self._parents[each])
        return found

    def containing(self, ancestor: str) -> set[str]:
        """Every commit that `contains` this one."""
        found = {ancestor}
        for commit in self._oldest_first:
            if not found.isdisjoint(self._parents[commit]):
                found.add(commit)
        return found

    def between(self, good: str, bad: str) -> list[str] | None:
        """The commits that `bad` has and `good` lacks, the newest first. None unless `bad` contains `good`."""
        if not self.contains(bad, good):
            return None
        # A commit is taken from the heap after all that descend from it, so by then it is known whether `good` has it.
        in_good = {good}
        queued = {good, bad}
        heap = sorted((-self._code_times[commit], commit) for commit in queued)
        found = []
        while not queued <= in_good:
            _, commit = heapq.heappop(heap)
            queued.remove(commit)
            if commit in in_good:
                in_good.update(self._parents[commit])
            else:
                found.append(commit)
            for parent in set(self._parents[commit]) - queued:
                queued.add(parent)
                heapq.heappush(heap, (-self._code_times[parent], parent))
        return found

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        """Each commit's parents, less those that are not known."""
        nodes = self._nodes
        return {commit: [parent for parent in node.parents if parent in nodes] for commit, node in nodes.items()}

    @cached_property
    def _oldest_first(self) -> list[str]:
        return list(TopologicalSorter(self._parents).static_order())

    @cached_property
    def _code_times(self) -> dict[str, int]:
        times: dict[str, int] = {}
        for commit in self._oldest_first:
            times[commit] = max([self._nodes[commit].time, *(times[parent] + 1 for parent in self._parents[commit])])
        return times
