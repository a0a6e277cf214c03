"""Finding each series' counterpart on the other side. Several series are never merged into one sample."""

import re
from functools import lru_cache

import numpy as np
import polars as pl

from benchlake.etl.queries.alike import without_parameters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit import dimensions as csit
from benchlake.models.dimensions import BY_KEY, DIMENSIONS, SUITE, is_parameter_key
from benchlake.models.errors import UsageError
from benchlake.models.history.streams import RELEASE_MARK
from benchlake.models.parameters import SUITE_NAMES

MOST_PAIRS = 1_000_000
"""Sides that match many series with many others make more pairs than fit in memory, so they are counted first."""
_ID_KEYS = frozenset(("test_id", "test", "metric", *BY_KEY))
"""Sides that differ in one of these may give their counterparts different ids or testbeds."""
_AFTER_SUITE = (".", "/", "::")


def pairing_identities(snapshot: Snapshot, tests: pl.DataFrame, differing: frozenset[str]) -> pl.Series:
    """For some rows of `snapshot.tests`, a value that each shares with its counterparts on the other side."""
    if not (keys := differing & _ID_KEYS) and not any(map(is_parameter_key, differing)):
        return tests.select(identity=pl.struct(pl.col("testbed", "test_id").to_physical())).to_series()
    names = tests["test_id"].to_list()
    rests = [""] * len(tests)
    if parameter_keys := frozenset(filter(is_parameter_key, differing)):
        alike = without_parameters(snapshot, parameter_keys)[tests["test_index"]]
        names = alike["name"].to_list()
        rests = alike["rest"].to_list()
    # The lake has no column for these dimensions, so only their values can show which words of an id they are.
    for dimension in (each for each in DIMENSIONS if each.key in keys and each.source):
        names = [_masked(name, value) for name, value in zip(names, dimension.values(tests), strict=True)]
    suites = tests[SUITE.key].to_list() if SUITE.key in keys else [None] * len(tests)
    rows = zip(tests["testbed"].to_list(), names, suites, rests, strict=True)
    texts = [_identity(testbed or "", name, suite, keys) + rest for testbed, name, suite, rest in rows]
    return pl.Series("identity", texts, pl.String)


def pair_series(ref: pl.DataFrame, cmp: pl.DataFrame) -> pl.DataFrame:
    """`ref_row` and `cmp_row`: the places of each pair in two tables of series. Counterparts share their `match`.

    A series that has a counterpart in its own stream is not also paired across streams.
    """
    _refuse_too_many(ref, cmp)
    left = ref.select("match", ref_stream="stream").with_row_index("ref_row")
    right = cmp.select("match", cmp_stream="stream").with_row_index("cmp_row")
    pairs = left.join(right, "match", maintain_order="right_left")
    ref_stream = pl.col("ref_stream")
    cmp_stream = pl.col("cmp_stream")
    pairs = _prefer_pairs(pairs, ref_stream == cmp_stream)
    if any(RELEASE_MARK in name for side in (ref, cmp) for name in side["stream"].unique()):
        pairs = _prefer_pairs(pairs, _job_of(ref_stream) == _job_of(cmp_stream))
    return pairs.select("ref_row", "cmp_row")


def _prefer_pairs(pairs: pl.DataFrame, is_preferred: pl.Expr) -> pl.DataFrame:
    """Drop the other pairs of each series that is in a preferred pair."""
    preferred = pairs.filter(is_preferred)
    if len(preferred) in (0, len(pairs)):
        return pairs
    is_taken = [np.isin(pairs[row].to_numpy(), preferred[row].to_numpy()) for row in ("ref_row", "cmp_row")]
    return pairs.filter(is_preferred | pl.Series(~np.logical_or(*is_taken)))


def _job_of(stream: pl.Expr) -> pl.Expr:
    """The stream's name without its release. Each release of a job has a stream that is named after the job."""
    return stream.cast(pl.String).str.replace(f"@{RELEASE_MARK}.*", "")


def _refuse_too_many(ref: pl.DataFrame, cmp: pl.DataFrame) -> None:
    """Raise a UsageError if joining the sides would give more than MOST_PAIRS rows."""
    counts = ref["match"].sort().rle().struct.unnest()
    # Most often each series has one counterpart, which is quicker to see than the number of pairs.
    if counts["len"].to_numpy().max(initial=0).item() * len(cmp) <= MOST_PAIRS:
        return
    counts = counts.join(cmp.group_by(value="match").len(), "value")
    total = counts.select(pl.col("len").cast(pl.Int64).dot("len_right")).item() or 0
    if total > MOST_PAIRS:
        raise UsageError(f"these sides make {total:,} pairs, and the limit is {MOST_PAIRS:,}; narrow the filters")


@lru_cache(maxsize=65_536)
def _identity(testbed: str, test_id: str, suite: str | None, differing: frozenset[str]) -> str:
    """The testbed and the id, less the parts in which the sides differ."""
    place = "" if "testbed" in differing else testbed
    return f"{place}\n{_reduced_id(testbed, test_id, suite, differing) if differing else test_id}"


def _reduced_id(testbed: str, test_id: str, suite: str | None, differing: frozenset[str]) -> str:
    """The id less the words that differ. `suite` is given only if the sides differ in it."""
    if "test_id" in differing:
        return ""
    if (reduced := csit.reduced_id(test_id, testbed, differing)) is not None:
        return reduced
    if "test" in differing:
        return ""
    if suite is None:
        return test_id
    # A tool puts the suite first. A plain file has it among the parameters, as in `get[size=8,suite=db]`.
    if test_id.startswith(suite) and test_id[len(suite) :].startswith(_AFTER_SUITE):
        return test_id.removeprefix(suite)
    return re.sub(rf"\b({'|'.join(SUITE_NAMES)})={re.escape(suite)}(?=[,\]])", r"\1=*", test_id, flags=re.IGNORECASE)


def _masked(test_id: str, value: str | None) -> str:
    """The id with `*` for the value, wherever that is not part of a longer word or number."""
    if not value:
        return test_id
    # A word may follow a number, as `udp` does in `ip4udp`.
    before = r"(?<![0-9])" if value[0].isdigit() else r"(?<![a-z])"
    after = r"(?![0-9])" if value[-1].isdigit() else r"(?![a-z])"
    return re.sub(before + re.escape(value) + after, "*", test_id, flags=re.IGNORECASE)
