"""A profile comes back from its file as it went in, and other tools read that file."""

import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlake.etl.lake.profiles import decode_profile, encode_profile
from benchlake.models.profiles.profile import Function, Profile
from tests.plain_files import entry, write
from tests.raw_files import ingest
from tests.test_lake_docs import section

FUNCTIONS = st.builds(Function, st.text(max_size=3), st.none() | st.text(max_size=3))
STACKS = st.lists(st.tuples(st.lists(FUNCTIONS, max_size=4), st.floats(1e-9, 1e15)), max_size=6)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(STACKS, st.none() | st.integers(1, 2**62), st.none() | st.floats(0, 1e12))
def test_a_profile_survives_its_file(stacks, samples, calls):
    plain = Profile.from_stacks(stacks, "s", samples, "pprof")
    functions = plain.functions.with_columns(calls=pl.repeat(calls, len(plain.functions), dtype=pl.Float64, eager=True))
    profile = Profile(functions, plain.stacks, "s", samples, "pprof")
    stored = decode_profile(encode_profile("digest", profile), "file")
    assert (stored.unit, stored.samples, stored.format) == ("s", samples, "pprof")
    assert (stored.functions.schema, stored.functions.rows()) == (functions.schema, functions.rows())
    assert (stored.stacks.schema, sorted(stored.stacks.rows())) == (plain.stacks.schema, sorted(plain.stacks.rows()))


@pytest.mark.parametrize("example", [0, 1])
def test_the_manual_s_examples_read_the_table(tmp_path, example):
    (tmp_path / "cpu.folded").write_text("main;parse;scan 3\nmain;scan 4\nmain;parse 2\n")
    names = {"LAKE": tmp_path / "lake"}
    ingest(names["LAKE"], write(tmp_path / "out.json", entry(profile="cpu.folded"), entry(test="other")))
    exec(re.findall(r"```python\n(.*?)```", section("Reading profiles"), re.DOTALL)[example], names)
    assert names["answer"].to_dict("records") == [
        {"test_id": "parse", "function": "scan", "weight": 7},
        {"test_id": "parse", "function": "parse", "weight": 2},
    ]
