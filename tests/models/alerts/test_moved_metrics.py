import pytest

from benchlake.models.alerts.moved_metrics import Move, with_metrics
from benchlake.models.metrics import LATENCY_METRICS

TIME = ("time", "s", 4.0, 5.0)
ALLOCATIONS = ("allocs_per_op", "allocs", 0.0, 13.0)
LATENCIES = [(metric, "s", 4.0, 5.0) for metric in LATENCY_METRICS[:2]]


@pytest.mark.parametrize(
    ("moves", "size", "title"),
    [
        ([("ndr", "pps", 5.0, 4.0), ("pdr", "pps", 5.0, 4.0)], -20, "a"),
        ([*LATENCIES, ("pdr", "pps", 5.0, 4.0)], 25, "a: latency, while throughput fell"),
        ([TIME, ("cpu_time", "s", 4.0, 5.0)], 25, "a"),
        ([("peak_memory", "B", 4.0, 5.0)], 25, "a: peak memory"),
        ([("cpu_time", "s", 4.0, 5.0)], 25, "a: CPU time"),
        ([ALLOCATIONS, TIME], 25, "a: time, while allocations rose (0 → 13 allocs)"),
        (
            [ALLOCATIONS, ("bytes_per_op", "B", 0.0, 2000.0)],
            None,
            "a: allocations and allocated bytes (0 → 13 allocs, 0 → 2 kB)",
        ),
        (
            [*((name, "s", 4.0, 5.0) for name in "wxyz"), ("rate", "ops/s", 5.0, 4.0)],
            25,
            "a: w, x and 2 more metrics, while rate fell",
        ),
    ],
)
def test_a_title_names_the_metrics_that_its_size_could_be_mistaken_for(moves, size, title):
    changes = [Move(*move, 100 * (move[3] / move[2] - 1) if move[2] else None) for move in moves]
    assert with_metrics("a", changes, size, has_several=True) == title
