import base64
import json
import struct
import zlib

import numpy as np
import pytest
from hdrh.histogram import HdrHistogram

from benchlake.models.histograms import MAX_INFLATED_BYTES, percentile_curve, summarise

PERCENTILES = [0, 0.001, 25, 50, 90, 99, 99.9, 100]


def random_histogram(rng):
    lowest = int(rng.choice([1, 1, 3, 1000, 2**20]))
    highest = min(lowest << int(rng.integers(1, 62)), 2**62)
    histogram = HdrHistogram(lowest, highest, int(rng.choice([1, 1, 2, 2, 3])))
    for value in [0, highest, *highest ** rng.random(rng.integers(1, 30))][rng.integers(3) :]:
        histogram.record_value(int(value), int(2 ** rng.uniform(0, rng.choice([3, 16, 45]))))
    return histogram.encode().decode()


def wrap(compressed):
    return base64.b64encode(struct.pack(">II", 0x1C849314, len(compressed)) + compressed).decode()


def build(counts, *, cookie=0x1C849313, extra_length=0, figures=3, lowest=1):
    header = struct.pack(">IIIIQQd", cookie, len(counts) + extra_length, 0, figures, lowest, 10**7, 1.0)
    return wrap(zlib.compress(header + counts))


def row(summaries, position):
    return [*(column[position] for column in summaries[:4]), *summaries.percentiles[position]]


def oracle_row(encoded):
    histogram = HdrHistogram.decode(encoded)
    at = histogram.get_percentile_to_value_dict(PERCENTILES)
    extremes = [histogram.get_min_value(), histogram.get_max_value()]
    return [histogram.total_count, *map(float, [*extremes, histogram.get_mean_value(), *(at[p] for p in PERCENTILES)])]


def test_mixed_headers_agree_with_the_reference_package():
    rng = np.random.default_rng(1)
    encoded = [random_histogram(rng) for _ in range(60)]
    for figures in (4, 5):
        fine = HdrHistogram(2, 10**6, figures)
        for value in (7, 70_001, 600_003):
            fine.record_value(value)
        encoded.append(fine.encode().decode())
    summaries = summarise(encoded, PERCENTILES)
    assert summaries.damage == {}
    assert [row(summaries, i) for i in range(len(encoded))] == [oracle_row(text) for text in encoded]


def test_real_histograms_give_their_recorded_statistics(shared):
    lines = [json.loads(line) for line in (shared / "data/trex-histograms.jsonl").read_text().splitlines()]
    names = ["50", "90", "99", "99.9"]
    summaries = summarise([line["hdrh"] for line in lines], [float(name) for name in names])
    assert lines
    assert summaries.damage == {}
    for position, line in enumerate(lines):
        expected = [line[key] for key in ("count", "min", "max", "mean")]
        expected += [(line["percentiles"] or {}).get(name) for name in names]
        np.testing.assert_array_equal(row(summaries, position), np.array(expected, float))


def test_a_simulated_latency_histogram_gives_the_statistics_of_its_samples():
    samples = np.random.default_rng(5).lognormal(4, 0.5, 2000).astype(int)
    assert samples.max() < 2048  # up to here, three significant figures give each value its own bucket
    histogram = HdrHistogram(1, 10**7, 3)
    for sample in samples.tolist():
        histogram.record_value(sample)
    summaries = summarise([histogram.encode().decode()], [50, 90, 99, 99.9])
    ranked = np.sort(samples)[[999, 1799, 1979, 1997]]
    assert row(summaries, 0) == [2000, samples.min(), samples.max(), samples.mean(), *ranked]


def test_many_batches_give_the_same_rows_as_one():
    rng = np.random.default_rng(2)
    encoded = [random_histogram(rng) for _ in range(7)]
    few, many = summarise(encoded, PERCENTILES), summarise(encoded * 500, PERCENTILES)
    assert [row(many, i) for i in range(3500)] == [row(few, i) for i in range(7)] * 500


@pytest.mark.parametrize("empty", ["", build(b""), build(b"\x00"), build(b"\x09")])
def test_an_empty_histogram_is_not_damaged(empty):
    summaries = summarise([empty, build(b"\x05\x04"), empty], [50])
    assert summaries.damage == {}
    nothing = [0] + [np.nan] * 4
    np.testing.assert_array_equal([row(summaries, i) for i in range(3)], [nothing, [2, 3, 3, 3, 3], nothing])
    assert [len(axis) for axis in percentile_curve(empty)] == [0, 0]


def test_no_histograms_and_no_percentiles():
    assert summarise([], [50, 99]).percentiles.shape == (0, 2)
    assert summarise([build(b"\x02")], []).percentiles.shape == (1, 0)


DAMAGED = {
    "not valid base64": "HISTFé",
    "too short": "HIST",
    "not a compressed V2": base64.b64encode(b"something else").decode(),
    "compressed bytes but declares": build(b"\x02")[:-8],
    "compressed data is corrupt": wrap(b"not a zlib stream"),
    "compressed data is cut short": wrap(zlib.compress(bytes(range(99)))[:-9]),
    "inflates to more than 4 MiB": build(bytes(MAX_INFLATED_BYTES)),
    "header is cut short": wrap(zlib.compress(b"abc")),
    "header is not": build(b"\x02", cookie=1),
    "bytes of counts but declares": build(b"\x02", extra_length=1),
    "last count is cut short": build(b"\x02\x82"),
    "9 significant figures": build(b"\x02", figures=9),
    "lowest value 0": build(b"\x02", lowest=0),
    "beyond its highest value": build(b"\xff\xff\xff\x7f\x02"),
    "impossibly large": build(b"\xfe" * 20 + b"\x01"),
    "large count": build((b"\xfe" * 7 + b"\x7f") * 1000),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_histogram_costs_only_itself(cause):
    good = build(b"\x05\x04\x82\x01")
    summaries = summarise([good, DAMAGED[cause], good], PERCENTILES)
    assert list(summaries.damage) == [1]
    assert cause in summaries.damage[1]
    assert summaries.count[1] == 0
    assert np.isnan(row(summaries, 1)[1:]).all()
    assert row(summaries, 0) == row(summaries, 2) == oracle_row(good)
    with pytest.raises(ValueError, match=cause):
        percentile_curve(DAMAGED[cause])


def test_random_counts_never_disturb_their_neighbours():
    rng = np.random.default_rng(3)
    good = build(b"\x05\x04\x82\x01")
    encoded = [text for _ in range(500) for text in (build(rng.bytes(rng.integers(1, 20))), good)]
    summaries, expected = summarise(encoded, PERCENTILES), oracle_row(good)
    assert 0 < len(summaries.damage) < 500
    assert all(row(summaries, i) == expected for i in range(1, 1000, 2))


def test_the_curve_has_every_occupied_bucket():
    rng = np.random.default_rng(4)
    for encoded in (random_histogram(rng) for _ in range(15)):
        histogram = HdrHistogram.decode(encoded)
        expected = [(0, float(histogram.get_min_value()))]
        expected += [(item.percentile, float(item.value_iterated_to)) for item in histogram.get_recorded_iterator()]
        assert list(zip(*percentile_curve(encoded), strict=True)) == expected
