"""Whether a table that does not say so holds results, going by its columns' names."""

from collections.abc import Collection, Sequence
from itertools import islice

from benchlake.etl.formats.columns import MAX_COLUMNS, MAX_NAME_LENGTH
from benchlake.etl.formats.plain_names import STAND_INS_FOR_TEST, fold_name, key_of
from benchlake.etl.formats.plain_parameters import names_a_measurement

# A table of settings or of people has a `name` too.
_VAGUE_NAMES = ("name", "fullname", "command", *STAND_INS_FOR_TEST)
_OF_A_RUN = ("build", "commit", "metric", "stdev", "testbed")


def is_complete(names: Collection[str]) -> bool:
    """Whether there are columns for the test and for its value."""
    names = _possible_names(names)
    keys = set(map(key_of, names))
    has_test = "test" in keys or any(fold_name(name) in STAND_INS_FOR_TEST for name in names)
    return has_test and not keys.isdisjoint(("value", "samples"))


def holds_results(names: Collection[str]) -> bool:
    """Whether the table is plainly meant as results, even if it lacks a column."""
    names = _possible_names(names)
    keys = set(map(key_of, names))
    has_value = not keys.isdisjoint(("value", "samples"))
    is_measured = any(map(names_a_measurement, names))
    has_unit = not keys.isdisjoint(("unit", "better"))
    if any(key_of(name) == "test" and fold_name(name) not in _VAGUE_NAMES for name in names):
        # benchlake's own lists of tests have a `test_id`, and often a `start_time` or a `unit`.
        return has_value or ((is_measured or has_unit) and "test_id" not in names)
    if any(fold_name(name) in _VAGUE_NAMES for name in names):
        is_of_run = not keys.isdisjoint(_OF_A_RUN)
        is_timed = any(names_a_measurement(name) and key_of(name) != "time" for name in names)
        return (has_value and (has_unit or is_of_run)) or (is_measured and has_unit) or (is_timed and is_of_run)
    return has_value and (has_unit or not keys.isdisjoint(("build", "commit")))


def is_header_of_numbers(names: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether this line heads a table of results that may lack a column.

    Prose and logs have such words too, so the lines `below` must have numbers in as many cells.
    """
    rows = [row for row in below if len(row) == len(names)]
    if not rows or any(map(_is_figure, names)) or not any(map(_is_figure, rows[0])):
        return False
    own = [name.lower() for name in names]
    if "name" in own and "value" in own and all(_is_figure(row[own.index("value")]) for row in rows):
        return True
    return holds_results(names)


def _is_figure(cell: str) -> bool:
    return cell.lstrip("+-.")[:1].isdigit()


def _possible_names(names: Collection[str]) -> list[str]:
    """Those of the first cells that are short enough to be names. Any line of any text may be tried as a header."""
    return [name for name in islice(names, MAX_COLUMNS) if len(name) <= MAX_NAME_LENGTH]
