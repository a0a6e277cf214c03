"""The parameters of a snapshot's tests. Each distinct JSON text is decoded once.

A test has the parameters of its newest result. Its older results may have been stored with fewer.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models import parameters
from benchlake.models.parameterised import match_key, value_order


class ParameterValue(NamedTuple):
    """One value of a parameter, and the tests that have it."""

    text: str
    """One of its stored spellings."""
    tests: list[int]
    """The `test_index` of each test that has it."""


class Parameter(NamedTuple):
    """One parameter. Names that differ only in letter case are one, and so are values with one `match_key`."""

    name: str
    """As it is stored; of several spellings, the first in alphabetical order."""
    values: dict[str, ParameterValue]
    """By `match_key`, in `value_order`."""

    @property
    def key(self) -> str:
        """Its filter key."""
        return parameters.PREFIX + self.name


@per_snapshot
def parameters_of_tests(snapshot: Snapshot) -> list[Mapping[str, str]]:
    """For each row of `snapshot.tests`, its parameters."""
    texts = snapshot.tests["parameters"].to_list()
    decoded = {text: parameters.decode(text) for text in set(texts)}
    return [decoded[text] for text in texts]


@per_snapshot
def parameter_index(snapshot: Snapshot) -> dict[str, Parameter]:
    """Every parameter by its filter key in lower case."""
    tests_with = defaultdict(list)
    for test_index, own in enumerate(parameters_of_tests(snapshot)):
        for pair in own.items():
            tests_with[pair].append(test_index)
    index: dict[str, Parameter] = {}
    for name in sorted({name for name, _ in tests_with}):
        index.setdefault(parameters.PREFIX + name.lower(), Parameter(name, {}))
    for name, value in sorted(tests_with, key=lambda pair: value_order(pair[1])):
        values = index[parameters.PREFIX + name.lower()].values
        values.setdefault(match_key(value), ParameterValue(value, [])).tests.extend(tests_with[name, value])
    return index
