import pytest

from benchlake.models.metric_directions import usual_direction


@pytest.mark.parametrize(
    ("metric", "unit", "better"),
    [
        ("memory_read", "GB/s", "higher"),
        ("time_series_inserts", "rows/sec", "higher"),
        ("error_handling", "ops/s", "higher"),
        ("rate_without_drops", "Mpps", "higher"),
        ("memory_copy", "mb/s", "higher"),
        ("throughput_test", "secs", "lower"),
        ("speed", "cycles/B", "lower"),
        ("speed", "ms/token", "lower"),
        ("bandwidth", "mb", "lower"),
        ("throughput", "errors/s", "lower"),
        ("throughput", "allocs/op", "lower"),
        ("rx_drops", "pps", "lower"),
        ("error_rate", "req/s", "lower"),
        ("errors", "1/s", "lower"),
        ("ticks", "1/s", "higher"),
        ("gc_time", "ms/s", "lower"),
        *((name, "pps", "lower") for name in ("dropped_packets", "packetsLost", "drop_rate", "rx_drops", "frame_loss")),
        *((name, "req/s", "lower") for name in ("failed_requests", "errors_total", "http_5xx", "timeouts_per_sec")),
        *((name, "pps", "higher") for name in ("partial_drop_rate", "no_drop_rate", "failed_login_throughput")),
        ("dropped_frames", "fps", "lower"),
        ("dropped_bytes", "MB/s", "lower"),
        ("gc_pause", "ms/s", "lower"),
        ("steal", "us/sec", "lower"),
        ("context_switches", "/s", "lower"),
        ("value", "dropped frames/s", "lower"),
        ("drop_table", "ops/s", "higher"),
        ("speed", "ns/day", "higher"),
        ("loss", "%", "lower"),
        ("value", "ns/day", None),
        ("value", "instructions/cycle", None),
        ("memory_bandwidth", "", None),
    ],
)
def test_a_unit_with_a_direction_outranks_the_name(metric, unit, better):
    assert usual_direction(metric, unit) == better
