import gzip
import json
import math
import random
import tracemalloc

import pytest
from isal import igzip

from benchlake.etl.formats import MAX_FILE_BYTES, read_records
from benchlake.etl.formats.decoding import MAX_NESTING, MAX_VALUES
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Result
from tests.etl.formats.documents import ORIGIN, RESULTS, document, encode, read

TEXT = json.dumps(document(message="naïve"), indent=1, ensure_ascii=False)
PLAIN = TEXT.encode()
PACKED = gzip.compress(PLAIN, mtime=0)
SPELLINGS = {
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": PLAIN.replace(b"\n", b"\r\n"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16-be": TEXT.encode("utf-16-be"),
    "gzip": PACKED,
    "gzip-utf-16": gzip.compress(TEXT.encode("utf-16")),
    "gzip-members": gzip.compress(PLAIN[:50]) + gzip.compress(b"") + gzip.compress(PLAIN[50:]),
    "gzip-padded": PACKED + bytes(100),
}
CUT_OFF_WITH_CARGOS_WORDS = encode(message="test result: FAILED. 3 passed; 1 failed; 0 ignored; 0 measured")[:-1]
REFUSALS = {
    "not valid JSON": [PLAIN[:-9], b"<html>", b"\xff\xfe\xfd", b"1" * 5000, CUT_OFF_WITH_CARGOS_WORDS],
    "none of the known formats": [b"[]", b"null", b'{"name": "app", "version": "1.0.0"}'],
    "run k6 with --summary-export": [
        b'{"type":"Metric","data":{"type":"gauge"},"metric":"vus"}\n{"type":"Point","data":{"value":5},"metric":"vus"}\n'
    ],
    "cargo measured no benchmark": [
        b"running 0 tests\n\ntest result: %b. 0 passed; 0 failed; 0 ignored; 0 measured; 2 filtered out\n" % verdict
        for verdict in (b"ok", b"\x1b[32mok\x1b(B\x1b[m")
    ],
    "truncated gzip": [PACKED[:-3], PACKED[:50], PACKED[:2], PACKED + PACKED[:50]],
    "damaged gzip": [PACKED[:-8] + bytes(8), PACKED + b"not another member"],
    "64 levels": [b"[" * 65 + b"]" * 65, b"[" * 100_000, b'{"a":' * 500 + b"1" + b"}" * 500],
}
ODD_VALUES = [None, True, -1, 0, 10**400, 1e308, math.nan, -math.inf, "", "\ud800", "1.0.0", [], {}, [[]], ["\udfff"]]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ordinary_spellings_read_the_same(spelling):
    assert read_records(SPELLINGS[spelling], ORIGIN) == [read(message="naïve")]


def test_empty_files_have_no_records():
    assert read_records(b"", ORIGIN) == read_records(gzip.compress(b""), ORIGIN) == []


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_their_cause(cause):
    for data in REFUSALS[cause]:
        with pytest.raises(UnreadableFileError, match=cause):
            read_records(data, ORIGIN)


def test_files_at_the_limits_are_read():
    nested = json.loads("[" * (MAX_NESTING - 1) + "]" * (MAX_NESTING - 1))
    assert read_records(encode(extra=nested).ljust(MAX_FILE_BYTES), ORIGIN)[0].passed


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bytes(MAX_FILE_BYTES + 1), "128 MiB"),
        (lambda: gzip.compress(bytes(2**20)) * 1000, "128 MiB when decompressed"),
        (lambda: igzip.compress(bytes(4 * MAX_FILE_BYTES), 1), "128 MiB when decompressed"),
        (lambda: b"[" + b"{}," * MAX_VALUES + b"{}]", "4,000,000 values"),
    ],
)
def test_files_past_the_limits_are_refused_in_little_memory(make, cause):
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableFileError, match=cause):
            read_records(data, ORIGIN)
        assert tracemalloc.get_traced_memory()[1] < 3 * MAX_FILE_BYTES
    finally:
        tracemalloc.stop()


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def damaged_file(rng):
    content = document(result=rng.choice(list(RESULTS.values())))
    for parent, key in rng.sample(list(places(content)), rng.randint(1, 3)):
        if isinstance(parent, dict) and rng.random() < 0.2:
            del parent[key]
        else:
            parent[key] = rng.choice(ODD_VALUES)
    data = json.dumps(content).encode()
    data = bytearray(gzip.compress(data, mtime=0) if rng.random() < 0.3 else data)
    if rng.random() < 0.3:
        start = rng.randrange(len(data))
        data[start : start + rng.choice([1, 5, 10_000])] = rng.randbytes(rng.randint(0, 2))
    return bytes(data)


def assert_storable(value):
    if isinstance(value, str):
        value.encode()
    elif isinstance(value, float):
        assert math.isfinite(value)
    elif isinstance(value, int):
        assert abs(value) < 2**63
    elif isinstance(value, list | tuple):
        for item in value:
            assert_storable(item)
    elif isinstance(value, dict):
        assert_storable(list(value.items()))


def test_any_damaged_file_gives_storable_records_or_a_cause():
    rng = random.Random(1)
    causes, results = [], []
    for _ in range(3000):
        try:
            results += read_records(damaged_file(rng), ORIGIN)
        except UnreadableFileError as error:
            causes.append(str(error))
    assert min(len(causes), len(results)) > 500
    assert all(cause.isprintable() for cause in causes)
    for result in results:
        assert_storable([getattr(result, name) for name in Result.__struct_fields__])
        (again,) = read_records(result.source.encode(), ORIGIN)
        assert (again.source, again.measurements) == (result.source, result.measurements)
