"""What a bisection found, as data and in words."""

from collections.abc import Callable, Iterator
from typing import Literal

import msgspec

from benchlake.etl.workflows.measuring.pairs import PercentChange

MOST_LISTED = 20
"""Suspects that are printed, so that the report fits a screen. `--json` has them all."""
WHOLE_CHANGE_SHARE = 0.7
"""A step that is surely below this share of the change between the ends leaves enough to bisect again."""

BisectVerdict = Literal["found", "range", "same", "unused", "unclear"]
"""docs/bisect.md explains each."""


class BisectOutcome(msgspec.Struct):
    """What a bisection found. `--json` prints these fields."""

    verdict: BisectVerdict
    test_id: str
    metric: str
    direction: Literal["regression", "progression"] | None
    commit: str | None
    """The first changed commit, if a single one was confirmed."""
    last_good: str
    first_bad: str
    suspects: list[str]
    merged_by: list[str]
    """The merges that brought the suspects in, the outermost first."""
    ends: PercentChange
    step: PercentChange | None
    skipped: dict[str, str]
    """The commits that could not be measured, each with the cause."""
    measurements: int

    def lines(self, describe: Callable[[str], str]) -> Iterator[str]:
        """The report for a person. `describe` gives the line that stands for a commit."""
        subject = f"{self.metric} of {self.test_id}"
        yield from self._verdict_lines(subject, describe)
        yield from (f"Merged by {describe(merge)}" for merge in reversed(self.merged_by))
        if self.step:
            yield f"There, {subject} changes by {self.step}."
        if self.direction:
            yield f"Between the ends, {subject} changes by {self.ends}."
        if self.step and max(-self.step.low, self.step.high) < WHOLE_CHANGE_SHARE * abs(self.ends.change_percent):
            yield "That step is only a part of the change. Bisect the commits before and after it for the rest."
        yield f"Measurements: {self.measurements}. Commits skipped: {len(self.skipped)}."

    def _verdict_lines(self, subject: str, describe: Callable[[str], str]) -> Iterator[str]:
        count = len(self.suspects)
        if self.verdict == "same":
            yield f"The ends do not differ: {subject} is {self.ends}, within the noise or the least change."
        elif self.verdict == "unused":
            yield f"The commits were not measured: {subject} is the same in a work tree without any files."
            yield "Make the benchmark run the code in its current folder, and not an installed copy."
        elif self.commit:
            yield f"The {self.direction} came with {describe(self.commit)}"
            if count > 1:
                yield f"It is a merge, and none of its {count - 1} commits could be shown to cause this alone."
        else:
            yield (
                f"The {self.direction} came with one of {count} commits; those that would tell could not be measured:"
                if self.verdict == "range"
                else f"No single commit was confirmed: the {self.direction} is gradual or too noisy. It lies among:"
            )
            yield from (f"  {describe(commit)}" for commit in self.suspects[:MOST_LISTED])
            if count > MOST_LISTED:
                yield f"  and {count - MOST_LISTED} more, in {self.last_good[:12]}..{self.first_bad[:12]}"
