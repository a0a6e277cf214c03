import random
import shutil
from dataclasses import replace

import polars as pl
import pytest

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries import alert_texts
from benchlake.etl.queries.alerts import alerts
from benchlake.etl.triage.decisions import merge, triage
from benchlake.etl.triage.lab_notes import add_note, remove_note
from benchlake.etl.triage.splitting import split
from benchlake.etl.triage.triaged_alerts import load_triaged_alerts
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection
from tests.raw_files import RawFiles, mrr


@pytest.fixture(scope="module")
def snapshot(demo_lake):
    return load_snapshot(LakeStore(str(demo_lake)))


@pytest.fixture
def lake(tmp_path):
    """Only for the records."""
    return LakeStore(str(tmp_path))


@pytest.fixture(scope="module")
def ip6(snapshot):
    return snapshot.alerts.filter(suspect="ip6-lookup").row(0, named=True)


def where(**filters):
    return Selection.parse(filters.items())


def test_alerts_are_ranked_and_selected_by_any_change(lake, snapshot, ip6):
    triaged = load_triaged_alerts(lake, snapshot)
    everything = alerts(snapshot, triaged, where())
    assert everything["impact"].is_sorted(descending=True)
    assert len(everything) < len(alerts(snapshot, triaged, where(), unconfirmed=True))
    assert alerts(snapshot, triaged, where(area="ip6", testbed="2n-spr")).select("id", "series").rows() == [
        (ip6["id"], ip6["series"])
    ]
    fixed = alerts(snapshot, triaged, where(), statuses=["Fixed,false alarm"])
    assert fixed["id"].to_list() == everything.filter(pl.col("undone_by").is_not_null())["id"].to_list() != []


def test_fields_are_set_kept_and_cleared_one_by_one(lake, snapshot, ip6):
    triage(lake, load_triaged_alerts(lake, snapshot), "one", [ip6["id"]], status="expected", owner="lab", note="slow")
    triage(lake, load_triaged_alerts(lake, snapshot), "two", [ip6["id"].upper()], owner="", bug="HTTPS://example.org/A")
    triaged = load_triaged_alerts(lake, snapshot)
    found = [getattr(triaged.find(ip6["id"]), name) for name in ("status", "owner", "note", "bug", "updated_by")]
    assert found == ["expected", None, "slow", "https://example.org/A", "two"]
    assert [event.author for event in triaged.history(ip6["id"])] == ["one", "two"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "nothing to record"),
        ({"status": "done"}, "is not known"),
        ({"bug": "javascript:alert(1)"}, "not a web address"),
        ({"note": "x" * 2001}, "shorten it to 2,000"),
        ({"owner": "a\x1b[2J"}, "control character"),
    ],
)
def test_bad_triage_writes_nothing(lake, snapshot, ip6, fields, cause):
    with pytest.raises(UsageError, match=cause):
        triage(lake, load_triaged_alerts(lake, snapshot), "one", [ip6["id"]], **fields)
    assert not load_triaged_alerts(lake, snapshot).records


def test_a_split_is_summarised_anew_and_a_merge_undoes_it(lake, snapshot, ip6):
    part = split(lake, snapshot, load_triaged_alerts(lake, snapshot), "one", ip6["id"], where(testbed="2n-spr"))
    triaged = load_triaged_alerts(lake, snapshot)
    assert triaged.find(part).title == "all of ip6 on 2n-spr"
    assert "every testbed" in ip6["title"] and "every testbed" not in triaged.find(ip6["id"]).title
    assert triaged.find(part).series + triaged.find(ip6["id"]).series == ip6["series"]
    with pytest.raises(UsageError, match="selects all"):
        split(lake, snapshot, triaged, "one", part, where(area="ip6"))

    triage(lake, triaged, "one", [ip6["id"]], status="false_alarm")
    merge(lake, load_triaged_alerts(lake, snapshot), "one", [ip6["id"], part])
    triaged = load_triaged_alerts(lake, snapshot)
    assert (ip6 | {"aliases": [part], "status": "open"}).items() <= vars(triaged.find(part)).items()
    assert triaged.changes.equals(snapshot.changes)


@pytest.mark.parametrize(
    ("share", "aliases", "status"),
    [(0.4, ["rother"], "open"), (0.9, ["rother"], "false_alarm"), (0.4, [], "false_alarm"), (0.2, [], "open")],
)
def test_a_small_dismissal_does_not_silence_what_it_becomes_part_of(lake, snapshot, ip6, share, aliases, status):
    def having(**values):
        return replace(snapshot, alerts=pl.DataFrame([ip6 | values], snapshot.alerts.schema))

    small = having(series=int(ip6["series"] * share), impact=ip6["impact"] * share)
    triage(lake, load_triaged_alerts(lake, small), "one", [ip6["id"]], status="false_alarm")
    found = load_triaged_alerts(lake, having(aliases=aliases)).find(ip6["id"])
    assert (found.status, found.reopened) == (status, status == "open")


def test_triage_and_splits_outlive_new_runs_and_a_new_snapshot(tmp_path):
    raw, lake, noise = RawFiles(tmp_path / "raw"), LakeStore(str(tmp_path / "lake")), random.Random(1)

    def run(builds):
        for build in builds:
            for name in ("one", "two"):
                raw.add(build, name, result=mrr(noise.gauss(8e6 if build > 14 else 1e7, 2e4)))
        return raw.ingest(lake.url)

    snapshot = run(range(1, 21))
    (first,) = snapshot.alerts.filter("confirmed")["id"]
    second = split(lake, snapshot, load_triaged_alerts(lake, snapshot), "one", first, where(test="ethip4-two"))
    triage(lake, load_triaged_alerts(lake, snapshot), "one", [second], status="expected")
    raw.add(14, "one", result=mrr(8e6))  # The change moves by a run.
    raw.add(14, "two", result=mrr(8e6))
    shutil.rmtree(tmp_path / "lake/snapshot")
    later = run(range(21, 24))
    found = alerts(later, load_triaged_alerts(lake, later), where())
    assert set(found.select("id", "status", "series").rows()) == {(first, "open", 1), (second, "expected", 1)}
    assert found["start_time"].max() < snapshot.alerts["start_time"][0]


def test_notes_are_dated_placed_and_withdrawn(lake, snapshot):
    recent = add_note(lake, snapshot, "one", "Cables swapped")
    add_note(lake, snapshot, "one", "Firmware", "2026-03-01", "3N-ICX")
    assert load_triaged_alerts(lake, snapshot).notes["testbed"].to_list() == ["3n-icx", None]
    remove_note(lake, "two", recent.id)
    assert load_triaged_alerts(lake, snapshot).notes["text"].to_list() == ["Firmware"]
    with pytest.raises(UsageError, match="did you mean 3n-icx"):
        add_note(lake, snapshot, "one", "Firmware", testbed="3n-icz")


def test_text_to_paste(lake, snapshot, ip6):
    triaged, good, bad = (
        load_triaged_alerts(lake, snapshot),
        *(ip6[end].partition("-g")[2] for end in ("last_good", "first_bad")),
    )
    ip6 = triaged.require(ip6["id"])
    assert alert_texts.links(snapshot, ip6) == {}
    measured = replace(snapshot, results=snapshot.results.with_columns(tags=pl.lit("MRR")))
    assert alert_texts.links(measured, ip6)["Commit range"] == f"https://github.com/FDio/vpp/compare/{good}...{bad}"
    assert alert_texts.bisect_trigger(snapshot, triaged, ip6) is None  # the per-patch build has settled it
    ip6 = replace(ip6, narrowed=None, culprit=None)
    trigger = alert_texts.bisect_trigger(snapshot, triaged, ip6)
    assert f" bisecttest {good} mrrANDnic_" in trigger
    assert trigger in alert_texts.bug_report(snapshot, triaged, ip6)
    assert alert_texts.bisect_trigger(snapshot, triaged, replace(ip6, first_bad=ip6.last_good)) is None
    assert alert_texts.bisect_trigger(snapshot, triaged, replace(ip6, last_good="1.2.3")) is None
