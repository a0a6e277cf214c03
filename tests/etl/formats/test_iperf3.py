from datetime import UTC, datetime

from tests.etl.formats.tool_files import read_all, read_sample, values


def read_one(end, start=None, intervals=(), **options):
    start = {"test_start": {"protocol": "TCP", **options}, **(start or {})}
    (result,) = read_all({"start": start, "intervals": intervals, "end": end}).values()
    return result


def test_a_real_file(shared):
    (result,) = read_sample(shared, "iperf3/yardstick-tcp.json").values()
    assert values(result) == {"throughput": 154521000, "sent_throughput": 156181000, "retransmits": 81}
    assert result.start_time == datetime(2015, 7, 7, 7, 39, 18, tzinfo=UTC)


def test_lost_datagrams_are_not_received():
    result = read_one({"sum": {"bits_per_second": 100, "lost_percent": 25, "jitter_ms": 2}}, protocol="UDP")
    assert values(result) == {"throughput": 75, "sent_throughput": 100, "udp_jitter": 0.002, "udp_loss": 25}


def test_a_server_knows_only_its_own_side():
    end = {"sum_sent": {"bits_per_second": 0}, "sum_received": {"bits_per_second": 8}}
    intervals = [{"sum": {"bits_per_second": rate, "omitted": rate == 1}} for rate in (1, 8)]
    result = read_one(end, {"accepted_connection": {}}, intervals)
    assert result.measurements == [("throughput", 8, "bps", "higher", None, [8])]


def test_an_error_is_a_failure():
    result = read_all({"start": {}, "intervals": [], "end": {}, "error": "refused"})["iperf3"]
    assert (result.passed, result.message, result.measurements) == (False, "refused", [])
