"""Which eras a question needs. The lake's labels tell that without a result being read."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from benchlake.etl.snapshot.matching import conditions, followed_commits
from benchlake.etl.snapshot.points import Points
from benchlake.etl.snapshot.schemas import LABEL_KEYS, POINTS, STORED_SERIES
from benchlake.etl.snapshot.stored import StoredSnapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimensions import is_parameter_key
from benchlake.models.extent import HistoryExtent
from benchlake.models.selection import Selection

# A filter with one of these keys means particular runs, however old. Any other also selects new runs as they come.
_NAMING_KEYS = ("build", "release", "dut_version", "commit")
_SHOWN_OF_OLD_RUNS = timedelta(weeks=16)


class EraFinder:
    """Finds the eras of selections in one stored snapshot."""

    def __init__(self, stored: StoredSnapshot) -> None:
        self._stored = stored
        self._pointer = stored.pointer
        self.last_window = len(stored.pointer.windows) - 1

    @cached_property
    def labels(self) -> Snapshot:
        """A snapshot whose results are the lake's LABELS. Filters with LABEL_KEYS match them as they match results."""
        none = Points(POINTS.to_frame(), np.zeros(0, np.uint32))
        stored = self._stored
        return Snapshot(stored.runs, stored.labels, STORED_SERIES.to_frame(), none, commits=stored.commits)

    def first_window(self, extent: HistoryExtent) -> int:
        """The newest window from which on the history has all that the extent asks for."""
        if self.last_window == 0:
            return 0
        wanted = {name.strip().lower() for name in extent.alert_ids}
        firsts = [
            number for number, window in enumerate(self._pointer.windows) if wanted.intersection(window.alert_ids)
        ]
        times = [time for selection in extent.named for time in self._times_named(selection)]
        for selection in extent.selected:
            times += self._not_carried(self._matching(selection))["history_time"].sort().head(1).to_list()
        times += [time for selection in (*extent.selected, *extent.named) for time in self._commit_times(selection)]
        starts = [self._pointer.complete_from(window) for window in range(1, self.last_window + 1)]
        return min([self.last_window, *firsts, *(bisect_right(starts, time) for time in times)])

    def eras_with_results(self, selection: Selection) -> list[int]:
        """The eras that are needed to list a selection's results. There is at least one."""
        count = len(self._pointer.eras)
        if count == 1 or followed_commits(self.labels, selection):
            return list(range(count))
        found = self._matching(selection)["era"].unique().sort().to_list() or [count - 1]
        # These go by a test's newest result.
        is_by_test = any(key == "search" or is_parameter_key(key) for key, _ in selection.filters)
        return list(range(found[0], count)) if is_by_test or self._pointer.aliases else found

    def _times_named(self, selection: Selection) -> Iterator[datetime]:
        """Times that a page of this selection must reach back to. If it selects only old runs, it shows the last."""
        if selection.since:
            yield selection.since
        matching = self._matching(selection)
        times = self._not_carried(matching)["history_time"].sort()
        if times.is_empty():
            return
        if selection.since or any(map(selection.values, _NAMING_KEYS)):
            yield times[0]
        elif selection.until or (matching["era"] < self.last_window).all():
            yield max(times[0], times[-1] - _SHOWN_OF_OLD_RUNS)

    def _matching(self, selection: Selection) -> pl.DataFrame:
        """The labels that may be of selected results."""
        found = conditions(self.labels, selection, {key for key, _ in selection.filters} & set(LABEL_KEYS))
        if selection.since:
            found.append(pl.col("end") >= selection.since)
        if selection.until:
            found.append(pl.col("start_time") < selection.until)
        return self._stored.labels.select(*LABEL_KEYS, "start_time", "end", "era", "history_time").filter(True, *found)

    def _not_carried(self, labels: pl.DataFrame) -> pl.DataFrame:
        """The labels, less those of the releases that the last window has together with the release before them."""
        return labels.remove(pl.col("release").is_in(self._pointer.windows[-2].releases))

    def _commit_times(self, selection: Selection) -> list[datetime]:
        commits = followed_commits(self.labels, selection)
        return self._stored.commits.filter(pl.col("commit").is_in(commits))["time"].to_list() if commits else []
