"""Results from before the `parameters` column, made by taking it out of a fresh lake."""

import json
import shutil

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchlake.etl.analysis.stored_parameters import fill_parameters
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.schemas import HISTOGRAMS
from benchlake.etl.workflows.maintenance.reparse import reparse
from tests.etl.formats.documents import TEST_ID, document
from tests.etl.formats.samples import SAMPLES

RUN = RunId("tools", "1")
COLUMNS = ("test_id", "area", "suite", "parameters")
PYTEST_ID = "tests/test_io.py::TestZip::test_pack[8-lz4]"
SECRET = "BenchmarkGet/https://bot:hunter2x@example.org/a 1 2 ns/op\n"


@pytest.fixture(scope="module")
def fresh(benchlake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh")
    files = SAMPLES | {"csit": json.dumps(document()), "secret": SECRET}
    for name, text in files.items():
        (folder / name).write_text(text)
    done = benchlake("ingest", *files, "--job", RUN.job, "--build", RUN.build, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "lake"


def older_copy(fresh, folder, change_source=lambda source: source):
    """The lake with no `parameters` column, and with no suites but CSIT's."""
    shutil.copytree(fresh, folder / "lake")
    path = folder / "lake" / run_key("results", RUN)
    file = pq.ParquetFile(path)
    rows = file.read().to_pylist()
    for row in rows:
        row |= {"suite": row["area"] and row["suite"], "source": change_source(row["source"])}
    schema = file.schema_arrow.remove(file.schema_arrow.get_field_index("parameters"))
    footer = {key: value for key, value in file.metadata.metadata.items() if key != b"ARROW:schema"}
    pq.write_table(pa.Table.from_pylist(rows, schema.with_metadata(footer)), path)
    return LakeStore(str(folder / "lake"))


def filled(lake, parsed):
    return fill_parameters(lake, RUN, lake.read_run(RUN, COLUMNS).results, parsed)


def test_they_equal_those_of_a_fresh_ingest(fresh, tmp_path):
    expected = LakeStore(str(fresh)).read_run(RUN, COLUMNS).results
    assert expected.filter(pl.col("parameters") != "{}").height == 15
    without_csit = pl.when(pl.col("test_id") != TEST_ID).then("parameters")
    assert filled(older_copy(fresh, tmp_path), {}).equals(expected.with_columns(without_csit))


def test_a_pytest_source_without_names_gives_the_case(fresh, tmp_path):
    lake = older_copy(fresh, tmp_path, lambda source: source.replace(',"params":{"size":"8","codec":"lz4"}', ""))
    row = filled(lake, {}).filter(test_id=PYTEST_ID).row(0)
    assert row[2:] == ("tests/test_io.py::TestZip", '{"case":"8-lz4"}')


def test_a_source_that_cannot_be_read_gives_none(fresh, tmp_path):
    results = filled(older_copy(fresh, tmp_path, lambda _: "{"), {})
    assert results.filter(pl.col("test_id") != TEST_ID).select("suite", "parameters").unique().rows() == [(None, "{}")]


def test_no_source_is_read_for_new_results_csit_or_known_tests(fresh, tmp_path):
    lake = older_copy(fresh, tmp_path)
    stored = lake.read_run(RUN, COLUMNS).results
    parsed = {}
    first = filled(lake, parsed)
    (tmp_path / "lake" / run_key("results", RUN)).write_text("any further read fails")
    assert fill_parameters(lake, RUN, stored, parsed).equals(first)
    for complete in (LakeStore(str(fresh)).read_run(RUN, COLUMNS).results, stored.filter(test_id=TEST_ID)):
        assert fill_parameters(lake, RUN, complete, {}) is complete


def test_reparsing_finds_nothing_to_repair(fresh, tmp_path):
    for lake in (LakeStore(str(fresh)), older_copy(fresh, tmp_path)):
        stored = lake.read_run(RUN).results
        results, refused = reparse(RUN, stored, pl.DataFrame(schema=HISTOGRAMS), ())
        assert (results.to_dicts(), refused) == (stored.to_dicts(), [])
