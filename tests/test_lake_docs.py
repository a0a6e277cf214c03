"""The manual's pages on the lake and the commands say what the code does."""

import re

import pytest

from benchlake.etl.lake.commits import STORED_COMMITS
from benchlake.etl.lake.packs import policy
from benchlake.etl.lake.schemas import PROFILES, TABLES
from benchlake.models.selection import FILTER_KEYS
from benchlake.reference import reference
from tests.conftest import CHECKOUT
from tests.raw_files import DAILY, PER_PATCH, RawFiles, id_of, mrr


def page(name):
    return (CHECKOUT / "docs" / f"{name}.md").read_text()


def section(title):
    return re.search(rf"^#+ {title}\n(.*?)(?=^##|\Z)", page("lake"), re.DOTALL | re.MULTILINE)[1]


def first_column(text):
    return {name for cell in re.findall(r"^\|(.*?)\|", text, re.MULTILINE) for name in re.findall(r"`(\w+)`", cell)}


def test_the_reference_is_current():
    assert page("reference") == reference(), "run `make reference`"


def test_every_filter_key_is_described():
    assert first_column(page("querying")) >= set(FILTER_KEYS)


@pytest.mark.parametrize("table", TABLES)
def test_every_column_is_described(table):
    assert first_column(section("Tables") + section(table)) == set(TABLES[table])


@pytest.mark.parametrize(("table", "schema"), [("profiles", PROFILES), ("commits", STORED_COMMITS)])
def test_every_column_of_the_other_tables_is_described(table, schema):
    assert first_column(section(table)) == set(schema)


@pytest.mark.parametrize("reader", ["pandas", "awswrangler", "DuckDB"])
def test_the_examples_read_the_lake(reader, request, tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "FEWEST_PACKED_RUNS", 2)  # the daily job is packed, and the other is not
    raw = RawFiles(tmp_path / "raw")
    raw.add(1, result=mrr(10))
    raw.add(2, result=mrr(20))
    raw.add(3, passed=False)
    raw.add(job=PER_PATCH, tree="csit_current/0", result=mrr(99))
    names = {"LAKE": f"s3://{request.getfixturevalue('bucket')}/lake" if reader == "awswrangler" else tmp_path / "lake"}
    raw.ingest(names["LAKE"])
    exec(re.search(r"```python\n(.*?)```", section(reader), re.DOTALL)[1], names)
    assert names["answer"].to_dict("records") == [{"job": DAILY, "test_id": id_of(), "value": 15}]
