"""Which tests are alike in everything but some of their parameters."""

import weakref

import polars as pl

from benchlake.etl.queries.bounded_cache import BoundedCache, frame_bytes
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.parameter_index import parameters_of_tests
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models import parameters
from benchlake.models.parameterised import Likeness, ParameterisedTest, likenesses

MOST_BYTES = 32 * 2**20
"""Of the answers that are kept. Each has a row for every test, and an address can ask for any set of parameters."""

ParameterKeys = frozenset[str] | None
_kept: BoundedCache[pl.DataFrame] = BoundedCache(MOST_BYTES, frame_bytes)


def without_parameters(snapshot: Snapshot, keys: ParameterKeys = None) -> pl.DataFrame:
    """For each row of `snapshot.tests`, the `name` and `rest` of its `Likeness`.

    `keys` are the filter keys of the parameters to set aside; None sets all of them aside.
    """
    return _kept.get_or_compute((weakref.ref(snapshot), keys), lambda: _likenesses(_tests_of(snapshot), keys))


@per_snapshot
def _tests_of(snapshot: Snapshot) -> list[ParameterisedTest]:
    test_ids = snapshot.tests["test_id"].to_list()
    suites = snapshot.tests["suite"].to_list()
    return list(map(ParameterisedTest, test_ids, parameters_of_tests(snapshot), suites))


def _likenesses(tests: list[ParameterisedTest], keys: ParameterKeys) -> pl.DataFrame:
    names = None if keys is None else {key.lower().removeprefix(parameters.PREFIX) for key in keys}
    found = likenesses(tests, names)
    columns = {"name": [each.name for each in found], "rest": [each.rest for each in found]}
    return pl.DataFrame(columns, dict.fromkeys(Likeness._fields, pl.String))
