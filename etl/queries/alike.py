"""Which tests are alike in everything but some of their parameters."""

from collections.abc import Callable
from functools import lru_cache, partial

import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.parameter_index import parameters_of_tests
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models import parameters
from benchlake.models.parameterised import Likeness, ParameterisedTest, likenesses

CACHED_ANSWERS = 8
"""For each snapshot. An answer has a row for every test, and an address can ask for any set of parameters."""

ParameterKeys = frozenset[str] | None


def without_parameters(snapshot: Snapshot, keys: ParameterKeys = None) -> pl.DataFrame:
    """For each row of `snapshot.tests`, the `name` and `rest` of its `Likeness`.

    `keys` are the filter keys of the parameters to set aside; None sets all of them aside.
    """
    return _cached(snapshot)(keys)


@per_snapshot
def _cached(snapshot: Snapshot) -> Callable[[ParameterKeys], pl.DataFrame]:
    """A function that answers `without_parameters` for this snapshot, and remembers its answers."""
    # The function holds no reference to the snapshot, which would keep a superseded one in memory.
    test_ids = snapshot.tests["test_id"].to_list()
    suites = snapshot.tests["suite"].to_list()
    tests = list(map(ParameterisedTest, test_ids, parameters_of_tests(snapshot), suites))
    return lru_cache(CACHED_ANSWERS)(partial(_likenesses, tests))


def _likenesses(tests: list[ParameterisedTest], keys: ParameterKeys) -> pl.DataFrame:
    names = None if keys is None else {key.lower().removeprefix(parameters.PREFIX) for key in keys}
    found = likenesses(tests, names)
    columns = {"name": [each.name for each in found], "rest": [each.rest for each in found]}
    return pl.DataFrame(columns, dict.fromkeys(Likeness._fields, pl.String))
