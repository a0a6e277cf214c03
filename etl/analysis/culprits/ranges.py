"""Ranges of commits, as far as the stored ancestry or VPP's numbered versions tell."""

from benchlake.etl.snapshot.code import commit_graph
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.code.graph import SHORTEST_HASH
from benchlake.models.code.pins import Code, CodeRange
from benchlake.models.csit.vpp_versions import commits_between


class Ancestry:
    """Compares the code of results. Versions count only where a commit is not stored."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._results = snapshot.results
        self._graph = commit_graph(snapshot)

    def code_at(self, result_index: int) -> Code:
        return Code(self._results["commit"][result_index], self._results["dut_version"][result_index])

    def is_stored(self, code: Code) -> bool:
        return self._graph.find(code.commit) is not None

    def contains(self, code: Code, ancestor: Code) -> bool:
        """True if `code` is known to be `ancestor`, or to have it in its history."""
        later = self._graph.find(code.commit)
        earlier = self._graph.find(ancestor.commit)
        if later and earlier:
            return self._graph.contains(later, earlier)
        if is_same_commit(code.commit, ancestor.commit):
            return True
        # Equal counts with other hashes are two patches on one parent.
        return bool(commits_between(ancestor.version or "", code.version or ""))

    def is_same(self, code: Code, other: Code) -> bool:
        return self.contains(code, other) and self.contains(other, code)

    def commits_in(self, span: CodeRange) -> list[str] | None:
        """The range's whole hashes, the newest first. None unless the lake has them all."""
        good = self._graph.find(span.good.commit)
        bad = self._graph.find(span.bad.commit)
        return self._graph.between(good, bad) if good and bad else None

    def count(self, span: CodeRange) -> int | None:
        """How many commits the range has, if that is known."""
        commits = self.commits_in(span)
        return commits_between(span.good.version or "", span.bad.version or "") if commits is None else len(commits)

    def only_commit(self, span: CodeRange) -> str | None:
        """The range's one commit, besides any merges that brought it in. None if it has more, or may have."""
        commits = self.commits_in(span)
        if commits is None:
            return span.bad.commit if self.count(span) == 1 else None
        own = [commit for commit in commits if not self._graph.is_merge(commit)] or commits
        return own[0] if len(own) == 1 else None


def is_same_commit(first: str | None, second: str | None) -> bool:
    """True if the two are one name, or one is the other shortened."""
    if not first or not second:
        return False
    shorter, longer = sorted((first.lower(), second.lower()), key=len)
    return shorter == longer or (len(shorter) >= SHORTEST_HASH and shorter.isalnum() and longer.startswith(shorter))
