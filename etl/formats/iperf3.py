"""iperf3's `--json` and `--json-stream`, from the client or the server."""

from collections import defaultdict
from typing import NamedTuple

from msgspec import field

from benchlake.etl.formats.building import measure, new_result, with_parameters
from benchlake.etl.formats.decoding import log_text
from benchlake.etl.formats.iperf3_log import may_have_tests, tests_in
from benchlake.etl.formats.name_parts import iperf3_parts
from benchlake.etl.formats.shapes import Shape, moment, shaped, source_of
from benchlake.models.records import Origin, Record, Result
from benchlake.models.times import LONGEST_SECONDS


class Sum(Shape):
    bits_per_second: float | None = None
    seconds: float | None = None
    retransmits: float | None = None
    jitter_ms: float | None = None
    lost_percent: float | None = None
    omitted: bool = False


class Sums(Shape):
    sum: Sum | None = None
    """Of an interval. In the end of a UDP test: the sender's rate, with the receiver's loss and jitter."""
    sum_sent: Sum | None = None
    sum_received: Sum | None = None
    sum_bidir_reverse: Sum | None = None
    sum_received_bidir_reverse: Sum | None = None


class Options(Shape):
    protocol: str
    num_streams: int = 1
    blksize: int = 0
    reverse: int = 0
    target_bitrate: int = 0


class Stamp(Shape):
    timesecs: float | None = None


class Peer(Shape):
    host: str | None = None


class Start(Shape):
    test_start: Options | None = None
    timestamp: Stamp = field(default_factory=Stamp)
    version: str | None = None
    connecting_to: Peer | None = None
    accepted_connection: Peer | None = None
    """Only a server's file has it."""


class File(Shape):
    start: Start
    intervals: list[Sums]
    end: Sums
    title: str | None = None
    error: str | None = None


class _Flow(NamedTuple):
    """One direction of a test."""

    total: Sum | None
    received: Sum | None
    intervals: list[Sum]
    """Of the side that wrote the file."""
    is_received_here: bool


def recognises(content: bytes) -> bool:
    text = log_text(content)
    return may_have_tests(text) and bool(tests_in(text))


def read(content: bytes, origin: Origin) -> list[Record]:
    files = [shaped(test, File) for test in tests_in(log_text(content))]
    _date_failures(files)
    _name_paths(files)
    results: dict[tuple[object, ...], Result] = {}
    for file in files:
        result = _result(file, origin)
        # iperf3 can write a document twice. Of the failures that share a name and a time, the first stands for all.
        results.setdefault((result.test_id, result.start_time, result.passed and result.source), result)
    return list(results.values())


def _date_failures(files: list[File]) -> None:
    """A test that never connected has no time. In a log it gets its neighbour's, or it would always be the newest."""
    stamps = [file.start.timestamp for file in files if file.start.timestamp.timesecs is not None]
    previous = stamps[0] if stamps else Stamp()
    for file in files:
        if file.start.timestamp.timesecs is None:
            file.start.timestamp = previous
        previous = file.start.timestamp


def _name_paths(files: list[File]) -> None:
    """Addresses change, so one joins a name only where the file has that name for several peers."""
    hosts = defaultdict(set)
    for file in files:
        hosts[_name(file)].add(_peer(file))
    for file in files:
        if len(hosts[_name(file)] - {None}) > 1 and (host := _peer(file)):
            file.title = f"{file.title or 'iperf3'}@{host}"
        # The stored source needs no address.
        file.start.connecting_to = None
        file.start.accepted_connection = file.start.accepted_connection and Peer()


def _peer(file: File) -> str | None:
    peer = file.start.connecting_to or file.start.accepted_connection
    return peer.host if peer else None


def _result(file: File, origin: Origin) -> Result:
    options = file.start.test_start
    total = file.end.sum_received or file.end.sum
    failure = file.error or (None if options and total else "The test did not finish")
    parts = iperf3_parts(options.protocol.lower(), _named_options(file, options)) if options else None
    time = moment(file.start.timestamp.timesecs, origin.time)
    result = new_result(_name(file), time, source_of(file), failure, parts)
    result.tg_type = "iperf3"
    result.tg_version = file.start.version
    if options and total and result.passed:
        result.duration = total.seconds if total.seconds and 0 < total.seconds < LONGEST_SECONDS else None
        _measure(result, file, total, is_reversed=bool(options.reverse))
    return result


def _name(file: File) -> str:
    name = file.title or "iperf3"
    if not (options := file.start.test_start):
        return name
    return with_parameters(f"{name}/{options.protocol.lower()}", _named_options(file, options))


def _named_options(file: File, options: Options) -> dict[str, str]:
    """The options that are part of the test's id: those that are set."""
    parameters = {
        "streams": options.num_streams,
        "length": options.blksize,
        "bitrate": options.target_bitrate,
        "direction": "both" if _is_both_ways(file) else "reverse" if options.reverse else None,
    }
    return {key: str(value) for key, value in parameters.items() if value}


def _is_both_ways(file: File) -> bool:
    return any(sums.sum_received_bidir_reverse or sums.sum_bidir_reverse for sums in (file.end, *file.intervals[:1]))


def _measure(result: Result, file: File, total: Sum, *, is_reversed: bool) -> None:
    """A client has the figures of both sides. A server has its own, and writes zeros for the client's."""
    end = file.end
    is_client = file.start.accepted_connection is None
    receives = is_client == is_reversed
    forward = _Flow(end.sum, end.sum_received, _counted([each.sum for each in file.intervals]), receives)
    if is_client or receives:
        rate = _measure_received(result, "throughput", forward)
        # Without a datagram to go by, the receiver reports no jitter and no loss.
        if total.jitter_ms is not None and rate:
            measure(result, "udp_jitter", "ms", "lower", total.jitter_ms)
            measure(result, "udp_loss", "%", "lower", total.lost_percent)
    sent = end.sum_sent or end.sum
    if sent and (is_client or not receives):
        samples = () if receives else [each.bits_per_second for each in forward.intervals]
        measure(result, "sent_throughput", "bps", "higher", sent.bits_per_second, samples)
    if is_client and _is_both_ways(file):
        intervals = _counted([each.sum_bidir_reverse for each in file.intervals])
        reverse = _Flow(end.sum_bidir_reverse, end.sum_received_bidir_reverse, intervals, is_received_here=True)
        _measure_received(result, "reverse_throughput", reverse)
    if sent and sent.retransmits is not None and sent.retransmits >= 0 and (is_client or not receives):
        measure(result, "retransmits", "packets", "lower", sent.retransmits)


def _counted(intervals: list[Sum | None]) -> list[Sum]:
    return [each for each in intervals if each and not each.omitted]


def _measure_received(result: Result, metric: str, flow: _Flow) -> float | None:
    rate = _received_rate(flow)
    samples = [each.bits_per_second for each in flow.intervals] if flow.is_received_here else ()
    measure(result, metric, "bps", "higher", rate, samples)
    return rate


def _received_rate(flow: _Flow) -> float | None:
    """Before 3.11, a UDP test's end has the sender's rate alone, even in the receiver's file."""
    if flow.received:
        return flow.received.bits_per_second
    timed = [(each.bits_per_second, each.seconds or 1) for each in flow.intervals if each.bits_per_second is not None]
    if flow.is_received_here and (duration := sum(seconds for _, seconds in timed)) > 0:
        return sum(rate * seconds for rate, seconds in timed) / duration
    total = flow.total
    if not total or not total.bits_per_second or (total.jitter_ms == 0 and not total.lost_percent):
        return None  # a server does not know what was sent, and a receiver that got nothing reports no loss
    return total.bits_per_second * (1 - (total.lost_percent or 0) / 100)
