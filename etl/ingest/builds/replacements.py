"""Which files in the key layout may replace a run's results.

CSIT runs a test again within a build, and the later start wins. Any other result gives way only to a new version of
its own file. Another file with its test, such as that of a second leg of a CI matrix, may only repeat it.
"""

from collections.abc import Sequence

from benchlake.etl.ingest.runs.rows import IncomingResult
from benchlake.etl.ingest.runs.summaries import ResultSummary, conflict_cause, stored_summaries, summarise_incoming
from benchlake.etl.lake.lake import StoredRun
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.result_ids import beating, slot_of
from benchlake.models.errors import ReplacementError


class ReplacementGuard:
    """Refuses files that would replace another file's results. It knows the folder that each result came from."""

    def __init__(self, run: RunId, stored: StoredRun, *, may_replace: bool, is_renamed: bool) -> None:
        self._run = run
        self._stored = stored
        self._may_replace = may_replace
        self._is_renamed = is_renamed
        self._locations = {key: source.location for key, source in stored.manifest.sources.items()}
        self._summaries: dict[str, ResultSummary] | None = None
        """The run's results by slot. They are made on first use, as CSIT's runs need them only with `--replace`."""

    def admit(self, incoming: Sequence[IncomingResult], location: str, *, is_in_tree: bool) -> None:
        """Enter the results of one file, or raise ReplacementError.

        One that replaces another gets an id that beats it.
        """
        if self._summaries is None:
            self._summaries = stored_summaries(self._stored.results)
        summaries = [summarise_incoming(each) for each in incoming]
        conflicts = []
        for candidate, new in zip(incoming, summaries, strict=True):
            old = self._summaries.get(slot_of(new.result_id))
            is_csit = is_in_tree and candidate.result.dimensions.dut is not None
            if old is None or (is_csit and not self._may_replace):
                continue
            # A folder names its build, but a lone file that is given a build by an option could be anyone's.
            is_own = (is_in_tree or not self._is_renamed) and self._locations.get(old.source_key) in (None, location)
            if self._may_replace or (is_own and old.source_key == new.source_key):
                candidate.result_id = beating(candidate.result_id, old.result_id)
            elif not new.repeats(old, is_dated=False):
                conflicts.append((old, new))
        if conflicts:
            raise ReplacementError(conflict_cause(self._run, *conflicts[0], len(conflicts)))
        for candidate, new in zip(incoming, summaries, strict=True):
            self._summaries[slot_of(new.result_id)] = new._replace(result_id=candidate.result_id)
            self._locations[new.source_key] = location
