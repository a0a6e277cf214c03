"""Files made after public bug reports, and their kin."""

import json
import random
import re
from contextlib import suppress

import pytest

from benchlake.etl.formats import read_records
from benchlake.models.errors import UnknownFormatError, UnreadableFileError
from benchlake.models.records import Result
from tests.etl.formats.samples import SAMPLES
from tests.etl.formats.test_read_records import assert_storable
from tests.etl.formats.tool_files import ORIGIN, read_all, values

START = {"test_start": {"protocol": "TCP"}, "timestamp": {"timesecs": 1_700_000_000}}
REFUSED = json.dumps({"start": {}, "intervals": [], "end": {}}, indent=1)


def iperf3(rate=8, start=START, **more):
    return json.dumps({"start": start | more, "intervals": [], "end": {"sum_received": {"bits_per_second": rate}}})


def udp(total, intervals=(), **start):
    start = {"test_start": {"protocol": "UDP"}, **start}
    (result,) = read_all({"start": start, "intervals": [{"sum": each} for each in intervals], "end": total}).values()
    return result


def google(*rows):
    return json.dumps({"context": {"executable": "./out/bench"}, "benchmarks": rows}, indent=2)


def row(name, time, **more):
    return {"name": name, "iterations": 9, "real_time": time, "time_unit": "s", **more}


def times(text):
    return {name: values(each).get("time", each.message) for name, each in read_all(text).items()}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("go-panic-passes/panic.txt", [{"time": 1e-7}, {}]),
        ("go-stdout-drops-result/dots.txt", [{"time": 1e-7}, {"time": 1e-6}]),
        ("go-test-json/out.json", [{"time": 1.2e-7}]),
        ("gbench-duplicate-name/dup-new.json", [{"time": 9e-9}, {"time": 9e-7}]),
        ("gbench-old-aggregates/old-format.json", [{"time": 11e-9}]),
        ("iperf-bidir-duplicate-keys/bidir39.json", [{"throughput": 9e8, "reverse_throughput": 1e8, "retransmits": 3}]),
        ("iperf-udp-reverse-sender-rate/udp39-loss.json", [{"throughput": 1e9, "sent_throughput": 3e9}]),
        ("iperf-text-around-json/warn.json", [{"throughput": 1e6}]),
        ("iperf-several-documents/twice.json", [{"throughput": 9.4e8}]),
        ("iperf-several-documents/stream.json", [{"throughput": 9.4e8}]),
        ("iperf-several-documents/logfile.json", [{"throughput": 9.4e8}] * 2),
    ],
)
def test_values(shared, path, expected):
    data = (shared / "data/faults" / path).read_bytes()
    read_all(data.decode())
    for result, figures in zip(read_records(data, ORIGIN), expected, strict=True):
        assert result.passed == bool(figures)
        assert {name: values(result)[name] for name in figures} == pytest.approx(figures, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("folder", "ref", "cmp", "words"),
    [
        ("go-panic-passes", "old.txt", "panic.txt", "newly fails"),
        ("go-unit-better", "unit-old.txt", "unit-new.txt", "BenchmarkRank"),
        ("gbench-duplicate-name", "dup-old.json", "dup-new.json", "Copy/1"),
    ],
)
def test_the_gate_fails(shared, benchlake, folder, ref, cmp, words):
    done = benchlake("check", "--ref", ref, "--cmp", cmp, cwd=shared / "data/faults" / folder)
    assert (done.returncode, words in done.stdout) == (3, True), done.stderr


@pytest.mark.parametrize(
    "text",
    [f"{REFUSED}\niperf3: error - no route\n", f"iperf3: error - no route\n{REFUSED}", "iperf3: error - no route"],
)
def test_an_error_that_iperf3_printed_is_a_failure(text):
    assert times(text) == {"iperf3": "error - no route"}


def test_a_log_keeps_its_good_tests_and_dates_its_failures():
    later = iperf3(9, timestamp={"timesecs": 1_700_000_060})
    results = read_records(f"{iperf3()}\n{REFUSED}\n{REFUSED}\n{later}\n{later[:-9]}".encode(), ORIGIN)
    found = [(each.start_time.timestamp() % 1000, values(each).get("throughput")) for each in results]
    assert found == [(0, 8), (0, None), (60, 9), (60, None)]


def test_a_stream_without_its_end_fails():
    text = json.dumps({"event": "start", "data": START}) + '\n{"event":"interval","data":{"su'
    assert times(text) == {"iperf3/tcp[streams=1]": "The test did not finish"}


def test_paths_in_one_log_are_not_one_history():
    one, other = (iperf3(connecting_to={"host": host}) for host in ("a", "b"))
    assert list(read_all(one)) == ["iperf3/tcp[streams=1]"]
    assert list(read_all(one + other)) == ["iperf3@a/tcp[streams=1]", "iperf3@b/tcp[streams=1]"]


def test_an_old_udp_server_has_its_rate_only_in_the_intervals():
    intervals = [{"bits_per_second": 10, "seconds": 3}, {"bits_per_second": 2, "seconds": 1}]
    total = {"sum": {"bits_per_second": 0, "jitter_ms": 1, "lost_percent": 0}}
    assert values(udp(total, intervals, accepted_connection={}))["throughput"] == 8


def test_a_udp_receiver_that_got_nothing_measured_no_loss():
    sent, nothing = ({"bits_per_second": rate, "jitter_ms": 0, "lost_percent": 0} for rate in (5, 0))
    assert values(udp({"sum_sent": sent, "sum_received": nothing})) == {"throughput": 0, "sent_throughput": 5}
    old = udp({"sum": sent})
    assert (values(old), old.damage) == ({"sent_throughput": 5}, ["throughput has no finite value"])


def test_namesakes_keep_their_numbers_when_interleaved():
    rows = [row("a", 1 + family, family_index=family, repetition_index=at) for at in (0, 1) for family in (1, 0)]
    assert times(google(*rows)) == {"a": 1, "a #2": 2}


def test_namesakes_without_families():
    assert times(google(row("a", 1, repetition_index=0), row("a", 5, repetition_index=0))) == {"a": 1, "a #2": 5}
    assert times(google(row("a", 1), row("b", 2), row("a", 5))) == {"a": 1, "b": 2, "a #2": 5}


def test_old_aggregates_alone_and_a_benchmark_that_is_named_like_one():
    assert times(google(row("a_mean", 3), row("a_stddev", 1), row("b", 2), row("b_mean", 7))) == {
        "a": 3,
        "b": 2,
        "b_mean": 7,
    }


def test_a_counter_that_names_a_rate_is_better_higher():
    result = read_all(google(row("a", 1, **{"rows/s": 1, "errors_per_second": 1, "QPS": 1, "steps": 1})))["a"]
    assert [each.better for each in result.measurements[1:]] == ["higher", "lower", "higher", "lower"]


@pytest.mark.parametrize("last_words", ["", "Segmentation fault\n"])
def test_a_program_that_died_is_a_failed_test_and_keeps_its_results(last_words):
    text = google(row("a", 1)).removesuffix("\n  ]\n}") + last_words
    assert times(text) == {"a": 1, "bench": "It died after a"}


def test_a_tools_document_is_found_among_its_other_output():
    assert times(f"Running ./bench\n{google(row('a', 1))}\nDone\n{google(row('b', 2))}") == {"a": 1, "b": 2}
    assert times('Benchmark 1: true\n{"results": [{"command": "true", "mean": 3}]}\n') == {"true": 3}


def test_a_broken_document_among_other_output_is_not_taken_for_an_unrelated_file():
    with pytest.raises(UnreadableFileError, match=r"^not valid JSON: ") as caught:
        read_records(
            f"Running ./bench\n{google(row('a', 1), row('b', 1)).replace('    },', '    }hello,')}".encode(), ORIGIN
        )
    assert not isinstance(caught.value, UnknownFormatError)


def test_a_damaged_copy_gives_storable_results_or_a_cause():
    rng = random.Random(1)
    odd = ["", "\n", "\t", "null", "[]", "{}", "0", "-1", "1e999", "NaN", '"\\ud800"', "\nFAIL\n", "\npanic: x\n"]
    count = 0
    for sample in SAMPLES.values():
        for _ in range(200):
            words = re.findall(r'"[^"]*"|[\w.]+|\s+|.', sample)
            words[rng.randrange(len(words))] = rng.choice(odd)
            text = "".join(words[: rng.choice([None, None, rng.randrange(len(words))])])
            with suppress(UnreadableFileError):
                for result in read_records(text.encode(), ORIGIN):
                    assert_storable([getattr(result, name) for name in Result.__struct_fields__])
                    count += 1
    assert count > 500
