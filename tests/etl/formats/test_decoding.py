"""JSON is read as Python's own module reads it, whichever parser takes it."""

import json

import pytest

from benchlake.etl.formats.decoding import decode_json


@pytest.mark.parametrize(
    "value",
    [
        *("-0", "-0.0", "1e400", "1e-400", "5e-324", "0.1234567890123456789012345", "1E2", "NaN", "-Infinity"),
        *(str(2**64), str(-(2**63) - 1), "9" * 400, r'"\ud800"', r'"\ud83d\ude00é\u0000"', '{"a": 1, "b": 2, "a": 3}'),
    ],
    ids=lambda value: value[:20],
)
def test_a_value_is_read_as_the_standard_library_reads_it(value):
    content = f"[{value}]".encode()
    assert repr(decode_json(content)) == repr(json.loads(content))
