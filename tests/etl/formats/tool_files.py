import json
from datetime import UTC, datetime

from benchlake.etl.formats import read_records
from benchlake.models.records import Origin

WRITTEN = datetime(2026, 1, 1, tzinfo=UTC)
ORIGIN = Origin("out", "default", WRITTEN)


def read_all(content):
    """The results by test. Each must come out of its own source again."""
    text = content if isinstance(content, str) else json.dumps(content)
    results = read_records(text.encode(), ORIGIN)
    for result in results:
        assert read_records(result.source.encode(), ORIGIN) == [result]
    return {result.test_id: result for result in results}


def read_sample(shared, name):
    return read_all((shared / "data/tool-outputs" / name).read_text())


def values(result):
    return {each.metric: each.value for each in result.measurements}


def failures(results):
    return {test_id: result.message for test_id, result in results.items() if not result.passed}
