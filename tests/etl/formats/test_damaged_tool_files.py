import json
import random

import pytest

from benchlake.etl.formats import read_records
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Result
from tests.etl.formats.samples import SAMPLES
from tests.etl.formats.test_read_records import assert_storable, places
from tests.etl.formats.tool_files import ORIGIN
from tests.etl.formats.tool_samples import TOOL_SAMPLES

ODD = [None, True, "", "x", "\ud800", -1, 0, 10**400, 1e308, float("nan"), [], {}, [[]], [None]]


def damaged(text, rng):
    if text[0] not in "{[" or "}\n{" in text:
        start = rng.randrange(len(text))
        return text[:start] + rng.choice(["", "\n", '"', ",", "1e999", "\0", " "]) + text[start + rng.randrange(4) :]
    document = json.loads(text)
    parent, key = rng.choice(list(places(document)))
    parent[key] = rng.choice(ODD)
    return json.dumps(document)


@pytest.mark.parametrize("name", SAMPLES | TOOL_SAMPLES)
def test_a_damaged_file_gives_storable_results_or_a_cause(name):
    rng = random.Random(1)
    text = (SAMPLES | TOOL_SAMPLES)[name]
    causes = []
    results = []
    for _ in range(400 if name in SAMPLES else 80):
        try:
            results += read_records(damaged(text, rng).encode(), ORIGIN)
        except UnreadableFileError as error:
            causes.append(str(error))
    assert results
    assert causes or name == "go" or name.endswith((".txt", ".jsonl", ".js"))  # a log may hold any line
    assert all(cause.isprintable() for cause in causes)
    for result in results:
        assert_storable([getattr(result, name) for name in Result.__struct_fields__])
