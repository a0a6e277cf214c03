"""A row of the table of queries gives the same rows as a command, as an endpoint and from `Lake`."""

import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from benchlake import Lake, UsageError
from benchlake.cli import app
from benchlake.dash_app.app import create_app
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.compare import CompareOptions
from benchlake.etl.queries.table.options import parse_options
from benchlake.models.comparison import LEAST_PERCENT
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings

SIDES = {"ref": "build=1,2,3,4", "cmp": "build=5,6,7,8"}


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    """From build 5 on, zstd takes 5% longer at size 8 and 50% longer at size 64. `sort` is a table's key too."""
    slowdowns = {("zstd", 8): 1.05, ("zstd", 64): 1.5, ("lz4", 8): 1, ("lz4", 64): 1}
    rows = [
        {
            "build": build,
            "time": f"2026-01-0{build}",
            "params": {"Codec": codec, "sort": size},
            "value": size * (slowdown if build >= 5 else 1) * (1 + build % 2 / 1000),
        }
        for build in range(1, 9)
        for (codec, size), slowdown in slowdowns.items()
    ]
    lake = Lake(tmp_path_factory.mktemp("lake"))
    lake.add(rows, job="nightly", test="pack", unit="s", better="lower")
    return lake


@pytest.fixture(scope="module")
def client(lake):
    return create_app(Settings(lake=lake.url)).test_client()


def printed(lake, tmp_path, *arguments):
    output = tmp_path / "rows.csv"
    done = CliRunner().invoke(app, [*arguments, "--lake", lake.url, "-o", str(output)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return output.read_text()


@pytest.mark.parametrize(
    ("options", "keys", "changes"),
    [
        ({}, {}, [50, 5, 0, 0]),
        ({"verdict": "worse", "sort": "change_percent"}, {"verdict": "worse", "sort": "change_percent"}, [5, 50]),
        ({"verdict": "worse", "least_percent": 10}, {"verdict": "worse", "least": 10}, [50]),
        ({"match": "lz4"}, {"q": "lz4"}, [0, 0]),
    ],
)
def test_options_mean_the_same_everywhere(lake, client, tmp_path, options, keys, changes):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in (SIDES | options).items()]
    text = printed(lake, tmp_path, "compare", *flags)
    assert pd.read_csv(io.StringIO(text))["change_percent"].round().tolist() == changes
    assert client.get("/api/v1/compare", query_string={**SIDES, **keys, "format": "csv"}).text == text
    assert lake.query("compare", **SIDES, **options)["change_percent"].round().tolist() == changes


def test_a_parameter_is_a_filter_everywhere(lake, client, tmp_path):
    filters = {"param.Codec": "zstd", "param.sort": 64, "build": 8}
    text = printed(lake, tmp_path, "export", *(f"--where={key}={value}" for key, value in filters.items()))
    assert pd.read_csv(io.StringIO(text))["value"].tolist() == [96]
    assert client.get("/api/v1/measurements", query_string={**filters, "format": "csv"}).text == text
    assert lake.measurements(**filters)["value"].tolist() == [96]
    assert lake.compare(ref={"param.Codec": "lz4"}, cmp={"param.Codec": "zstd"})["ref_n"].tolist() == [8, 8]


def test_a_page_takes_parameters_for_filters_and_not_for_keys_of_a_table(client):
    filters = (("param.Codec", "zstd"), ("param.sort", "64"))
    request = client.application.extensions["site"].request("/trending", (*filters, ("jobs.sort", "name")))
    assert request.selection() == Selection.parse(filters)
    assert request.filters == list(filters)


def test_options_are_read_from_an_address():
    pairs = [("ref", "a=1"), ("ref", "b=2"), ("least", "2,5%"), ("unpaired", "0"), ("unpaired", "ON"), ("job", "x")]
    assert parse_options(CompareOptions, pairs) == CompareOptions(ref=["a=1", "b=2"], least_percent=2.5, unpaired=True)
    with pytest.raises(UsageError, match="normalise=maybe is not known; use true or false"):
        parse_options(CompareOptions, [("normalise", "maybe")])


def test_the_default_least_change_is_that_of_the_pages():
    assert CompareOptions().least_percent == LEAST_PERCENT


def test_an_unknown_query_is_refused_with_the_known_ones(lake):
    with pytest.raises(UsageError, match=f"no query 'export'; use one of: {', '.join(QUERIES)}"):
        lake.query("export")
