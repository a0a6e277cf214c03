"""On a long history, each question loads the months that it needs, and gets the answer that the whole would give."""

import io
import re
from urllib.parse import urlencode

import polars as pl
import pytest

from benchlake import Lake
from benchlake.dash_app.app import create_app
from benchlake.etl.analysis.loading import SnapshotLoader
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.output import parts_of
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.context import ReadContext
from benchlake.etl.queries.table.options import parse_options
from benchlake.etl.snapshot.store import read_pointer
from benchlake.models.extent import WHOLE, lenient_selection
from benchlake.models.settings import Settings
from tests.long_histories import DAYS, ERA_DAYS, Step, ingest, results_of, time_of, use_short_eras, whole, write_days
from tests.plain_files import write

STEPS = [
    Step("parse", 20, 1.2),
    Step("render", 3 * ERA_DAYS + 1, 1.3),
    Step("parse", 3 * ERA_DAYS, 1.6),
    Step("store", 190, 1.4),
]
RELEASES = {"1.0": 3, "2.0": 40, "3.0": 60, "4.0": 80, "5.0": 200}


def day(number):
    return f"{time_of(number):%Y-%m-%d}"


def fill(folder):
    files = [write_days(folder / "nightly.json", range(DAYS), STEPS)]
    for name, first in RELEASES.items():
        results = [each for number in range(first, first + 3) for each in results_of(number, STEPS, seed=name)]
        files.append(write(folder / f"{name}.json", *results, job="release", release=name))
    failing = [
        {"test": "flaky", "build": str(number), "time": time_of(number).isoformat(), "passed": number < 10}
        | {"value": 1, "unit": "s"}
        for number in range(0, DAYS, 5)
    ]
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_short_eras(monkeypatch)
        ingest(folder / "lake", *files, write(folder / "failing.json", *failing, job="other"))
    return folder / "lake"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("long"))


@pytest.fixture(scope="module")
def loader(lake):
    return SnapshotLoader(LakeStore(str(lake)))


@pytest.fixture(scope="module")
def everything(lake):
    return SnapshotLoader(LakeStore(str(lake))).load(WHOLE)


@pytest.fixture(scope="module")
def site(lake):
    return create_app(Settings(lake=str(lake))).test_client()


def rows_from(snapshot, lake, name, selection, options):
    store = LakeStore(str(lake))
    context = ReadContext(lake=store, settings=Settings(), journals=JournalCache(store), get_snapshot=lambda: snapshot)
    rows = pl.concat(parts_of(QUERIES[name].rows(context, selection, options)))
    # A comparison takes a single run's noise from the months that were loaded.
    return rows.select(pl.col("^(test_id|ref_.*|cmp_.*|change_percent|verdict)$")) if name == "compare" else rows


@pytest.mark.parametrize(
    ("name", "pairs", "most_share"),
    [
        ("measurements", [("test_id", "PARSE/size2")], 0.15),
        ("measurements", [("test_id", "parse/size2,store/size1"), ("since", day(100))], 0.2),
        ("measurements", [("job", "nightly"), ("build", "12")], 0.2),
        ("measurements", [("since", day(69)), ("until", day(71))], 0.4),
        ("measurements", [("release", "2.0")], 0.2),
        ("changes", [("since", day(3 * ERA_DAYS))], 0.8),
        ("changes", [("since", day(3 * ERA_DAYS + 1))], 0.6),
        ("changes", [("test", "parse/size1")], 1),
        ("alerts", [("since", day(3 * ERA_DAYS))], 0.8),
        ("alerts", [("since", day(3 * ERA_DAYS + 1))], 0.6),
        ("alerts", [], 1),
        ("failures", [], 1),
        ("failures", [("since", day(180))], 0.6),
        ("compare", [], 0.6),
        ("compare", [("release", "4.0")], 0.6),
        ("compare", [("release", "2.0")], 0.9),
        ("compare", [("ref", "dut_version=1.15"), ("cmp", "dut_version=1.150"), ("job", "nightly")], 1),
        ("compare", [("ref", f"until={day(110)}"), ("cmp", f"since={day(195)}"), ("job", "nightly")], 1),
    ],
)
def test_a_query_reads_a_part_and_answers_as_the_whole_does(lake, loader, everything, name, pairs, most_share):
    query = QUERIES[name]
    selection = lenient_selection(pairs)
    options = parse_options(query.options, pairs)
    needed = SnapshotLoader(LakeStore(str(lake))).load(query.extent(selection, options))
    assert len(needed.results) <= most_share * len(everything.results)
    expected = rows_from(everything, lake, name, selection, options)
    assert len(expected)
    assert rows_from(needed, lake, name, selection, options).rows() == expected.rows()
    assert loader.unmatched_filters(needed, selection) == []


def test_only_a_filter_that_matches_nothing_in_any_era_gets_a_warning(lake):
    assert Lake(lake).measurements(test_id="parse/size1", since=day(200), job="nightly", build="3").empty
    assert Lake(lake).measurements(test_id="parse/size1", test="store/size1").empty
    with pytest.warns(UserWarning, match="did you mean parse/size1"):
        Lake(lake).measurements(test_id="parse/sze1")


def test_pages_show_the_recent_months_and_offer_the_rest(site, everything):
    old, *newer = everything.alerts.filter("confirmed")["id"]
    recent = site.get("/alerts").text
    assert f"since {day(3 * ERA_DAYS)}" in recent
    assert [name in recent for name in (old, *newer)] == [False, False, True, True]
    for address in ("/alerts?history=all", f"/alerts?since={day(0)}", f"/alerts/{old}", f"/search?q={old}"):
        answer = site.get(address)
        assert (answer.status_code, old in answer.text, "whole history" in answer.text) == (200, True, False)
    assert re.search(r"parse.{1,6}size1", site.get("/build?job=nightly&build=2").text)


def test_the_api_covers_the_whole_history(site, everything):
    def rows(name, **keys):
        return pl.read_csv(io.BytesIO(site.get(f"/api/v1/{name}?{urlencode(keys)}&format=csv").data))

    assert len(rows("measurements")) == len(everything.results)
    assert len(rows("measurements", test_id="parse/size1", job="nightly")) == DAYS
    assert len(rows("alerts")) == len(STEPS)


def test_old_alerts_are_triaged_and_merged_by_their_ids(tmp_path):
    lake = Lake(fill(tmp_path))
    old, *_, new = whole(lake.url).alerts.filter("confirmed")["id"]
    assert lake.triage(old, owner="ops") == [old]
    lake.merge([old, new])
    # The recent one now leads to the old one, which the recent months do not have.
    assert lake.triage(new, status="acknowledged") == [old]
    assert len(lake.history(new)) == 3


def test_a_lost_file_of_an_old_era_costs_no_answer(tmp_path, caplog):
    lake = fill(tmp_path)
    era = read_pointer(LakeStore(str(lake))).pointer.eras[0]
    next(lake.glob(f"snapshot/{era.name}_points*")).write_bytes(b"PAR1")
    assert len(Lake(lake).measurements(job="nightly")) == 9 * DAYS
    assert "the snapshot is being built again" in caplog.text
