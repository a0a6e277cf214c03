"""The generators that send real traffic: iperf3, and any command that answers in JSON."""

import math
import socket
import time
from typing import Annotated

import msgspec
import psutil
from msgspec import Meta, Struct

from benchlake.etl.testbed.agent.bench import Bench
from benchlake.etl.testbed.agent.parameters import fill, fill_command
from benchlake.etl.testbed.agent.plan import Iperf3, JsonCommand, Traffic
from benchlake.etl.testbed.agent.processes import CommandError, Scope, TestError, ends_within, without_secrets
from benchlake.etl.testbed.agent.traffic import Generator, Latency, SimulatedDevice, Trial

LOOPBACK = "127.0.0.1"
IPERF3_FRAME_SIZE = 1518
_HEADER_BYTES = 46  # Ethernet with its CRC, IPv4 and UDP
_BETWEEN_TESTS = ("server is busy", "Connection refused", "Connection reset")
_ATTEMPTS = 4

Count = Annotated[float, Meta(ge=0, le=1e18)]


def open_generator(spec: Traffic, bench: Bench) -> Generator:
    settings = spec.generator
    if isinstance(settings, Iperf3):
        return Iperf3Generator(settings, round(spec.frame_size or IPERF3_FRAME_SIZE), bench)
    if isinstance(settings, JsonCommand):
        return CommandGenerator(settings, bench)
    return SimulatedDevice(settings.capacity, settings.noise, settings.seed)


class _Latency(Struct):
    min: float
    avg: float
    max: float
    hdrh: str = ""


class _Answer(Struct):
    sent: Count
    lost: Count | None = None
    received: Count | None = None
    latency: _Latency | list[_Latency] | None = None


class CommandGenerator:
    """The answer is all that the command prints, or its last line."""

    def __init__(self, settings: JsonCommand, bench: Bench) -> None:
        self._command = settings.command
        self._bench = bench

    def trial(self, load: float, duration: float) -> Trial:
        asked = {"load": f"{load:.15g}", "duration": f"{duration:.15g}"}
        given = self._command
        command = fill_command(given, asked) if isinstance(given, str) else [fill(word, asked) for word in given]
        answer = _read_answer(self._bench.scope.run(command, self._bench.patience(duration), capture=True))
        if answer.lost is not None and answer.lost <= answer.sent:
            lost = answer.lost
        elif answer.lost is None and answer.received is not None:
            lost = max(0, answer.sent - answer.received)
        else:
            raise TestError("the generator must answer with `received`, or with a `lost` that is no more than `sent`")
        directions = [answer.latency] if isinstance(answer.latency, _Latency) else answer.latency or []
        latency = [Latency(each.min, each.avg, each.max, each.hdrh) for each in directions]
        return Trial(load, duration, round(answer.sent), round(lost), latency)


def _read_answer(output: str) -> _Answer:
    for text in (output, output.rpartition("\n")[2]):
        try:
            return msgspec.convert(msgspec.json.decode(text), _Answer)
        except msgspec.ValidationError as error:
            raise TestError(f"the generator's answer is wrong: {error}") from error
        except (msgspec.DecodeError, RecursionError):
            continue
    said = without_secrets(output)[-200:]
    raise TestError(f'the generator must print JSON such as {{"sent": 9, "lost": 0}}, not {said!r}')


class _Sum(Struct):
    seconds: float = 0
    bytes: int = 0
    lost_packets: int = 0


class _End(Struct):
    sum_sent: _Sum | None = None
    sum_received: _Sum | None = None


class _Report(Struct):
    end: _End | None = None
    error: str = ""


class Iperf3Generator:
    """UDP in one direction. Without a host, each trial has a server of its own on loopback."""

    def __init__(self, settings: Iperf3, frame_size: int, bench: Bench) -> None:
        self._settings = settings
        self._payload = frame_size - _HEADER_BYTES
        self._bench = bench

    def trial(self, load: float, duration: float) -> Trial:
        with self._bench.scope.inner() as scope:
            host = self._settings.host
            port = self._settings.port
            end = self._send(scope, host or LOOPBACK, port if host else self._serve(scope), load, duration)
        if not (end.sum_sent and end.sum_received and end.sum_sent.seconds):
            raise TestError("iperf3 did not report what was received; it must be version 3.11 or later")
        # iperf3 runs for whole seconds. It sees only gaps as loss: what is missing at the end counts as not sent.
        scale = duration / end.sum_sent.seconds
        lost = math.ceil(max(0, end.sum_received.lost_packets) * scale)
        return Trial(load, duration, round(end.sum_received.bytes / self._payload * scale) + lost, lost)

    def _send(self, scope: Scope, host: str, port: int, load: float, duration: float) -> _End:
        seconds = max(1, round(duration))
        bits = max(1, round(load * self._payload * 8))
        options = {"client": host, "port": port, "bitrate": bits, "length": self._payload, "time": seconds}
        command = ["iperf3", "--udp", "--json", "--interval=0", *(f"--{key}={value}" for key, value in options.items())]
        for attempt in range(_ATTEMPTS):
            time.sleep(0.1 * attempt)
            try:
                output = scope.run(command, self._bench.patience(seconds), capture=True)
                report = msgspec.json.decode(output, type=_Report)
            except (CommandError, msgspec.DecodeError) as error:
                report = _Report(error=str(error))
            if report.end and not report.error:
                return report.end
            if not any(cause in report.error for cause in _BETWEEN_TESTS):
                break
        raise TestError(f"iperf3 to {host}:{port}: {report.error}")

    def _serve(self, scope: Scope) -> int:
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            port: int = probe.getsockname()[1]
        server = scope.start(
            ["iperf3", "--server", "--one-off", "--interval=0", f"--bind={LOOPBACK}", f"--port={port}"]
        )
        process = psutil.Process(server.process.pid)
        deadline = time.monotonic() + self._bench.patience()
        while not any(each.status == psutil.CONN_LISTEN for each in process.net_connections("tcp4")):
            if ends_within(process.pid, 0.002) or time.monotonic() > deadline:
                server.wait(0)
                raise TestError("iperf3's server ended before it listened")
        return port
