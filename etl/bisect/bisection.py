"""A search through a repository: along its main line, and then into the branch that a merge brought in."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from etl.agent.processes import TestError
from etl.bisect.benchmarks import Readings, Target
from etl.bisect.outcome import Outcome, Size
from etl.bisect.progress import Pair, Progress, Skip
from etl.bisect.repository import Repository
from etl.bisect.search import Finding, Limits, UnmeasurableError, search
from etl.bisect.workshop import Workshop
from models.errors import BenchlakeError

T = TypeVar("T")
log = logging.getLogger(__name__)


def bisect(
    repository: Repository,
    line: list[str],
    workshop: Workshop,
    progress: Progress,
    choose: Callable[[Readings], Target],
    limits: Limits,
) -> Outcome:
    if progress.resumed:
        log.info("resuming after %d pairs of measurements", progress.resumed)
    end = line[-1]
    try:
        target = workshop.measure(end, choose)
        log.info("following %s of %s", target.metric, target.test_id)
        workshop.measure(end := line[0], target.value_in)
    except TestError as error:
        raise _broken_end(end, str(error)) from error
    return _Bisection(repository, workshop, progress, target, limits).run(line)


def _broken_end(commit: str, cause: str) -> BenchlakeError:
    return BenchlakeError(f"{commit[:12]} cannot be measured: {cause}; both ends of the range must build and run")


@dataclass
class _Bisection:
    repository: Repository
    workshop: Workshop
    progress: Progress
    target: Target
    limits: Limits
    pairs: int = 0

    def run(self, line: list[str]) -> Outcome:
        try:
            whole = self._search(line)
        except UnmeasurableError as error:
            commit = line[error.position]
            raise _broken_end(commit, self.progress.skipped[commit]) from None
        finding, merges = whole, []
        while inner := self._inside_merge(line, finding):
            merges.append(line[finding.after])
            line, finding = inner
        before, after = line[finding.before], line[finding.after]
        suspects = [] if finding.verdict == "same" else self.repository.between(before, after)
        is_single = finding.after == finding.before + 1
        is_worse = (whole.ends.size > 0) == (self.target.better == "lower")
        return Outcome(
            verdict="range" if finding.verdict == "found" and not is_single else finding.verdict,
            test_id=self.target.test_id,
            metric=self.target.metric,
            direction=None if whole.verdict == "same" else "regression" if is_worse else "progression",
            commit=after if finding.verdict == "found" and is_single else None,
            last_good=before,
            first_bad=after,
            suspects=suspects,
            merged_by=merges,
            ends=Size.of(whole.ends),
            step=Size.of(finding.step) if finding.step else None,
            skipped=self.progress.skipped,
            measurements=2 * self.pairs,
        )

    def _inside_merge(self, line: list[str], outer: Finding) -> tuple[list[str], Finding] | None:
        if not outer.step or outer.after != outer.before + 1:
            return None
        for base, tip in self.repository.merged_branches(line[outer.before], line[outer.after]):
            log.info("the change came with the merge %s; searching its branch", line[outer.after][:12])
            try:
                inner = self._search(branch := self.repository.line(base, tip))
            except UnmeasurableError:
                continue
            # The branch must explain most of what its merge did.
            if inner.step and inner.ends.size / outer.step.size > 0 and inner.ends.most > abs(outer.step.size) / 2:
                return branch, inner
        return None

    def _search(self, line: list[str]) -> Finding:
        def measure(first: int, second: int) -> tuple[float, float]:
            commits = line[first], line[second]
            if (values := self.progress.replay(commits)) is None:
                # Both are built before either runs, so that no build comes between the two measurements.
                for position in (first, second):
                    self._attempt(line, position, self.workshop.prepare)
                values = self._attempt(line, first, self._value), self._attempt(line, second, self._value)
                self.progress.add(Pair(commits, values))
            self.pairs += 1
            return values

        return search(len(line), measure, self.limits)

    def _value(self, commit: str) -> float:
        return self.workshop.measure(commit, self.target.value_in)

    def _attempt(self, line: list[str], position: int, work: Callable[[str], T]) -> T:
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
