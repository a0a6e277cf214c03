"""Which series of one side stands against which of the other. Series are paired, and never pooled."""

import re
from functools import lru_cache

import polars as pl

from benchlake.models.csit.job_names import RELEASE_MARK
from benchlake.models.csit.test_names import parse_test_id
from benchlake.models.errors import UsageError

MOST_PAIRS = 1_000_000
_ID_KEYS = frozenset(
    (
        "testbed",
        "test_id",
        "test",
        "dut",
        "area",
        "suite",
        "nic",
        "driver",
        "frame_size",
        "cores",
        "test_type",
        "metric",
    )
)
_TOPOLOGY = re.compile(r"^\d+n(?:\d+l)?-")
_THREADS = re.compile(r"^([^-]+-)\d+t(?=\d+c-)")


def identities(tests: pl.DataFrame, differing: frozenset[str]) -> pl.Series:
    """For each row of `testbed` and `test_id`, a text that its counterparts on the other side share."""
    keys = differing & _ID_KEYS
    texts = [_identity(testbed or "", test_id, keys) for testbed, test_id in tests.select("testbed", "test_id").rows()]
    return pl.Series("identity", texts, pl.String)


def paired(ref: pl.DataFrame, cmp: pl.DataFrame, differing: frozenset[str]) -> pl.DataFrame:
    """`ref_row` and `cmp_row`: the places of each pair in two tables of series.

    A series that has a counterpart in its own stream is not also paired across streams.
    """
    key = ["kin", "unit", "better", *([] if "metric" in differing else ["metric"])]
    _refuse_too_many(ref, cmp, key)
    left, right = (
        side.select(*key, pl.col("stream").alias(f"{name}_stream")).with_row_index(f"{name}_row")
        for name, side in (("ref", ref), ("cmp", cmp))
    )
    pairs = left.join(right, key, nulls_equal=True)
    streams = [pl.col("ref_stream"), pl.col("cmp_stream")]
    # Each release of a job has a stream of its own, which is named after the job.
    jobs = [each.cast(pl.String).str.replace(f"@{RELEASE_MARK}.*", "") for each in streams]
    has_releases = any(RELEASE_MARK in name for side in (ref, cmp) for name in side["stream"].unique())
    for ref_name, cmp_name in (streams, jobs) if has_releases else (streams,):
        is_within = ref_name == cmp_name
        if not (within := pairs.filter(is_within)).is_empty():
            is_free = [~pl.col(row).is_in(within[row].implode()) for row in ("ref_row", "cmp_row")]
            pairs = pairs.filter(is_within | pl.all_horizontal(is_free))
    return pairs.select("ref_row", "cmp_row").sort("cmp_row", "ref_row")


def _refuse_too_many(ref: pl.DataFrame, cmp: pl.DataFrame, key: list[str]) -> None:
    counts = ref.group_by(key).len().join(cmp.group_by(key).len(), key, nulls_equal=True)
    if (total := counts.select(pl.col("len").cast(pl.Int64).dot("len_right")).item() or 0) > MOST_PAIRS:
        raise UsageError(f"these sides make {total:,} pairs, and the limit is {MOST_PAIRS:,}; narrow the filters")


@lru_cache(maxsize=65_536)
def _identity(testbed: str, test_id: str, differing: frozenset[str]) -> str:
    place = "" if "testbed" in differing else testbed
    return f"{place}\n{_reduced_id(testbed, test_id, differing) if differing else test_id}"


def _reduced_id(testbed: str, test_id: str, differing: frozenset[str]) -> str:
    """The id less the words that differ. The rest stays, since two ids can share all their parsed columns."""
    parsed = parse_test_id(test_id, testbed)
    if "test_id" in differing or parsed.suite is None:
        return "" if differing & {"test_id", "test"} else test_id
    _, dut, kind, *areas, suite, case = test_id.lower().split(".")
    if differing & {"testbed", "nic"}:
        suite = _TOPOLOGY.sub("", suite)
    if differing & {"testbed", "cores"}:
        case = _THREADS.sub(r"\1", case)
    if differing & {"test_type", "metric"}:
        suite = suite.rpartition("-")[0]
        case = case.rpartition("-")[0]
    if "test" in differing:
        suite = "" if "nic" in differing else parsed.nic or ""
    for key in ("test", "nic", "driver", "frame_size", "cores"):
        if key in differing and (word := getattr(parsed, key)):
            suite = _without(word, suite)
            case = _without(word, case)
    kept = {"dut": dut, "kind": kind, "area": "/".join(areas), "suite": suite, "case": case}
    return ".".join(text for key, text in kept.items() if key not in differing)


def _without(word: str, name: str) -> str:
    for spelling in (word, word.replace("_", "-")):
        if f"-{spelling}-" in f"-{name}-":
            return f"-{name}-".replace(f"-{spelling}-", "-", 1).strip("-")
    return name
