"""A column with an unknown name is a parameter. These checks refuse one that would give every run a new test."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from benchlake.etl.formats.columns import InputColumn, quoted
from benchlake.etl.formats.dates import ANY_NUMBER, DAY_SECONDS
from benchlake.etl.formats.plain_entries import PlainEntry
from benchlake.etl.formats.plain_names import own_name

# Enough cells to judge a column by.
_CELLS_JUDGED = 1000
# A test needs so many runs to be judged: two that differ in a size may well do so on purpose.
_LEAST_RUNS = 3
_MEASURED_WORD = re.compile(
    r"(?<![a-z])(?:time|latency|elapsed|duration|throughput|bandwidth|speed|ops|qps|rps|tps|fps|iops|memory|mem|rss|"
    r"allocs|allocations|cycles|instructions|errors|failures|accuracy|loss|mean|avg|median|stdev|stddev|p[0-9]{2,3})"
    r"(?![a-z])"
)
# People choose round parameters, such as 0.5 and 0.75. Three digits or more were probably measured.
_UNROUND = re.compile(r"[+-]?(?=[0-9]*[.,][0-9]*[1-9])[0.,]*[1-9](?:[.,]?[0-9]){2,}(?:e[+-]?[0-9]+)?")
# Such as 3.11, which has three digits and is chosen all the same.
_PYTHON_VERSION = re.compile(r"3\.[0-9]{2}")
# An address, a date, seconds since 1970, or a hash or UUID.
_OF_ONE_RUN = re.compile(r"https?://.*|[0-9]{4}-[0-9]{2}-[0-9]{2}.*|1[0-9]{9}(?<!0000)|(?=.*[a-f])[0-9a-f-]{20,}")


def names_a_measurement(name: str) -> bool:
    """Whether a column's name has a word such as `latency` or `p99`."""
    return _MEASURED_WORD.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) is not None


def require_parameter(column: InputColumn) -> None:
    """Refuse a column that is plainly no parameter: one that is nested, measured, or different in every run.

    Even a file of one run can show that.
    """
    cells = list(islice(column.filled(), _CELLS_JUDGED))
    for cell in cells:
        if isinstance(cell, dict | list):
            cure = "put its values in `params`, `environment` or `details`"
            raise column.fault(column.cells.index(cell), f"is not a key of the plain format; {cure}")
    texts = [str(cell).lower() for cell in cells]
    if not texts:
        return
    unround = sum(bool(_UNROUND.fullmatch(text) and not _PYTHON_VERSION.fullmatch(text)) for text in texts)
    first = column.cells.index(cells[0])
    is_mostly_unround = 2 * unround > len(texts)
    if is_mostly_unround or (names_a_measurement(column.name) and all(map(ANY_NUMBER.fullmatch, texts))):
        raise column.fault(
            first, f"looks measured; give it rows of its own with a `metric`, or {_renaming_advice(column)}"
        )
    if all(map(_OF_ONE_RUN.fullmatch, texts)):
        raise column.fault(first, f"looks as if it changes with every run; {_renaming_advice(column)}")


def require_steady(columns: Sequence[InputColumn], entries: Sequence[PlainEntry]) -> None:
    """Refuse a column under which most points of the file's history would be alone in their series."""
    if not columns:
        return
    # Rows of one run may each have their own time, so the day stands for a run that has no other name.
    runs = [entry.build or entry.commit or entry.version or _day(entry.time) for entry in entries]
    tests = [entry.test for entry in entries]
    runs_of_test = Counter(test for test, _ in set(zip(tests, runs, strict=True)))
    for column in columns:
        points = {
            (test, cell, run)
            for test, cell, run in zip(tests, column.cells, runs, strict=True)
            if runs_of_test[test] >= _LEAST_RUNS
        }
        lengths = Counter((test, cell) for test, cell, _ in points)
        lone_points = sum(length == 1 for length in lengths.values())
        if 2 * lone_points > len(points):
            cause = "changes from run to run, so as a parameter it would leave no history"
            raise column.fault(column.cells.index(next(column.filled())), f"{cause}; {_renaming_advice(column)}")


def _day(time: str | float | None) -> object:
    """Something that is equal for all the times of one day."""
    if isinstance(time, int | float):
        return time // DAY_SECONDS
    return time and time[: len("2026-03-26")]


def _renaming_advice(column: InputColumn) -> str:
    name = own_name(column.name)
    return f"name it {quoted(f'detail.{name}')} to keep it as a note, or {quoted(f'param.{name}')} if it is a parameter"
