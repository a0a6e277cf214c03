"""Which runs are packed, and which packs are joined."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.packs.files import RunToPack
from benchlake.etl.lake.packs.index import Pack
from benchlake.models.redaction.redactor import redact

# By then a build has ended, and its files have nearly always arrived. A later one costs the rewriting of a pack.
SETTLED_AFTER = timedelta(days=3)
# Fewer settled runs stay in their own files, so that a job's packs change only now and then.
FEWEST_PACKED_RUNS = 20
# A larger results file is left as it is.
LARGEST_PACKED_FILE = 2**20
# These bound the memory and the time that rewriting one pack takes.
MOST_RUNS = 1000
MOST_BYTES = 48 * 2**20
# A pack of this size in memory is worth having by itself, however few runs it has.
SIZEABLE_BYTES = 2 * 2**20
# Such a pack is not joined at once: more of a history often follows, and each piece would rewrite the others.
JOINED_AFTER = timedelta(hours=1)


def is_settled(moment: datetime, now: datetime) -> bool:
    """True if a run that ended or was last written at `moment` is unlikely to change again."""
    return moment <= now - SETTLED_AFTER


def may_be_packed(run: RunId) -> bool:
    """False for a run with a secret in its name. `verify` moves it to another, and a run never leaves its pack."""
    return redact(run.job) == run.job and redact(run.build) == run.build


def in_packs(runs: Iterable[tuple[str, RunToPack]]) -> Iterator[dict[str, RunToPack]]:
    """The runs by build, cut into as many packs as the bounds ask for."""
    pack: dict[str, RunToPack] = {}
    size = 0
    for build, run in runs:
        if pack and (len(pack) == MOST_RUNS or size + run.size > MOST_BYTES):
            yield pack
            pack = {}
            size = 0
        pack[build] = run
        size += run.size
    if pack:
        yield pack


def may_be_joined(pack: Pack, written: datetime, now: datetime) -> bool:
    return pack.contents.size < SIZEABLE_BYTES or written <= now - JOINED_AFTER


def joined(packs: Iterable[Pack]) -> list[list[Pack]]:
    """The packs in groups, each of which should be one pack.

    A pack joins only one of about its own size. So a run is rewritten a few times in its life, and a job has few packs
    that are not full.
    """
    groups = [[pack] for pack in packs]
    while True:
        groups.sort(key=_fullness)
        for smaller, larger in pairwise(groups):
            if _fullness(larger) < 1.5 * _fullness(smaller) and _fullness([*smaller, *larger]) <= 1:
                groups.remove(smaller)
                larger.extend(smaller)
                break
        else:
            return groups


def _fullness(packs: Sequence[Pack]) -> float:
    """How much of one pack's room these take together."""
    runs = sum(len(pack.contents.runs) for pack in packs)
    return max(runs / MOST_RUNS, sum(pack.contents.size for pack in packs) / MOST_BYTES)
