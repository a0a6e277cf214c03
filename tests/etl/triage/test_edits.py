"""Merges, splits and undos lose nothing. EDIT_SEEDS=200 runs the random test that many times."""

import os
import random
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl
import pytest

from benchlake.etl.queries.alert_texts import bug_report
from benchlake.etl.triage.anchors import anchors_of
from benchlake.etl.triage.records import STATUSES, TRIAGE, Merge, Split, Triage
from benchlake.models.errors import UsageError
from benchmarks.untidy_lab import version_of
from tests.etl.triage.team import project

TRIAGE_COLUMNS = ("updated", "updated_by")


def ids_of(team):
    return [alert.id for alert in team.regressions()]


def without_dates(team):
    return team.triaged.alerts.drop(TRIAGE_COLUMNS).rows()


@pytest.fixture(scope="module")
def _twice(tmp_path_factory):
    return project(tmp_path_factory.mktemp("twice"), nights=130).slow("ab", 15, 1.3).slow("ab", 110, 1.7).ingest()


@pytest.fixture
def twice(_twice):
    """The same two tests regress twice, months apart."""
    _twice.storage.delete(TRIAGE.key)
    return _twice


def test_a_merge_keeps_both_ranges(twice):
    merged = twice.merge(*ids_of(twice))
    assert merged.ranges == [f"{version_of(night - 1)}..{version_of(night)}" for night in (15, 110)]
    assert version_of(110) in bug_report(twice.present, twice.triaged, merged)
    part = twice.split(merged.id, test="b")
    assert (part.series, part.ranges) == (1, merged.ranges)


@pytest.mark.parametrize("how", ["by the later id", "by the first id", "by date"])
def test_a_merge_that_is_split_back_gives_the_same_alerts_with_their_own_triage(twice, how):
    first, later = ids_of(twice)
    twice.triage(first, status="acknowledged", owner="al")
    twice.triage(later, status="expected", note="New compiler")
    before = without_dates(twice)
    twice.merge(first, later, owner="bo")
    assert (twice.state(later)[0], twice.triaged.require(later).owner) == ("acknowledged", "bo")
    leaving = first if how == "by the first id" else later
    assert (twice.split(first, since=100) if how == "by date" else twice.split(leaving)).id == leaving
    assert without_dates(twice) == before


def test_edits_are_undone_in_turn_and_redone(twice):
    first, later = ids_of(twice)
    states = [twice.triaged.alerts.rows()]
    twice.triage(first, later, status="false_alarm")
    states.append(twice.triaged.alerts.rows())
    twice.merge(first, later, note="One cause")
    states.append(twice.triaged.alerts.rows())
    part = twice.split(first, test="b").id
    last = twice.triaged.alerts.rows()
    _, merge, split = (event.edit for event in twice.triaged.history(first))
    with pytest.raises(UsageError, match=f"undo that first, by its id {split}"):
        twice.undo(merge)

    twice.undo(part)
    assert twice.triaged.require(part).id == first
    with pytest.raises(UsageError, match="undone already"):
        twice.undo(split)
    twice.undo(twice.triaged.history(first)[-1].edit)
    assert twice.triaged.alerts.rows() == last
    for state in reversed(states):
        twice.undo(first)
        assert twice.triaged.alerts.rows() == state
    with pytest.raises(UsageError, match="no edit to undo"):
        twice.undo(first)


def test_stored_merges_and_splits_without_the_newer_fields_keep_their_meaning(twice):
    first, later = ids_of(twice)
    now = datetime.now(UTC)
    one_series = anchors_of(twice.present, twice.present.changes.filter(alert=first).head(1))
    records = [Merge(now, "al", (first, later)), Triage(now, "al", (first, later), 4, 60.0, "acknowledged")]
    TRIAGE.append(twice, [*records, Split(datetime.now(UTC), "al", (first, later), "r1", "regression", (*one_series,))])
    assert {alert.ids: (alert.status, len(twice.triaged.changes_of(alert))) for alert in twice.regressions()} == {
        (first, later): ("acknowledged", 2),
        ("r1",): ("open", 2),
    }


@pytest.mark.slow
def test_a_split_gives_back_the_id_of_an_alert_that_analysis_merged(tmp_path):
    team = project(tmp_path, nights=40).slow("a", 15, 1.3).slow("b", 17, 1.3)
    first, later = ids_of(team.ingest(25))
    team.triage(later, status="expected")
    assert team.slow("b", 15, 1.3).ingest().triaged.require(first).series == 2
    assert (team.split(first, test="b").id, team.state(later)[0], team.state(first)[0]) == (later, "expected", "open")


@pytest.mark.parametrize("moving", "ab")
@pytest.mark.slow
def test_a_split_keeps_its_ids_when_analysis_comes_to_the_same_view(tmp_path, moving):
    team = project(tmp_path, nights=40).slow("ab", 15, 1.3)
    (whole,) = ids_of(team.ingest(25))
    part = team.split(whole, test="b").id
    team.slow(moving, 15, [1, 1, 1.3]).ingest()
    assert len(team.present.alerts.filter("confirmed")) == 2
    assert {alert.id: alert.title for alert in team.regressions()} == {whole: "a", part: "b"}


def test_later_series_join_their_part_and_titles_say_what_is_in_each(tmp_path):
    team = project(tmp_path, "abcdef", nights=40, testbeds=("arm", "x86")).slow("abcdef", 15, 1.3)
    team.ran[team.where(test="f"), 15:] = False
    (whole,) = ids_of(team.ingest(25))
    part = team.split(whole, testbed="arm").id
    team.ran[:] = True
    found = {alert.id: alert for alert in team.ingest().regressions()}
    assert [found[name].series for name in (whole, part)] == [6, 6]
    assert "x86" in found[whole].title and "arm" not in found[whole].title and "every" not in found[whole].title
    team.split(whole, test="a")
    assert not team.triaged.require(whole).title.startswith("all")


@pytest.mark.slow
def test_a_split_leaves_another_regression_of_the_same_day_or_two_alone(tmp_path):
    team = project(tmp_path, nights=45).slow("ab", 15, 1.3).slow("ab", 30, 1.7)
    facts = team._facts

    def hourly(nights):
        found = facts(nights)
        start = pl.col("start_time")
        squeezed = start.min() + (start - start.min()) / 24
        return found._replace(runs=found.runs.with_columns(squeezed), results=found.results.with_columns(squeezed))

    team._facts = hourly
    first, later = ids_of(team.ingest())
    team.split(first, test="a")
    assert team.triaged.require(later).series == 2


class RandomTeam:
    """Ingests and edits at random, and remembers what each id was first shown for."""

    NAMES = "abcdef"

    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.team = project(folder, self.NAMES, nights=80, seed=seed)
        for night in range(12, 70, 11):
            tests = self.team.where(test=self.random.sample(self.NAMES, self.random.randint(1, 5)))
            self.team.commit(tests, night, self.random.choice([20, 35, 50, -25]))
        # One test's results are missing at first, so its changes join their alerts later.
        self.team.ran[self.random.randrange(len(self.NAMES))] = False
        self.night = 42
        self.team.ingest(self.night)
        self.shown = {}

    def ingest(self):
        self.night += self.random.randint(1, 15)
        self.team.ran[:] |= self.random.random() < 0.6
        self.team.ingest(self.night)

    def edit(self):
        """Make one edit, and return False if it is refused."""
        team = self.team
        one, other = self.random.choices(list(self.shown), k=2)
        edits = [
            lambda: team.triage(one, status=self.random.choice(STATUSES), owner=self.random.choice(["", "al"])),
            lambda: team.merge(one, other, note=self.random.choice([None, "One cause"])),
            lambda: team.split(one, test=",".join(self.random.sample(self.NAMES, 3))),
            lambda: team.split(one, since=self.random.randint(20, 60)),
            lambda: team.split(one),
            lambda: team.undo(self.random.choice([one, *(record.edit for record in team.triaged.records)])),
        ]
        with suppress(UsageError):
            self.random.choices(edits, [2, 5, 3, 1, 3, 2])[0]()
            return True
        return False

    def check(self):
        snapshot = self.team.present
        triaged = self.team.triaged
        changes = triaged.changes.with_columns(night=snapshot.results["build"].gather(triaged.changes["result_index"]))
        assert changes["point_index"].equals(snapshot.changes["point_index"])
        assert changes["alert"].is_null().equals(snapshot.changes["alert"].is_null())
        assert set(changes["alert"].drop_nulls()) == set(triaged.alerts["id"])
        all_ids = triaged.alerts.select(pl.concat_list("id", "aliases").explode(empty_as_null=False)).to_series()
        assert all_ids.is_unique().all()

        tests = snapshot.series["test"].gather(changes["series_index"])
        members = {}
        for name, test, night in changes.with_columns(tests).filter("confirmed")["alert", "test", "night"].rows():
            members.setdefault(name, set()).add((test, night))
        for alert in triaged.alerts.filter("confirmed", pl.col("change_percent").abs() > 5).to_dicts():
            own = members[alert["id"]]
            assert alert["series"] == alert["tests"] == len({test for test, _ in own})
            self.shown.setdefault(alert["id"], {night for _, night in own})
        for name, nights in self.shown.items():
            assert nights & {night for _, night in members[triaged.require(name).id]}, name


@pytest.mark.parametrize("seed", range(int(os.environ.get("EDIT_SEEDS", "1"))))
def test_random_ingests_and_edits_lose_no_change_and_no_id(tmp_path, seed):
    people = RandomTeam(tmp_path, seed)
    team = people.team
    people.check()
    for step in range(1, 19):
        if step % 6 == 0:
            people.ingest()
        before = team.triaged
        if people.edit() and people.random.random() < 0.3:
            people.check()
            team.undo(team.triaged.records[-1].edit)
            assert team.triaged.alerts.equals(before.alerts) and team.triaged.changes.equals(before.changes)
        people.check()
    assert team.triaged.records
