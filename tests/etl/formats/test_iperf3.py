import json
from datetime import UTC, datetime

from benchlake.etl.formats import read_records
from tests.etl.formats.samples import IPERF3, SAMPLES
from tests.etl.formats.tool_files import ORIGIN, read_all, read_sample, values


def read_one(end, start=None, intervals=(), **options):
    start = {"test_start": {"protocol": "TCP", **options}, **(start or {})}
    (result,) = read_all({"start": start, "intervals": intervals, "end": end}).values()
    return result


def test_the_sample():
    (result,) = read_all(IPERF3).values()
    assert values(result) == {"throughput": 8e8, "sent_throughput": 1e9, "retransmits": 7}
    assert result.measurements[1].trials == [9e8, 1.1e9]
    assert (result.start_time, result.duration) == (datetime(2026, 3, 26, 8, tzinfo=UTC), 2.5)
    assert "192.0.2.1" not in result.source


def test_warnings_and_a_second_copy_change_nothing():
    text = f"warning: the block size is large\n{SAMPLES['iperf3']}\n{SAMPLES['iperf3']}\n"
    assert read_records(text.encode(), ORIGIN) == list(read_all(IPERF3).values())


def test_a_stream_of_events_reads_as_the_whole_document():
    events = [("start", IPERF3["start"]), *(("interval", each) for each in IPERF3["intervals"]), ("end", IPERF3["end"])]
    assert read_all("\n".join(json.dumps({"event": name, "data": data}) for name, data in events)) == read_all(IPERF3)


def test_old_versions_write_both_directions_under_one_key():
    sums = ",".join(f'"sum_received": {{"bits_per_second": {rate}}}' for rate in (9, 1))
    (result,) = read_all(f'{{"start": {json.dumps(IPERF3["start"])}, "intervals": [], "end": {{{sums}}}}}').values()
    assert (values(result), result.parameters["direction"]) == ({"throughput": 9, "reverse_throughput": 1}, "both")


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
