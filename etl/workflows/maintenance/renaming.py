"""New names for the tests, testbeds and files that were stored with a secret in theirs."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import product

import pyarrow as pa
from msgspec.structs import replace

from benchlake.etl.analysis.alerts.identity import ALERT_IDS, anchor_of, series_keys
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore, StoredRun
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.lake.redaction import renamed_table
from benchlake.etl.lake.result_ids import slot, slot_of
from benchlake.etl.triage.records import TRIAGE
from benchlake.models.history.streams import stream_of
from benchlake.models.redaction.names import masked_name, new_names
from benchlake.models.redaction.redactor import redact, redactor_for
from benchlake.models.settings import Settings

NamePair = tuple[str, str]
"""A former name, and the present one."""


class Renames:
    """The new names and result ids that apply to all of one run's files.

    They follow from the results file, so that one must be replaced last.
    """

    def __init__(self, stored: StoredRun) -> None:
        results = stored.results
        self._redactor = redactor_for(os.environ)
        self._tests = new_names(results["test_id"], self._redactor)
        self._testbeds = new_names(results["testbed"].drop_nulls())
        self._files = new_names(stored.manifest.sources)
        self.pairs = {*self._tests.items(), *self._testbeds.items()}
        # An id starts with a digest of the names, by which a later ingest finds the result.
        self.result_ids = {}
        for identifier, test, testbed, *tree in results["result_id", "test_id", "testbed", "side", "repeat"].rows():
            if test in self._tests or testbed in self._testbeds:
                new_slot = slot(self._tests.get(test, test), (self._testbeds.get(testbed, testbed), *tree))
                self.result_ids[identifier] = new_slot + identifier.removeprefix(slot_of(identifier))

    def table(self, table: pa.Table) -> pa.Table:
        """The table with the new names and ids: the very same object, if it has none of the old ones."""
        by_column = {
            "test_id": self._tests,
            "testbed": self._testbeds,
            "source_key": self._files,
            "result_id": self.result_ids,
        }
        renamers = {column: _renamer(names) for column, names in by_column.items() if names}
        if self._tests:
            renamers["test"] = lambda test: self._tests.get(test) or masked_name(test, self._redactor)
        return renamed_table(table, renamers)


def _renamer(names: Mapping[str, str]) -> Callable[[str], str]:
    """A function that gives a name's replacement in `names`, or else the name itself."""
    return lambda name: names.get(name, name)


def with_masked_files(manifest: Manifest) -> Manifest:
    """The manifest without secrets in its sources' keys, testbeds and branches."""
    rename = _renamer(new_names(manifest.sources))
    sources = {
        rename(key): replace(
            source, testbed=source.testbed and redact(source.testbed), branch=source.branch and redact(source.branch)
        )
        for key, source in manifest.sources.items()
    }
    return replace(manifest, sources=sources)


def masked_table(table: pa.Table) -> pa.Table:
    """The table with each name masked by itself. Two may become equal, so this is for files that no run depends on."""
    tests = dict.fromkeys(("test_id", "stored_test_id", "test"), partial(masked_name, known=redactor_for(os.environ)))
    return renamed_table(table, {**tests, **dict.fromkeys(("build", "testbed", "source_key"), redact)})


def renamed_stream(job: str) -> NamePair:
    """The former and the present name of the stream of a job with a secret in its name."""
    return stream_of(job, None, None).name, stream_of(redact(job), None, None).name


def move_anchors(lake: LakeStore, settings: Settings, pairs: Collection[NamePair]) -> None:
    """Keep the alert ids and splits of series whose stream, testbed or test has a new name."""
    by_name = defaultdict(list)
    for pair in pairs:
        for name in pair:  # a published snapshot still has the former name
            by_name[name].append(pair)
    snapshot = load_snapshot(lake, settings)
    moves = {}
    for names in set(series_keys(snapshot, snapshot.changes)):
        # A name without a pair stands for itself; one with several gives an anchor for each.
        for parts in product(*(by_name.get(name, [(name, name)]) for name in names)):
            before, after = zip(*parts, strict=True)
            if before != after:
                moves[anchor_of(before)] = anchor_of(after)

    def moved(data: bytes | None) -> bytes | None:
        for old, new in moves.items():
            data = data and data.replace(f'"{old}"'.encode(), f'"{new}"'.encode())
        return data

    for key in (ALERT_IDS.key, TRIAGE.key):
        lake.storage.update(key, moved)
