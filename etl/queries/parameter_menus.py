"""The filter menus of the tests' parameters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.parameter_index import Parameter, parameter_index
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models import parameters
from benchlake.models.arrays import Mask, Positions
from benchlake.models.parameterised import match_key
from benchlake.models.selection import Selection

ANY_PARAMETER = f"{parameters.PREFIX}*"
"""Among the keys whose menus are asked for, this stands for the parameters of the selected tests."""
MOST_PARAMETER_MENUS = 12
"""About one row of the filter bar. Of a lake's hundreds of parameters, choosing a suite brings up its own."""

MenuOptions = list[tuple[str, int]]
"""Each value with its number of tests."""


class _TestValues(NamedTuple):
    """Which tests have which value of one parameter, as two arrays that run side by side."""

    parameter: Parameter
    tests: Positions
    values: Positions
    """Places in `parameter.values`."""


def parameter_menus(
    snapshot: Snapshot, selection: Selection, wanted: str, tests_without: Callable[[str], Mask]
) -> dict[str, MenuOptions]:
    """The menu of the `wanted` key, or for ANY_PARAMETER those of the chosen and the most useful parameters.

    `tests_without(key)` flags the tests that the selection has, apart from its filters with that key.
    """
    known = {key: each for key, each in _test_values(snapshot).items() if wanted.lower() in (key, ANY_PARAMETER)}
    if not known:
        return {}
    selected = tests_without(ANY_PARAMETER)
    menus = {}
    for key, test_values in known.items():
        typed = selection.values(key)
        if options := _options(test_values, tests_without(key) if typed else selected, typed):
            menus[key] = options

    def usefulness(key: str) -> tuple[bool, bool, int]:
        is_chosen = bool(selection.values(key))
        offers_a_choice = len(menus[key]) > 1
        return is_chosen, offers_a_choice, sum(tests for _, tests in menus[key])

    shown = sorted(menus, key=usefulness, reverse=True)[:MOST_PARAMETER_MENUS]
    return {known[key].parameter.key: options for key, options in menus.items() if key in shown}


def _options(test_values: _TestValues, selected: Mask, typed: list[str]) -> MenuOptions:
    """The values that some selected test has, and the chosen ones."""
    found = test_values.values[selected[test_values.tests]]
    if not len(found) and not typed:
        return []
    values = test_values.parameter.values
    counts = np.bincount(found, minlength=len(values)).tolist()
    chosen = {match_key(piece.strip()) for text in typed for piece in (text, *text.split(","))}
    return [(values[key].text, count) for key, count in zip(values, counts, strict=True) if count or key in chosen]


@per_snapshot
def _test_values(snapshot: Snapshot) -> dict[str, _TestValues]:
    """The parameters that tell tests apart, by filter key in lower case.

    Those with several values come first, the commonest first. The order is the same under any filter, so that menus
    do not move while someone uses them.
    """
    found = {}
    for key, parameter in parameter_index(snapshot).items():
        tests = [value.tests for value in parameter.values.values()]
        if len(tests) > 1 or len(tests[0]) < len(snapshot.tests):
            places = np.repeat(np.arange(len(tests)), list(map(len, tests)))
            found[key] = _TestValues(parameter, np.concatenate(tests), places)
    order = sorted(found, key=lambda key: (len(found[key].parameter.values) == 1, -len(found[key].tests), key))
    return {key: found[key] for key in order}
