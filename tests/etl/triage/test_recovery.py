"""An alert's status follows its data."""

import msgspec
import numpy as np
import pytest

from benchlake.etl.analysis.alerts.identity import ALERT_IDS
from benchlake.etl.queries.alert_states import state_sentences
from benchlake.etl.queries.briefing import briefing
from benchlake.etl.queries.dropped_alerts import dropped_alert
from benchlake.etl.triage.records import TRIAGE, Triage
from benchlake.etl.workflows.notify.announce import Announcer
from benchlake.models.selection import Selection
from tests.etl.triage.team import Team, night_time, project


class Inbox:
    """A target of `notify`."""

    id = "inbox"

    def send(self, digest):
        self.last = digest

    def news(self, team, night):
        digest = Announcer(team, team.present, Selection(), night_time(night)).announce(self)
        return digest and digest.subject.removeprefix("benchlake: ")


@pytest.fixture
def team(tmp_path):
    """Both tests are 30% slower from night 15 on."""
    return project(tmp_path).slow("ab", 15, 1.3)


def first_id(team, until=None):
    return team.ingest(until).regressions()[0].id


def mark_fixed_on(team, alert_id, night):
    """The simulated nights are in the past, so the record is dated back to just before that night."""
    team.triage(alert_id, status="fixed")
    mark = msgspec.structs.replace(TRIAGE.read(team)[-1], time=night_time(night - 0.5))
    team.storage.delete(TRIAGE.key)
    TRIAGE.append(team, [mark])


def test_a_fix_waits_fails_is_announced_once_and_is_confirmed_at_last(team):
    team.slow("ab", 70, 1)
    inbox = Inbox()
    name = first_id(team, 20)
    assert inbox.news(team, 20) == "1 new regression"
    team.triage(name, status="fixed")
    assert team.state(name) == ("fixed", "waiting", None)
    assert team.ingest(40).state(name) == ("open", "failed", None)
    assert [inbox.news(team, 40), inbox.news(team, 40)] == ["1 reopened regression", None]
    assert "still worse" in inbox.last.sections[0].items[0].lines[-1]

    team.triage(name, status="fixed")
    assert (team.state(name), inbox.news(team, 40)) == (("fixed", "waiting", None), None)
    assert inbox.news(team.ingest(60), 60) == "1 reopened regression"
    assert team.ingest(80).state(name) == ("fixed", "confirmed", "recovered")


@pytest.mark.slow
def test_runs_from_before_the_mark_that_arrive_late_do_not_refute_it(team):
    name = first_id(team, 20)
    mark_fixed_on(team, name, 26)
    assert team.ingest(29).state(name) == ("fixed", "waiting", None)
    mark_fixed_on(team.ingest(24), name, 24)
    assert team.ingest(29).state(name) == ("open", "failed", None)


@pytest.mark.slow
def test_a_backfill_does_not_refute_a_fix(team):
    team.ran[:, 20:45] = False
    name = first_id(team, 50)
    team.triage(name, status="fixed")
    team.ran[:] = True
    assert team.ingest(50).state(name) == ("fixed", "waiting", None)


@pytest.mark.slow
def test_a_fix_that_lands_a_few_runs_after_its_mark_never_opens_again(team):
    name = first_id(team.slow("ab", 24, 1), 20)
    mark_fixed_on(team, name, 20)
    assert [team.ingest(night).state(name)[:2] for night in (25, 34)] == [("fixed", "waiting"), ("fixed", "confirmed")]


@pytest.mark.parametrize(
    "way_back",
    [[1.2] * 15 + [1.1] * 15 + [1], np.linspace(1.3, 1, 35), [0.7]],
    ids=["in steps", "by a drift", "far beyond"],
)
def test_a_regression_recovers(team, way_back):
    name = first_id(team.slow("ab", 30, way_back))
    assert team.state(name) == ("fixed", None, "recovered")


def test_a_recovery_test_by_test_says_how_much_is_left(team):
    name = first_id(team.slow("a", 30, 1).slow("b", 45, [1.15] * 25 + [1]), 65)
    alert = team.triaged.require(name)
    assert (alert.status, alert.series_left, round(alert.left_percent)) == ("open", 1, 15)
    assert state_sentences(alert) == [f"Partly recovered: {alert.left_percent:+.1f}% left in 1 of 2 series."]
    assert team.ingest().triaged.require(name).recovered.date() == night_time(70).date()


def test_an_acknowledged_regression_recovers_and_leaves_unless_someone_objects(team):
    name = first_id(team.slow("ab", 30, 1), 25)
    team.triage(name, status="acknowledged", owner="al")
    news = briefing(team.ingest(40).present, team.triaged, Selection(), night_time(40))
    assert (len(news.regressions), news.recovered["id", "owner"].rows()) == (0, [(name, "al")])
    team.triage(name, status="open")
    assert team.state(name) == ("open", None, "recovered")
    team.triage(name, status="expected")
    assert team.state(name) == ("expected", None, "recovered")


@pytest.mark.slow
def test_a_regression_that_returns_is_a_new_alert_and_the_old_fix_stands(team):
    name = first_id(team.slow("ab", 30, 1).slow("ab", 50, 1.3), 25)
    team.triage(name, status="fixed")
    assert [team.state(each.id) for each in team.ingest().regressions()] == [
        ("fixed", "confirmed", "recovered"),
        ("open", None, None),
    ]


@pytest.mark.parametrize(("last", "states"), [(2, ["recovered", "partly"]), (1.3, [None, "recovered"])])
@pytest.mark.slow
def test_of_two_regressions_the_one_whose_size_is_regained_recovers(team, last, states):
    team.slow("ab", 35, 2.6).slow("ab", 60, last).ingest()
    assert [alert.recovery for alert in team.regressions()] == states


def test_tests_that_stopped_neither_recover_nor_hold_back_the_others(team):
    team.slow("a", 60, 1).ran[1, 25:] = False
    assert team.state(first_id(team)) == ("fixed", None, "recovered")


@pytest.mark.slow
def test_a_fix_of_a_test_that_stopped_cannot_be_confirmed(tmp_path):
    team = project(tmp_path).slow("a", 15, 1.3)
    team.ran[0, 25:] = False
    name = first_id(team)
    assert team.state(name) == ("open", None, "stopped")
    team.triage(name, status="fixed")
    assert "No run can confirm" in state_sentences(team.triaged.require(name))[0]


def test_a_stored_mark_without_its_newest_run_counts_from_its_time(team):
    alert = team.ingest(40).regressions()[0]
    for night, fix in ((20, "failed"), (38, "waiting")):
        TRIAGE.append(team, [Triage(night_time(night), "al", alert.ids, alert.series, alert.impact, "fixed")])
        assert team.state(alert.id)[1] == fix


@pytest.mark.slow
def test_a_wide_faint_regression_recovers_but_is_only_offset_by_another_nodes_gain(tmp_path):
    lab = Team(tmp_path, seed=0)
    for area, percent, fault, gain in (("ip4", -2, "ip4-lookup", "ip4-lookup"), ("l2", -6, "l2-fwd", "dpdk-input")):
        lab.commit(lab.where(area=area), 15 if area == "l2" else 25, percent, fault)
        lab.commit(lab.where(area=area), 35 if area == "l2" else 45, 100 / (1 + percent / 100) - 100, gain)
    wide = [alert for alert in lab.ingest().regressions() if alert.tests > 10]
    assert [(alert.status, alert.recovery) for alert in wide] == [("open", "offset"), ("fixed", "recovered")]


def test_an_alert_is_found_when_it_is_confirmed_and_that_date_lasts(team):
    (seen,) = team.ingest(16).present.alerts.filter(direction="regression").to_dicts()
    (found,) = team.ingest(22).regressions()
    assert (seen["id"], seen["confirmed"]) == (found.id, False)
    assert seen["found"] < found.found == team.ingest(30).regressions()[0].found
    assert team.split(found.id, test="b").found == found.found


@pytest.mark.slow
def test_a_dropped_alerts_id_still_says_what_it_was_about(tmp_path):
    team = project(tmp_path).slow("b", 20, [1.5, 1])
    (name,) = team.ingest(21).present.alerts["id"]
    assert team.ingest(30).triaged.find(name) is None
    dropped = dropped_alert(team.present, ALERT_IDS.read(team), name)
    assert f"an unconfirmed regression of {night_time(20):%Y-%m-%d}" in dropped.explanation
    assert dropped.series["test"].to_list() == ["b"]


@pytest.mark.slow
def test_an_id_outlasts_the_series_that_it_was_given_for(tmp_path):
    team = project(tmp_path, "abc").slow("abc", 15, 1.3)
    team.ran[1:] = False
    name = first_id(team, 25)
    team.ran[:] = True
    assert first_id(team, 25) == name
    team.ran[0] = False
    assert first_id(team, 25) == name
