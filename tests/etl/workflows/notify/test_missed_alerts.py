"""A pause, or another call to the same target, loses no alert."""

from datetime import timedelta

from benchlake.etl.workflows.notify.announce import Announcer
from benchlake.models.selection import Selection
from tests.etl.workflows.notify.test_notify import Lab
from tests.raw_files import DAY_ZERO


class Inbox:
    """A target that takes every digest."""

    id = "inbox"

    def send(self, digest):
        pass


def notify(lab, day, *filters):
    digest = Announcer(lab.lake, lab.snapshot, Selection(filters), DAY_ZERO + timedelta(days=day)).announce(Inbox())
    return digest and digest.subject.removeprefix("benchlake: ")


def test_an_alert_from_a_long_pause_is_announced_once(tmp_path):
    lab = Lab(tmp_path).run(*range(1, 15))
    assert notify(lab, 14) is None
    lab.run(*range(15, 31))
    assert [notify(lab, 30), notify(lab, 30)] == ["1 new regression", None]


def test_runs_that_arrive_late_and_out_of_order_are_announced(tmp_path):
    lab = Lab(tmp_path).run(*range(1, 15))
    assert notify(lab, 14) is None
    notify(lab.run(30), 30)
    assert notify(lab.run(*range(15, 30)), 30) == "1 new regression"


def test_a_call_with_other_filters_does_not_use_up_an_alert(tmp_path):
    lab = Lab(tmp_path).run(*range(1, 16))
    assert notify(lab, 15) is None
    lab.run(*range(16, 25))
    assert [notify(lab, 24, ("area", "ip6")), notify(lab, 24, ("area", "ip4"))] == [None, "1 new regression"]
