"""The limits on what one file expands to.

A file's size does not bound its memory: each result stores the file's header again, and two bytes of text can become a
number, a list entry and a cell of a table. So readers count what they make, and stop at the limit. Storing a run takes
several times more than reading it, so a run has its own limit, which holds across files: see
`benchlake.etl.ingest.runs.memory_budget`.

The weights are bytes at the peak of an ingest, with all their copies, as measured.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import wraps
from heapq import nlargest
from operator import attrgetter
from typing import TypeVar

from benchlake.etl.workers.memory_claims import claim_memory
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record, Result

T = TypeVar("T")

# With the interpreter and its libraries, an ingest then stays under a gigabyte.
MAX_BYTES = 640 * 2**20
MAX_RUNS = 20_000
"""Each run is several files of the lake, which take milliseconds to write."""

# The weights while a file is read.
BYTES_PER_RESULT = 1024
BYTES_PER_VALUE = 16
COPIES_OF_TEXT = 3

# One character beyond ASCII can make Python keep a whole text at four bytes a character.
_WIDE_TEXT = 2
# Runs are stored one by one, but the snapshot takes in all their tests together.
_LARGEST_RUNS = 3
# The weights while a run is stored.
_STORING_PER_RESULT = 5120
_STORING_PER_MEASUREMENT = 256
_STORING_PER_VALUE = 136
# The weight of a value includes this many characters of its text.
_CHARACTERS_OF_VALUE = 11
_STORING_COPIES_OF_TEXT = 8
# Below this, what a source describes weighs little beside the result itself.
_SHORT_SOURCE = 256

_labels_of = attrgetter("test_id", "testbed", "dut_version", "branch", "release", "side")
_descriptions_of = attrgetter("message", "commit", "repository", "pull_request")

# The bytes counted so far for the file that is being read, as the one item of a list.
_used: ContextVar[list[int] | None] = ContextVar("expanded_bytes", default=None)


def limited(read: Callable[[T, Origin], list[Record]]) -> Callable[[T, Origin], list[Record]]:
    """Decorate a reader, so that `count` starts at zero for each file and a file past the limits is refused."""

    @wraps(read)
    def read_within_limits(document: T, origin: Origin) -> list[Record]:
        token = _used.set([0])
        try:
            records = read(document, origin)
            _require_storable([record for record in records if isinstance(record, Result)])
        finally:
            _used.reset(token)
        return records

    return read_within_limits


def count(size: int) -> None:
    """Add so many bytes to the file that is being read, and refuse it if that passes the limit."""
    used = _used.get() or [0]
    used[0] += size
    _require(used[0])


def require_room(size: int) -> None:
    """Refuse the file if so many more bytes would pass the limit."""
    used = _used.get()
    _require((used[0] if used else 0) + size)


def _require(total: int) -> None:
    if total > MAX_BYTES:
        raise _too_large("its results expand")
    claim_memory(total)


def count_source(source: bytes) -> None:
    """Count one result, with the JSON or text that is stored for it. Its commas stand for its number of values."""
    copies = COPIES_OF_TEXT if source.isascii() else COPIES_OF_TEXT * _WIDE_TEXT
    count(BYTES_PER_RESULT + copies * len(source) + BYTES_PER_VALUE * source.count(b","))


def _too_large(what: str) -> UnreadableFileError:
    cure = "split the file, or shorten what its results share"
    return UnreadableFileError(f"{what} past the limit of {MAX_BYTES >> 20} MiB in memory; {cure}")


def _require_storable(results: Sequence[Result]) -> None:
    """Refuse results that could be read, but that make too many runs or would take too much memory to store."""
    runs = _run_keys(results)
    sizes = Counter(runs)
    if len(sizes) > MAX_RUNS:
        cure = "split the file, or give the rows of one run the same `build`"
        raise UnreadableFileError(f"more than the limit of {MAX_RUNS:,} runs; {cure}")
    if _is_surely_within_limits(results, sum(nlargest(_LARGEST_RUNS, sizes.values()))):
        return
    # The snapshot takes these texts from all the runs together.
    if _STORING_COPIES_OF_TEXT * sum(_label_length(each) + _described_length(each) for each in results) > MAX_BYTES:
        raise _too_large("its results expand")
    weights: Counter[object] = Counter()
    for result, run in zip(results, runs, strict=True):
        weights[run] += storing_weight(result)
    if sum(nlargest(_LARGEST_RUNS, weights.values())) > MAX_BYTES:
        raise _too_large("its largest runs expand")


def _is_surely_within_limits(results: Sequence[Result], in_largest_runs: int) -> bool:
    """A quick upper bound from the lengths of the sources, which saves weighing each result of an ordinary file.

    It holds because all that a result says is in its source too.
    """
    lengths = [len(result.source) for result in results]
    longest = max(lengths, default=0)
    # At worst, every second character is a value, or the source is half labels and half measurements.
    heaviest = _STORING_PER_RESULT + _STORING_PER_MEASUREMENT + _STORING_PER_VALUE * longest + longest**2 // 16
    return in_largest_runs * heaviest <= MAX_BYTES and _STORING_COPIES_OF_TEXT * sum(lengths) <= MAX_BYTES


def _label_length(result: Result) -> int:
    """The length of what the table of measurements repeats in each of the result's rows."""
    return len("".join(filter(None, _labels_of(result))))


def _described_length(result: Result) -> int:
    """The length of the other texts that are stored in columns of their own, beside the source."""
    environment = result.environment
    texts = [*filter(None, _descriptions_of(result)), *result.hosts, *result.tags, *environment, *environment.values()]
    for each in result.measurements:
        texts += each.metric, each.unit
    return sum(map(len, texts))


def storing_weight(result: Result) -> int:
    """The memory that a result takes while its run is written."""
    source = result.source
    text = len(source)
    for _, encoded in result.histograms:
        text += len(encoded)
    values = source.count(",")
    repeated = 0
    if len(source) > _SHORT_SOURCE:
        labels = _label_length(result)
        text += labels + _described_length(result)
        trials = 0
        for each in result.measurements:
            trials += len(each.trials or ())
        values = max(values, trials) + len(result.hosts) + len(result.tags) + 2 * len(result.environment)
        repeated = labels * len(result.measurements)
    wide_text = text if source.isascii() else text * _WIDE_TEXT
    return weight_of(1, len(result.measurements), values, wide_text) + COPIES_OF_TEXT * repeated


def weight_of(results: int, measurements: int, values: int, text: int) -> int:
    """The memory for storing so many of each."""
    return (
        _STORING_PER_RESULT * results
        + _STORING_PER_MEASUREMENT * measurements
        + _STORING_PER_VALUE * values
        + _STORING_COPIES_OF_TEXT * max(0, text - _CHARACTERS_OF_VALUE * values)
    )


def _run_keys(results: Sequence[Result]) -> list[object]:
    """For each result, what stands for its run.

    Results without a build are one run for each state of the code, or for each time where a test comes again.
    """
    runs: list[object] = [None] * len(results)
    by_code = defaultdict(list)
    for place, each in enumerate(results):
        if each.build:
            runs[place] = (each.job, each.build)
        else:
            by_code[each.job, each.commit, each.dut_version, each.release, each.branch].append(place)
    for code, places in by_code.items():
        has_repeats = len({(results[place].test_id, results[place].testbed) for place in places}) < len(places)
        for place in places:
            runs[place] = (code, results[place].start_time) if has_repeats else code
    return runs
