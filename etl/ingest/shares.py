"""Storing the results that files outside the key layout hold for one run."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import msgspec

from etl.ingest.history import Problem
from etl.ingest.load import DEFAULT_TESTBED
from etl.ingest.notices import fingerprint
from etl.ingest.rows import Arrival
from etl.ingest.storing import Outcome, attempt_run, count_fresh, settle, store_run
from etl.lake.lake import Lake
from etl.lake.layout import RunId
from etl.lake.manifest import SourceFile
from etl.lake.result_ids import result_id, same_content, slot_of
from models.records import Result

# A small run's writer spends much of its time waiting for the disk or S3.
RUNS_AT_ONCE = 3
_unpack = msgspec.msgpack.Decoder(list[Result]).decode


class Share(NamedTuple):
    """What one file holds for one run."""

    run: RunId
    url: str
    key: str
    revision: str
    """A digest of the content. A checkout or a copy changes a file's ETag, but not this."""
    modified: int
    packed: bytes = b""
    """The results as MessagePack, which passes between processes far sooner than they would."""
    rejected: str | None = None


@contextmanager
def without_collector() -> Iterator[None]:
    """A history is very many small objects without cycles, which the collector would search again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def load_runs(lake: Lake, runs: Sequence[Sequence[Share]], *, dry_run: bool) -> list[Outcome]:
    with without_collector(), ThreadPoolExecutor(RUNS_AT_ONCE) as threads:
        return list(threads.map(partial(load_shares, lake, dry_run=dry_run), runs))


def load_shares(lake: Lake, shares: Sequence[Share], *, dry_run: bool = False) -> Outcome:
    """They are all of one run."""
    return attempt_run(lambda is_retry: _load(lake, shares, dry_run=dry_run, is_retry=is_retry))


def _load(lake: Lake, shares: Sequence[Share], *, dry_run: bool, is_retry: bool) -> Outcome:
    run = shares[0].run
    stored = lake.read_run(run)
    known, outcome, arrivals = stored.manifest.sources, Outcome(is_stored=True), []
    for share in shares:
        if share.rejected:
            outcome.rejected[fingerprint(run, share.key, share.revision)] = Problem(share.url, share.rejected)
        earlier = known.get(share.key)
        if earlier and earlier.etag == share.revision and earlier.rejected == share.rejected:
            continue
        modified = max(share.modified, earlier.modified + 1) if earlier else share.modified
        known[share.key] = SourceFile(share.revision, modified, share.rejected)
        outcome.files += 1
        for result in _unpack(share.packed) if share.packed else ():
            place = (result.testbed or DEFAULT_TESTBED, result.side, result.repeat)
            arrivals.append(Arrival(result_id(result, place, modified), share.key, place, result))
    standing, winners = settle(stored.results["result_id"].to_list(), arrivals)
    if (outcome.files or is_retry) and not dry_run:
        store_run(lake, run, stored, standing, winners)
    urls = {share.key: share.url for share in shares}
    count_fresh(outcome, stored, winners, urls)
    outcome.damaged += _outdone(arrivals, winners, urls)
    return outcome


def _outdone(arrivals: Sequence[Arrival], winners: Sequence[Arrival], urls: Mapping[str, str]) -> Iterator[Problem]:
    """Files that come together with the same test are more likely repeats or a build matrix than a correction."""
    winner_of = {slot_of(each.result_id): each for each in winners}
    for each in arrivals:
        winner = winner_of.get(slot_of(each.result_id))
        if winner and not same_content(each.result_id, winner.result_id):
            cause = f"{each.result.test_id[:80]!r} is left out, as {urls[winner.source_key]} has it for the same run"
            yield Problem(urls[each.source_key], f"{cause}; ingest each file with its own --build or --testbed")
