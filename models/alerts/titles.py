"""A few words for the tests of an alert, from their scope or from CSIT's dimensions. See `names` for other tests."""

from collections.abc import Sequence

import polars as pl

from benchlake.models import parameters
from benchlake.models.alerts.names import LONGEST_SHORT_LIST, MOST_NAMED, can_list, listed, shortened
from benchlake.models.alerts.scope import WORD_TRAIT, Scope
from benchlake.models.csit import alerts as csit
from benchlake.models.dimension import Dimension
from benchlake.models.dimensions import BY_KEY, SUITE, parameter_dimension
from benchlake.models.versions import natural_key

# The share from which a title says "all". Noise hides a change in the odd test.
NEARLY_ALL = 0.9
_SUBJECTS = (*csit.SUBJECTS, SUITE.key)


def title_of_csit_tests(tests: pl.DataFrame) -> str:
    """The names of some rows of `snapshot.tests`, or else their number and their areas."""
    names = _values(tests["test"])
    areas = _values(tests[csit.FAMILY])
    if can_list(names):
        subject = listed(names, "tests")
    elif len(areas) == 1:
        subject = f"{len(tests)} {areas[0]} tests"
    else:
        subject = f"{len(tests)} tests in {shortened(areas, BY_KEY[csit.FAMILY].plural)}"
    details = ", ".join(_shared(tests, csit.DETAILS))
    return f"{subject} ({details})" if details else subject


def share_of(scope: Scope) -> str:
    """`all` or `most`: how many of the scope's tests moved."""
    return "all" if scope.moved >= NEARLY_ALL * (scope.moved + scope.steady) else "most"


def describes_all(scope: Scope, tests: int) -> bool:
    """True if the scope is a fair description of an alert of this many tests."""
    return scope.is_precise and scope.moved >= NEARLY_ALL * tests


def is_readable(scope: Scope) -> bool:
    """False if a parameter's values are too many or too long to read. The tests' own names then say more."""
    spelled = [values for key, values in scope.terms.items() if _is_spelled_with_name(key)]
    return all(len(values) <= MOST_NAMED and len(",".join(values)) <= LONGEST_SHORT_LIST for values in spelled)


def title_of_scope(scope: Scope, where: str) -> str:
    """Such as `all of ip6, on every testbed` or `all with codec=zstd`. `where` names the testbeds."""
    part, subject, having = _in_words(scope)
    what = " with ".join(filter(None, [subject, having]))
    if "testbed" in scope.terms:
        where = ""
    share = share_of(scope)
    if not what:
        return f"{share} tests{where}"
    if not subject:
        noun = "" if all(map(_is_spelled_with_name, scope.terms)) else " tests"
        return f"{share}{noun} with {having}{where}"
    is_narrowed = len(scope.terms) > 1 and what != part
    return f"only {what}{where}" if is_narrowed else f"{share} of {what}{where}"


def rough_title(scope: Scope, tests: int) -> str | None:
    """Such as `21 tests, most in ip4`, if most of an alert's tests are in the scope."""
    _, subject, having = _in_words(scope)
    if not scope.terms or scope.moved <= tests / 2:
        return None
    what = " with ".join(filter(None, [subject, having]))
    return f"{tests} tests{'' if scope.moved == tests else ', most'} {'in' if subject else 'with'} {what}"


def _in_words(scope: Scope) -> tuple[str, str, str]:
    """The scope's area or suite; that with its testbeds; and its other terms."""
    named = [shortened(scope.terms[key], _dimension(key).plural) for key in _SUBJECTS if key in scope.terms]
    part = named[0] if named else ""
    testbeds = shortened(scope.terms.get("testbed", []), "testbeds")
    others = {key: values for key, values in scope.terms.items() if key not in (*_SUBJECTS, "testbed")}
    having = " and ".join(_term(key, others[key]) for key in sorted(others, key=_is_word))
    return part, " on ".join(filter(None, [part, testbeds])), having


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
    return sorted(set(column.to_list()) - {None})
