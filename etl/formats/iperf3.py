"""iperf3's `--json`, from the client or the server."""

from msgspec import field

from etl.formats.building import measure, new_result, with_parameters
from etl.formats.shapes import Shape, moment, shaped, source_of
from models.records import Origin, Record, Result
from models.times import LONGEST_SECONDS


class Sum(Shape):
    bits_per_second: float | None = None
    seconds: float | None = None
    retransmits: float | None = None
    jitter_ms: float | None = None
    lost_percent: float | None = None
    omitted: bool = False


class Sums(Shape):
    sum: Sum | None = None
    sum_sent: Sum | None = None
    sum_received: Sum | None = None
    sum_received_bidir_reverse: Sum | None = None


class Options(Shape):
    protocol: str
    num_streams: int = 1
    blksize: int = 0
    reverse: int = 0
    target_bitrate: int = 0


class Stamp(Shape):
    timesecs: float | None = None


class Start(Shape):
    test_start: Options | None = None
    timestamp: Stamp = field(default_factory=Stamp)
    version: str | None = None
    accepted_connection: Shape | None = None
    """Only a server's file has it."""


class File(Shape):
    start: Start
    intervals: list[Sums]
    end: Sums
    title: str | None = None
    error: str | None = None


def recognises(document: object) -> bool:
    return isinstance(document, dict) and all(name in document for name in ("start", "intervals", "end"))


def read(document: object, origin: Origin) -> list[Record]:
    file = shaped(document, File)
    options, total = file.start.test_start, file.end.sum_received or file.end.sum
    failure = file.error or (None if options and total else "The test did not finish")
    result = new_result(_name(file), moment(file.start.timestamp.timesecs, origin.time), source_of(file), failure)
    result.tg_type, result.tg_version = "iperf3", file.start.version
    if options and total and result.passed:
        result.duration = total.seconds if total.seconds and 0 < total.seconds < LONGEST_SECONDS else None
        _measure_rates(result, file, total, reverse=bool(options.reverse))
        if file.end.sum_sent and file.end.sum_sent.retransmits is not None:
            measure(result, "retransmits", "packets", "lower", file.end.sum_sent.retransmits)
    return [result]


def _name(file: File) -> str:
    name = file.title or "iperf3"
    if not (options := file.start.test_start):
        return name
    direction = "both" if file.end.sum_received_bidir_reverse else "reverse" if options.reverse else None
    parameters = {
        "streams": options.num_streams,
        "length": options.blksize,
        "bitrate": options.target_bitrate,
        "direction": direction,
    }
    chosen = {key: value for key, value in parameters.items() if value}
    return with_parameters(f"{name}/{options.protocol.lower()}", chosen)


def _measure_rates(result: Result, file: File, total: Sum, reverse: bool) -> None:
    """The intervals are samples of the side that wrote the file. A server knows its own side alone."""
    end, is_server = file.end, file.start.accepted_connection is not None
    sends = is_server == reverse
    samples = [each.sum.bits_per_second for each in file.intervals if each.sum and not each.sum.omitted]
    if not (is_server and sends):
        received = total.bits_per_second
        if received is not None and sends and not end.sum_received:  # Early versions give UDP's sent rate and loss.
            received *= 1 - (total.lost_percent or 0) / 100
        measure(result, "throughput", "bps", "higher", received, () if sends else samples)
        if total.jitter_ms is not None:
            measure(result, "udp_jitter", "ms", "lower", total.jitter_ms)
            measure(result, "udp_loss", "%", "lower", total.lost_percent)
    if sends or (end.sum_sent and not is_server):
        sent = (end.sum_sent or total).bits_per_second
        measure(result, "sent_throughput", "bps", "higher", sent, samples if sends else ())
    if end.sum_received_bidir_reverse and not is_server:
        measure(result, "reverse_throughput", "bps", "higher", end.sum_received_bidir_reverse.bits_per_second)
