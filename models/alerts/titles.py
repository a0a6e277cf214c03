"""A few words for the tests of an alert."""

from collections.abc import Sequence

import polars as pl

from benchlake.models import parameters
from benchlake.models.alerts.scope import WORD_TRAIT, Scope
from benchlake.models.csit import alerts as csit
from benchlake.models.dimension import Dimension
from benchlake.models.dimensions import BY_KEY, parameter_dimension
from benchlake.models.versions import natural_key

# A title has to fit one line of a list. Beyond this many items or characters, it counts them.
MOST_NAMED = 3
LONGEST_LIST = 45
# The share from which a title says "all". Noise hides a change in the odd test.
NEARLY_ALL = 0.9
_SUBJECTS = (*csit.SUBJECTS, "suite")


def place_of(tests: pl.DataFrame) -> str:
    """Such as ` on 3n-icx`, for rows of `snapshot.tests`."""
    return f" on {listed(_values(tests['testbed']), 'testbeds')}"


def can_list(tests: pl.DataFrame) -> bool:
    """True if the names of these tests fit in a title."""
    names = _values(tests["test"])
    return len(names) == 1 or (len(names) <= MOST_NAMED and len(listed(names, "tests")) <= LONGEST_LIST)


def title_of_few(tests: pl.DataFrame, place: str) -> str:
    """The names of tests that are too few to have a scope, or else their number."""
    if can_list(tests):
        subject = listed(_values(tests["test"]), "tests")
    else:
        subject = " ".join([str(len(tests)), *_shared(tests, [csit.FAMILY]), "tests"])
    details = ", ".join(_shared(tests, csit.DETAILS))
    return f"{subject} ({details}){place}" if details else subject + place


def title_of_scope(scope: Scope, tests: int, place: str, *, is_everywhere: bool) -> str:
    """Such as `all of ip6, on every testbed` or `all with codec=zstd`, for an alert of this many tests.

    `is_everywhere` says that the tests are on each of several testbeds that could have shown the change.
    """
    named = [listed(scope.terms[key], _dimension(key).plural) for key in _SUBJECTS if key in scope.terms]
    part = named[0] if named else ""
    testbeds = listed(scope.terms.get("testbed", []), "testbeds")
    subject = " on ".join(filter(None, [part, testbeds]))
    others = {key: values for key, values in scope.terms.items() if key not in (*_SUBJECTS, "testbed")}
    having = " and ".join(_term(key, others[key]) for key in sorted(others, key=_is_word))
    what = " with ".join(filter(None, [subject, having]))

    if not scope.is_precise or scope.moved < NEARLY_ALL * tests:  # the scope describes them only roughly
        if what and scope.moved > tests / 2:
            return f"{tests} tests, most {'in' if subject else 'with'} {what}"
        return f"{tests} tests{place}"

    where = ", on every testbed" if is_everywhere else place
    if testbeds:
        where = ""
    share = "all" if scope.moved >= NEARLY_ALL * (scope.moved + scope.steady) else "most"
    if not what:
        return f"{share} tests{where}"
    if not subject:
        noun = "" if all(map(_is_spelled_with_name, others)) else " tests"
        return f"{share}{noun} with {having}{where}"
    is_narrowed = len(scope.terms) > 1 and what != part
    return f"only {what}{where}" if is_narrowed else f"{share} of {what}{where}"


def _term(key: str, values: list[str]) -> str:
    """One term of a scope in words: `avf`, `codec=zstd` or `“ipsec” in the name`."""
    if _is_word(key):
        return f"“{values[0]}” in the name"
    if _is_spelled_with_name(key) and len(values) <= MOST_NAMED:
        return f"{key.removeprefix(parameters.PREFIX)}={','.join(sorted(values, key=natural_key))}"
    return listed(values, _dimension(key).plural)


def _is_word(key: str) -> bool:
    return key.startswith(WORD_TRAIT)


def _is_spelled_with_name(key: str) -> bool:
    """True for a parameter, and for a dimension that is read from ids or tags. CSIT's values speak for themselves."""
    return not _is_word(key) and _dimension(key).source is not None


def _dimension(key: str) -> Dimension:
    return BY_KEY.get(key) or parameter_dimension(key.removeprefix(parameters.PREFIX))


def _shared(tests: pl.DataFrame, columns: Sequence[str]) -> list[str]:
    """The value of each of these columns in which all the tests agree."""
    return [value for name in columns if tests[name].n_unique() == 1 for value in _values(tests[name])]


def _values(column: pl.Series) -> list[str]:
    return column.drop_nulls().unique().sort().to_list()


def listed(values: list[str], plural: str) -> str:
    """`a, b and c`, or their number if there are more."""
    if len(values) > MOST_NAMED:
        return f"{len(values)} {plural}"
    return " and ".join(filter(None, [", ".join(values[:-1]), *values[-1:]]))
