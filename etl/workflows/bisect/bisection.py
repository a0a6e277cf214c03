"""A search through a repository: along its main line, and then into the branch that a merge brought in."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.workflows.bisect.outcome import BisectOutcome, BisectVerdict
from benchlake.etl.workflows.bisect.progress import BisectProgress, Pair, Ranking, Scripts, Skip
from benchlake.etl.workflows.bisect.search import FEWEST_PAIRS, Limits, SearchResult, UnmeasurableError, search
from benchlake.etl.workflows.measuring.benchmarks import FollowedMetric, Readings
from benchlake.etl.workflows.measuring.pairs import PercentChange, is_like
from benchlake.etl.workflows.measuring.repository import Repository
from benchlake.etl.workflows.measuring.scripts import digests
from benchlake.etl.workflows.measuring.worktree_pool import WorktreePool
from benchlake.models.errors import BenchlakeError

# One value may be an outlier, so a commit counts as measuring differently only if this many in a row do.
TRIES_TO_MATCH = 3
# The search stays in a merged branch only if that can explain most of what its merge did.
LEAST_BRANCH_SHARE = 0.5

T = TypeVar("T")
log = logging.getLogger(__name__)


def bisect(
    repository: Repository,
    line: list[str],
    trees: WorktreePool,
    progress: BisectProgress,
    choose: Callable[[Readings], FollowedMetric],
    limits: Limits,
    likeliest: Mapping[str, float] | None = None,
) -> BisectOutcome:
    """Find the commit of `line` (oldest first) that changed the metric which `choose` picks from the first readings.

    `likeliest` has the scores of commits to try first, by their full or short hashes.
    Raises BenchlakeError if either end cannot be measured.
    """
    scripts = digests(trees.scripts)
    end = line[-1]
    try:
        target = trees.measure(end, choose)
        log.info("following %s of %s", target.metric, target.test_id)
        end = line[0]
        trees.measure(end, target.value_in)
    except TestError as error:
        raise _broken_end_error(end, str(error)) from error
    # A file that changed while the ends ran is the benchmark's output, such as a log.
    scripts = dict(scripts.items() & digests(trees.scripts).items())
    bisection = _Bisection(repository, trees, progress, target, limits)
    bisection.resume(line, scripts)
    if not progress.resumed:
        progress.add(Ranking(dict(likeliest or {})))
    return bisection.run(line)


def _broken_end_error(commit: str, cause: str) -> BenchlakeError:
    return BenchlakeError(f"{commit[:12]} cannot be measured: {cause}; both ends of the range must build and run")


@dataclass
class _Bisection:
    """Connects the search, which knows only positions, with commits, their work trees and the saved progress."""

    repository: Repository
    trees: WorktreePool
    progress: BisectProgress
    target: FollowedMetric
    limits: Limits
    pairs: int = 0
    """How many pairs the search has used, replayed ones included."""

    def resume(self, line: list[str], scripts: dict[str, str]) -> None:
        """Keep an interrupted attempt's measurements only if they are of the benchmark as it is now."""
        if self.progress.resumed:
            if edited := sorted(name for name, _ in scripts.items() ^ self.progress.scripts.items()):
                log.info("starting again, because %s has changed since the interruption", edited[0])
                self.progress.forget()
            elif not all(self._measures_as_before(end, self._value) for end in (line[0], line[-1])):
                log.info("starting again, because the ends no longer measure as they did before the interruption")
                self.progress.forget()
            else:
                log.info("resuming after %d pairs of measurements", self.progress.resumed)
        self.progress.add(Scripts(scripts))

    def run(self, line: list[str]) -> BisectOutcome:
        """Search the main line, and then each merged branch that the step turns out to lie in."""
        try:
            whole = self._search(line)
        except UnmeasurableError as error:
            commit = line[error.position]
            raise _broken_end_error(commit, self.progress.skipped[commit]) from None
        finding = whole
        merges = []
        while inner := self._search_merged_branch(line, finding):
            merges.append(line[finding.after])
            line, finding = inner
        return self._outcome(whole, line, finding, merges)

    def _outcome(self, whole: SearchResult, line: list[str], finding: SearchResult, merges: list[str]) -> BisectOutcome:
        """Sum up the searches. `whole` is that of the main line, and `finding` the innermost, along `line`."""
        before = line[finding.before]
        after = line[finding.after]
        suspects = [] if finding.verdict == "same" else self.repository.between(before, after)
        is_single = finding.after == finding.before + 1
        is_worse = (whole.ends.size > 0) == (self.target.better == "lower")
        verdict: BisectVerdict = finding.verdict
        if verdict == "found" and not is_single:
            verdict = "range"
        elif verdict == "same" and self._measures_as_before(after, self._value_without_files):
            verdict = "unused"
        return BisectOutcome(
            verdict=verdict,
            test_id=self.target.test_id,
            metric=self.target.metric,
            direction=None if whole.verdict == "same" else "regression" if is_worse else "progression",
            commit=after if finding.verdict == "found" and is_single else None,
            last_good=before,
            first_bad=after,
            suspects=suspects,
            merged_by=merges,
            ends=PercentChange.of(whole.ends),
            step=PercentChange.of(finding.step) if finding.step else None,
            skipped=self.progress.skipped,
            measurements=2 * self.pairs,
        )

    def _search_merged_branch(self, line: list[str], outer: SearchResult) -> tuple[list[str], SearchResult] | None:
        """If the step is at a merge and one of its branches shows it too, that branch's commits and their search."""
        if not outer.step or outer.after != outer.before + 1:
            return None
        for base, tip in self.repository.merged_branches(line[outer.before], line[outer.after]):
            log.info("the change came with the merge %s; searching its branch", line[outer.after][:12])
            try:
                branch = self.repository.line(base, tip)
                inner = self._search(branch)
            except UnmeasurableError:
                continue
            has_same_direction = inner.ends.size / outer.step.size > 0
            is_large_enough = inner.ends.largest > LEAST_BRANCH_SHARE * abs(outer.step.size)
            if inner.step and has_same_direction and is_large_enough:
                return branch, inner
        return None

    def _search(self, line: list[str]) -> SearchResult:
        """Search one line of commits. Saved pairs are replayed before any is measured."""

        def measure(first: int, second: int) -> tuple[float, float]:
            commits = line[first], line[second]
            if (values := self.progress.replay(commits)) is None:
                # Both are built before either runs, so that no build comes between the two measurements.
                for position in (first, second):
                    self._attempt(line, position, self.trees.prepare)
                values = self._attempt(line, first, self._value), self._attempt(line, second, self._value)
                self.progress.add(Pair(commits, values))
            self.pairs += 1
            return values

        return search(len(line), measure, self.limits, scores=self._scores_along(line))

    def _scores_along(self, line: list[str]) -> dict[int, float]:
        """The ranking's scores by position. A commit of a merged branch counts for the merge that brought it."""
        ranking = self.progress.ranking
        lengths = set(map(len, ranking))
        scores: dict[int, float] = defaultdict(float)
        for commit, position in self.repository.arrivals(line).items() if ranking else ():
            scores[position] += sum(ranking.get(commit[:length], 0) for length in lengths)
        return scores

    def _value(self, commit: str) -> float:
        return self.trees.measure(commit, self.target.value_in)

    def _value_without_files(self, commit: str) -> float:
        return self.trees.measure_without_files(commit, self.target.value_in)

    def _measures_as_before(self, commit: str, measure: Callable[[str], float]) -> bool:
        """True if `measure` gives a value like those recorded for this commit, or these are too few to tell."""
        earlier = self.progress.values_of(commit)
        try:
            return len(earlier) < FEWEST_PAIRS or any(is_like(measure(commit), earlier) for _ in range(TRIES_TO_MATCH))
        except TestError:
            return False

    def _attempt(self, line: list[str], position: int, work: Callable[[str], T]) -> T:
        """Apply `work` to one commit. If that fails, now or earlier, skip the commit and raise UnmeasurableError."""
        if (commit := line[position]) not in self.progress.skipped:
            try:
                return work(commit)
            except TestError as error:
                log.warning("skipping %s: %s", commit[:12], error)
                if position in (0, len(line) - 1):  # not kept, so that a later attempt tries the end again
                    self.progress.skipped[commit] = str(error)
                else:
                    self.progress.add(Skip(commit, str(error)))
        raise UnmeasurableError(position)
