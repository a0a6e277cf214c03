"""Which files in the key layout may replace a run's results.

CSIT runs a test again within a build, and the later start wins. Any other result gives way only to a new version of
its own file. Another file with its test, such as that of a second leg of a matrix, is a rival and may only repeat it.
"""

from collections.abc import Sequence

from benchlake.etl.ingest.held import Held, as_held, conflict_cause, held_results
from benchlake.etl.ingest.rows import Arrival
from benchlake.etl.lake.lake import StoredRun
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.result_ids import beating, slot_of
from benchlake.models.errors import ReplacementError


class Rivals:
    """The results of a run, and the folder that each came from."""

    def __init__(self, run: RunId, stored: StoredRun, *, may_replace: bool, is_renamed: bool) -> None:
        self._run = run
        self._stored = stored
        self._may_replace = may_replace
        self._is_renamed = is_renamed
        self._locations = {key: source.location for key, source in stored.manifest.sources.items()}
        self._held: dict[str, Held] | None = None

    def admit(self, arrivals: Sequence[Arrival], location: str, *, is_in_tree: bool) -> None:
        """Enter the results of one file, or raise ReplacementError."""
        if self._held is None:
            self._held = held_results(self._stored.results)
        said = [as_held(each.result, each.result_id, each.source_key, each.place[0]) for each in arrivals]
        conflicts = []
        for arrival, new in zip(arrivals, said, strict=True):
            old = self._held.get(slot_of(new.result_id))
            is_csit = is_in_tree and arrival.result.dimensions.dut is not None
            if old is None or (is_csit and not self._may_replace):
                continue
            # A folder names its build, but a lone file that is given a build by an option could be anyone's.
            is_own = (is_in_tree or not self._is_renamed) and self._locations.get(old.source_key) in (None, location)
            if self._may_replace or (is_own and old.source_key == new.source_key):
                arrival.result_id = beating(arrival.result_id, old.result_id)
            elif not new.repeats(old, is_dated=False):
                conflicts.append((old, new))
        if conflicts:
            raise ReplacementError(conflict_cause(self._run, *conflicts[0], len(conflicts)))
        for arrival, new in zip(arrivals, said, strict=True):
            self._held[slot_of(new.result_id)] = new._replace(result_id=arrival.result_id)
            self._locations[new.source_key] = location
