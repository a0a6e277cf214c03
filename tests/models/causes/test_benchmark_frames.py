"""Finding a test's own frames among a profile's functions."""

import pytest

from benchlake.models.causes.functions.benchmark_frames import frames_of_tests

NAMES = [
    *("example.com/m.BenchmarkScan", "example.com/m.BenchmarkScanAll", "example.com/m.BenchmarkPack.func1"),
    *("example.com/other.BenchmarkScan", "test_load", "TestCache.test_hit", "BM_Copy", "bench_sort", "parse"),
    *("org.shop.Cart.add", "org.shop.Cart.total"),
]


@pytest.mark.parametrize(
    ("test_id", "frames"),
    [
        ("example.com/m.BenchmarkScan", {"example.com/m.BenchmarkScan"}),
        ("example.com/m.BenchmarkPack/size=8", {"example.com/m.BenchmarkPack.func1"}),
        ("tests/test_io.py::test_load[test_hit]", {"test_load"}),
        ("tests/test_load.py::test_absent", set()),
        ("tests/test_io.py::TestCache::test_hit", {"TestCache.test_hit"}),
        ("BM_Copy/1024", {"BM_Copy"}),
        ("sort", {"bench_sort"}),
        ("parse", set()),
    ],
)
def test_a_test_is_found_by_its_function(test_id, frames):
    assert frames_of_tests([test_id], NAMES) == {test_id: frames}


def test_a_plain_name_counts_only_if_every_test_has_one():
    tests = ["org.shop.Cart.add/avgt", "org.shop.Cart.total/avgt"]
    assert list(frames_of_tests(tests, NAMES).values()) == [{"org.shop.Cart.add"}, {"org.shop.Cart.total"}]
    assert not any(frames_of_tests(["parse", "startup"], NAMES).values())
