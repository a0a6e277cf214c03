"""Which run each result of an archive belongs to.

All that was measured at one commit is one run, named after the commit. A test that was measured there again goes into
`<commit>-2`, and so on. An archive drops or overwrites old results, so a result is known by its test and its time, and
not by its position.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime
from itertools import count

from benchlake.models.records import Result

COMMIT_DIGITS = 10
"""A run's name has this much of its commit's hash: enough to tell commits apart, and short enough to read."""


def first_build(result: Result) -> str:
    """The name of the first run of the result's commit. A pull request's commit may come to the trunk as well."""
    commit = (result.commit or "")[:COMMIT_DIGITS]
    return f"pull-{result.pull_request}-{commit}" if result.pull_request else commit


def numbered_build(first: str, number: int) -> str:
    """The name of a commit's run with this number, counted from 1."""
    return first if number == 1 else f"{first}-{number}"


class CommitRuns:
    """The runs of one commit: which tests each has, and when they were measured."""

    def __init__(self) -> None:
        self._tests: dict[int, set[Hashable]] = defaultdict(set)
        self._number_of: dict[tuple[Hashable, datetime], int] = {}
        self._first_free: dict[Hashable, int] = {}

    def add(self, number: int, test: Hashable, time: datetime) -> None:
        """Note that the run with this number has a result of the test."""
        self._tests[number].add(test)
        self._number_of[test, time] = number

    def place(self, tests: Sequence[Hashable], time: datetime) -> int:
        """The run's number for tests that were measured together: the one that has them, or the first with room."""
        number = next((self._number_of[test, time] for test in tests if (test, time) in self._number_of), None)
        if number is None:
            # A nightly job may measure one commit very often, so the search starts where the last one ended.
            numbers = count(self._first_free.get(tests[0], 1))
            number = next(each for each in numbers if self._tests[each].isdisjoint(tests))
            self._first_free[tests[0]] = number
        for test in tests:
            self.add(number, test, time)
        return number


def measured_together(results: Iterable[Result]) -> list[list[Result]]:
    """The results, grouped by their testbed and time, oldest first."""
    groups = defaultdict(list)
    for result in results:
        groups[result.start_time, result.testbed or ""].append(result)
    return [groups[key] for key in sorted(groups)]
