"""A few words for the tests of an alert."""

import polars as pl

from benchlake.models.alerts.scope import WORD_TRAIT, Scope

MOST_NAMED = 3
LONGEST_LIST = 45
NEARLY_ALL = 0.9


def place_of(tests: pl.DataFrame) -> str:
    return f" on {_listed(_values(tests['testbed']), 'testbeds')}"


def title_of_few(tests: pl.DataFrame, place: str) -> str:
    """For rows of `snapshot.tests` that are too few to have a scope."""
    names = _values(tests["test"])
    subject = _listed(names, "tests")
    if len(names) > MOST_NAMED or (len(names) > 1 and len(subject) > LONGEST_LIST):
        subject = " ".join([str(len(tests)), *_shared(tests, "area"), "tests"])
    details = ", ".join(_shared(tests, "frame_size", "cores", "driver"))
    return f"{subject} ({details}){place}" if details else subject + place


def with_metrics(title: str, moved: list[str]) -> str:
    """For tests with several metrics of their own, whose names alone would not say what moved. Clearest first."""
    if len(moved) > MOST_NAMED:
        return f"{title}: {', '.join(moved[: MOST_NAMED - 1])} and {len(moved) - MOST_NAMED + 1} more metrics"
    return f"{title}: {_listed(moved, 'metrics')}"


def title_of_scope(scope: Scope, tests: int, place: str, *, is_everywhere: bool) -> str:
    """`is_everywhere`: the tests are on each of several testbeds that could have shown the change."""
    terms = dict(scope.terms)
    testbeds = _listed(terms.pop("testbed", []), "testbeds")
    # An area implies its software well enough.
    dut, area = (_listed(terms.pop(name, []), f"{name}s") for name in ("dut", "area"))
    subject = " on ".join(filter(None, [area or dut, testbeds]))
    words = [f"“{terms.pop(name)[0]}” in the name" for name in list(terms) if name.startswith(WORD_TRAIT)]
    having = " and ".join([*(_listed(values, _plural(name)) for name, values in terms.items()), *words])
    what = " with ".join(filter(None, [subject, having]))
    if not scope.is_precise or scope.moved < NEARLY_ALL * tests:
        is_telling = what and scope.moved > tests / 2
        return f"{tests} tests, most {'in' if subject else 'with'} {what}" if is_telling else f"{tests} tests{place}"
    where = "" if testbeds else ", on every testbed" if is_everywhere else place
    share = "all" if scope.moved >= NEARLY_ALL * (scope.moved + scope.steady) else "most"
    if not subject:
        return f"{share} tests with {having}{where}" if having else f"{share} tests{where}"
    return f"only {what}{where}" if len(scope.terms) > 1 and what not in (area, dut) else f"{share} of {what}{where}"


def _plural(name: str) -> str:
    return "core counts" if name == "cores" else f"{name.replace('_', ' ')}s"


def _shared(tests: pl.DataFrame, *names: str) -> list[str]:
    return [value for name in names if tests[name].n_unique() == 1 for value in _values(tests[name])]


def _values(column: pl.Series) -> list[str]:
    return column.drop_nulls().unique().sort().to_list()


def _listed(values: list[str], plural: str) -> str:
    if len(values) > MOST_NAMED:
        return f"{len(values)} {plural}"
    return " and ".join(filter(None, [", ".join(values[:-1]), *values[-1:]]))
