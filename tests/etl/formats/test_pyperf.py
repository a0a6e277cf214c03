from datetime import UTC, datetime

from tests.etl.formats.tool_files import read_all, values
from tests.etl.formats.tool_samples import PYPERF


def test_the_sample():
    pack, heap = read_all(PYPERF).values()
    assert pack.measurements == [
        ("time", 0.5, "s", "lower", 0.25, [0.25, 0.5, 0.75]),
        ("peak_memory", 4096, "B", "lower", None, None),
    ]
    assert (pack.commit, pack.branch, pack.tags) == ("4f2a91c", "main", ["io"])
    assert pack.start_time == datetime(2026, 1, 2, 10, 0, 0, 500_000, tzinfo=UTC)
    assert pack.commit_time == datetime(2026, 1, 1, 10, tzinfo=UTC)
    assert pack.environment == {"cpu": "Simulated", "python": "3.12.1"}
    assert values(heap) == {"peak_memory": 2048}


def test_a_commands_memory_is_its_own():
    run = {"values": [1.0], "metadata": {"mem_max_rss": 9000, "command_max_rss": 2000}}
    results = read_all({"version": "1.0", "metadata": {"name": "command"}, "benchmarks": [{"runs": [run]}]})
    assert values(results["command"]) == {"time": 1, "peak_memory": 2000}
