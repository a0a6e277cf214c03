import pytest

from benchlake.models.metrics import METRICS, describe


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("mrr", ("MRR", "throughput")),
        ("pdr_upper_bandwidth", ("PDR upper bound bandwidth", "bandwidth")),
        ("latency_reverse_50_p99", ("P99 latency, reverse, 50% load", "latency")),
        ("hoststack_latency", ("Host stack latency", "latency")),
        ("allocations", ("allocations", "other")),
    ],
)
def test_describe(metric, expected):
    assert describe(metric) == expected


def test_labels_tell_metrics_apart():
    assert len({info.label for info in METRICS.values()}) == len(METRICS)
