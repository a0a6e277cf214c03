import pytest

from tests.etl.formats.samples import JMH
from tests.etl.formats.tool_files import read_all, read_sample


def test_the_sample():
    pack, opening = read_all(JMH).values()
    assert pack.measurements[0] == ("throughput", 4000, "ops/s", "higher", pytest.approx(1000), [3000, 4000, 5000])
    assert pack.measurements[1][:2] == ("bytes_per_op", 24)
    assert opening.measurements == [("time", 0.002, "s", "lower", None, None)]
    assert pack.environment == {"jvm": "Simulated VM", "jvm_version": "21"}


def test_a_real_file(shared):
    name, result = next(iter(read_sample(shared, "jmh/bencher-six.json").items()))
    assert name.endswith("compute_sameKey[computeType=Caffeine]/thrpt/threads:32")
    (found,) = result.measurements
    assert (*found[:4], len(found.trials)) == ("throughput", pytest.approx(152520132.344), "ops/s", "higher", 3)


def test_modes_are_tests_of_their_own():
    sampled = {"score": 2.5, "scoreUnit": "ms/op", "rawDataHistogram": [[[[1, 1], [3, 3]]]]}
    rate = {"score": 4, "scoreUnit": "ops/ms", "rawData": [[3], [5]]}
    lost = {"score": "NaN", "scoreUnit": "ms/op"}
    modes = {"sample": sampled, "thrpt": rate, "ss": lost}
    results = read_all([{"benchmark": "a", "mode": mode, "primaryMetric": metric} for mode, metric in modes.items()])
    assert results["a/sample"].measurements == [("time", 0.0025, "s", "lower", None, [0.0025])]
    assert results["a/thrpt"].measurements[0].trials == [3000, 5000]
    assert results["a/ss"].measurements == []


@pytest.mark.parametrize(
    ("mode", "unit", "expected"),
    [
        ("thrpt", "ms/op", ("time", "lower")),
        ("avgt", "ops/sec", ("throughput", "higher")),
        ("thrpt", "?", ("throughput", "higher")),
    ],
)
def test_the_unit_outranks_the_mode(mode, unit, expected):
    results = read_all([{"benchmark": "a", "mode": mode, "primaryMetric": {"score": 1, "scoreUnit": unit}}])
    (found,) = results[f"a/{mode}"].measurements
    assert (found.metric, found.better) == expected


def test_secondary_metrics_have_their_own_directions():
    lower = {"gc.alloc.rate": "MB/sec", "class.load": "classes/sec", "lost": "errors/s", "misses": "ops/s"}
    higher = {"IPC": "insns/clk", "memory_reads": "ops/ms"}
    secondary = {name: {"score": 1, "scoreUnit": unit} for name, unit in (lower | higher).items()}
    primary = {"score": "+INF", "scoreUnit": "ops/s", "rawData": [[3, "+INF"]]}
    results = read_all([{"benchmark": "a", "mode": "thrpt", "primaryMetric": primary, "secondaryMetrics": secondary}])
    found = {each.metric.removeprefix("counter:"): each.better for each in results["a/thrpt"].measurements}
    assert found == dict.fromkeys(lower, "lower") | dict.fromkeys(higher, "higher")
