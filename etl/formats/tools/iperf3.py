"""iperf3's `--json` and `--json-stream`, from the client or the server."""

from collections import defaultdict
from typing import NamedTuple

from msgspec import field

from benchlake.etl.formats.building import measure, new_result, with_parameters
from benchlake.etl.formats.decoding import log_text
from benchlake.etl.formats.name_parts import iperf3_parts
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.etl.formats.tools.iperf3_log import may_have_tests, tests_in
from benchlake.models.records import Origin, Record, Result
from benchlake.models.times import LONGEST_SECONDS


class Iperf3Sum(Shape):
    """The figures of all streams together, for an interval or for the whole test."""

    bits_per_second: float | None = None
    seconds: float | None = None
    retransmits: float | None = None
    jitter_ms: float | None = None
    lost_percent: float | None = None
    omitted: bool = False


class Iperf3Sums(Shape):
    sum: Iperf3Sum | None = None
    """Of an interval. In the end of a UDP test: the sender's rate, with the receiver's loss and jitter."""
    sum_sent: Iperf3Sum | None = None
    sum_received: Iperf3Sum | None = None
    sum_bidir_reverse: Iperf3Sum | None = None
    sum_received_bidir_reverse: Iperf3Sum | None = None


class Iperf3Options(Shape):
    protocol: str
    num_streams: int = 1
    blksize: int = 0
    reverse: int = 0
    target_bitrate: int = 0


class Iperf3Timestamp(Shape):
    timesecs: float | None = None


class Iperf3Peer(Shape):
    host: str | None = None


class Iperf3Start(Shape):
    test_start: Iperf3Options | None = None
    timestamp: Iperf3Timestamp = field(default_factory=Iperf3Timestamp)
    version: str | None = None
    connecting_to: Iperf3Peer | None = None
    accepted_connection: Iperf3Peer | None = None
    """Only a server's file has it."""


class Iperf3Document(Shape):
    start: Iperf3Start
    intervals: list[Iperf3Sums]
    end: Iperf3Sums
    title: str | None = None
    error: str | None = None


class _Flow(NamedTuple):
    """One direction of a test."""

    total: Iperf3Sum | None
    received: Iperf3Sum | None
    intervals: list[Iperf3Sum]
    """Of the side that wrote the file."""
    is_received_here: bool


def recognises(content: bytes) -> bool:
    text = log_text(content)
    return may_have_tests(text) and bool(tests_in(text))


def read(content: bytes, origin: Origin) -> list[Record]:
    files = [convert_to(test, Iperf3Document) for test in tests_in(log_text(content))]
    _date_undated_tests(files)
    _add_peers_to_titles(files)
    results: dict[tuple[object, ...], Result] = {}
    for file in files:
        result = _result(file, origin)
        # iperf3 can write a document twice. Of the failures that share a name and a time, the first stands for all.
        results.setdefault((result.test_id, result.start_time, result.passed and result.source), result)
    return list(results.values())


def _date_undated_tests(files: list[Iperf3Document]) -> None:
    """Give a test that never connected, and so has no time, the time of the test before it (or else of the first).

    With the file's time it would always be the newest of a growing log.
    """
    stamps = [file.start.timestamp for file in files if file.start.timestamp.timesecs is not None]
    previous = stamps[0] if stamps else Iperf3Timestamp()
    for file in files:
        if file.start.timestamp.timesecs is None:
            file.start.timestamp = previous
        previous = file.start.timestamp


def _add_peers_to_titles(files: list[Iperf3Document]) -> None:
    """Add the peer's address to the titles of tests that have one name for several peers, then drop all addresses.

    Addresses change, so no other test has one in its id.
    """
    hosts = defaultdict(set)
    for file in files:
        hosts[_name(file)].add(_peer(file))
    for file in files:
        if len(hosts[_name(file)] - {None}) > 1 and (host := _peer(file)):
            file.title = f"{file.title or 'iperf3'}@{host}"
        # The stored source needs no address.
        file.start.connecting_to = None
        file.start.accepted_connection = file.start.accepted_connection and Iperf3Peer()


def _peer(file: Iperf3Document) -> str | None:
    peer = file.start.connecting_to or file.start.accepted_connection
    return peer.host if peer else None


def _result(file: Iperf3Document, origin: Origin) -> Result:
    options = file.start.test_start
    total = file.end.sum_received or file.end.sum
    failure = file.error or (None if options and total else "The test did not finish")
    parts = iperf3_parts(options.protocol.lower(), _named_options(file, options)) if options else None
    time = read_time(file.start.timestamp.timesecs, origin.time)
    result = new_result(_name(file), time, source_of(file), failure, parts)
    result.tg_type = "iperf3"
    result.tg_version = file.start.version
    if options and total and result.passed:
        result.duration = total.seconds if total.seconds and 0 < total.seconds < LONGEST_SECONDS else None
        _measure(result, file, total, is_reversed=bool(options.reverse))
    return result


def _name(file: Iperf3Document) -> str:
    """The test's id, such as `iperf3/tcp[length=131072,streams=4]`."""
    name = file.title or "iperf3"
    if not (options := file.start.test_start):
        return name
    return with_parameters(f"{name}/{options.protocol.lower()}", _named_options(file, options))


def _named_options(file: Iperf3Document, options: Iperf3Options) -> dict[str, str]:
    """The options that are part of the test's id: those that are set."""
    direction = "reverse" if options.reverse else None
    parameters = {
        "streams": options.num_streams,
        "length": options.blksize,
        "bitrate": options.target_bitrate,
        "direction": "both" if _is_both_ways(file) else direction,
    }
    return {key: str(value) for key, value in parameters.items() if value}


def _is_both_ways(file: Iperf3Document) -> bool:
    return any(sums.sum_received_bidir_reverse or sums.sum_bidir_reverse for sums in (file.end, *file.intervals[:1]))


def _measure(result: Result, file: Iperf3Document, total: Iperf3Sum, *, is_reversed: bool) -> None:
    """Add the rates, losses and retransmits that the file's writer knew.

    A client has the figures of both sides. A server has its own, and writes zeros for the client's.
    """
    end = file.end
    is_client = file.start.accepted_connection is None
    # The server receives, unless `--reverse` turns the flow round.
    receives = is_client == is_reversed
    forward = _Flow(end.sum, end.sum_received, _without_omitted([each.sum for each in file.intervals]), receives)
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
        intervals = _without_omitted([each.sum_bidir_reverse for each in file.intervals])
        reverse = _Flow(end.sum_bidir_reverse, end.sum_received_bidir_reverse, intervals, is_received_here=True)
        _measure_received(result, "reverse_throughput", reverse)
    if sent and sent.retransmits is not None and sent.retransmits >= 0 and (is_client or not receives):
        measure(result, "retransmits", "packets", "lower", sent.retransmits)


def _without_omitted(intervals: list[Iperf3Sum | None]) -> list[Iperf3Sum]:
    """The intervals, less those of the warm-up that `--omit` asks for."""
    return [each for each in intervals if each and not each.omitted]


def _measure_received(result: Result, metric: str, flow: _Flow) -> float | None:
    """Add the receiver's rate under this metric, and return it."""
    rate = _received_rate(flow)
    samples = [each.bits_per_second for each in flow.intervals] if flow.is_received_here else ()
    measure(result, metric, "bps", "higher", rate, samples)
    return rate


def _received_rate(flow: _Flow) -> float | None:
    """The receiver's rate in bits per second, or None if it is not known.

    Before 3.11, a UDP test's end has the sender's rate alone, even in the receiver's file. The rate then comes from
    the receiver's intervals, or from the sender's rate and the loss.
    """
    if flow.received:
        return flow.received.bits_per_second
    timed = [(each.bits_per_second, each.seconds or 1) for each in flow.intervals if each.bits_per_second is not None]
    if flow.is_received_here and (duration := sum(seconds for _, seconds in timed)) > 0:
        return sum(rate * seconds for rate, seconds in timed) / duration
    total = flow.total
    if not total or not total.bits_per_second or (total.jitter_ms == 0 and not total.lost_percent):
        return None  # a server does not know what was sent, and a receiver that got nothing reports no loss
    return total.bits_per_second * (1 - (total.lost_percent or 0) / 100)
