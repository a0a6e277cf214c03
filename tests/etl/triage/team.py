"""A small simulated project whose history arrives night by night, and the people who triage it."""

from datetime import timedelta

import numpy as np
import polars as pl

from benchlake.etl.triage import decisions, splitting
from benchlake.etl.triage.triaged_alerts import TriagedAlert, load_triaged_alerts
from benchlake.etl.triage.undo import undo
from benchlake.models.selection import Selection
from benchmarks.untidy_lab import FIRST_NIGHT, UntidyLab, project_tests


def project(folder, names="ab", nights=90, seed=0, testbeds=("default",)):
    """A team with one job. Each test takes a second, with 0.4% of noise, until `slow` says otherwise."""
    tests = pl.concat(project_tests(*names).with_columns(testbed=pl.lit(each)) for each in testbeds)
    team = Team(folder, seed, nights, tests)
    team._jobs = np.full(len(tests), "nightly", object)
    team.level[:] = 1
    team.spread[:] = 0.004
    team.ran[:] = True
    return team


class Team(UntidyLab):
    def slow(self, names, night, seconds):
        """From that night on, these tests take so long. `seconds` may be a list, whose last value stays."""
        nights = self.level.shape[1] - night
        self.level[self.where(test=list(names)), night:] = np.pad(np.atleast_1d(seconds), (0, nights), "edge")[:nights]
        return self

    def ingest(self, until=None):
        self.present = self.snapshot(until=until)
        return self

    @property
    def triaged(self):
        return load_triaged_alerts(self, self.present)

    def regressions(self):
        """The confirmed ones, oldest first."""
        return TriagedAlert.from_table(self.triaged.alerts.filter("confirmed", direction="regression"))

    def state(self, alert_id):
        alert = self.triaged.require(alert_id)
        return alert.status, alert.fix, alert.recovery

    def triage(self, *ids, **fields):
        decisions.triage(self, self.triaged, "al", ids, **fields)

    def merge(self, *ids, **fields):
        merged_id = decisions.merge(self, self.triaged, "al", ids, **fields)
        return self.triaged.require(merged_id)

    def split(self, alert_id, since=None, **filters):
        selection = Selection.parse(filters.items(), since and f"{night_time(since):%Y-%m-%d}")
        new_id = splitting.split(self, self.present, self.triaged, "al", alert_id, selection)
        return self.triaged.require(new_id)

    def undo(self, target):
        return undo(self, self.triaged, "bo", target)


def night_time(night):
    return FIRST_NIGHT + timedelta(days=night)
