"""The generators that send real traffic: iperf3, and any command that answers in JSON."""

import math
import socket
import time
from typing import Annotated

import msgspec
import psutil
from msgspec import Meta, Struct

from benchlake.etl.testbed.agent.command_runner import CommandRunner
from benchlake.etl.testbed.agent.parameters import fill, fill_command
from benchlake.etl.testbed.agent.plan import Iperf3, JsonCommand, Traffic
from benchlake.etl.testbed.agent.processes import CommandError, ProcessScope, TestError, ends_within, without_secrets
from benchlake.etl.testbed.agent.traffic import Generator, Latency, SimulatedDevice, Trial

LOOPBACK = "127.0.0.1"
IPERF3_FRAME_SIZE = 1518
"""The default: the largest standard Ethernet frame."""
_HEADER_BYTES = 46  # Ethernet with its CRC, IPv4 and UDP
# A server gives these errors for a moment after a test, so they are tried again, each time after a longer pause.
_PASSING_ERRORS = ("server is busy", "Connection refused", "Connection reset")
_ATTEMPTS = 4
_PAUSE_STEP_SECONDS = 0.1
_LISTEN_POLL_SECONDS = 0.002  # short, because every trial on loopback waits for a new server
_QUOTED_LENGTH = 200  # enough of a wrong answer to recognise it in a result's message

PacketCount = Annotated[float, Meta(ge=0, le=1e18)]


def open_generator(spec: Traffic, commands: CommandRunner) -> Generator:
    """The generator that a test's `generator` table asks for."""
    settings = spec.generator
    if isinstance(settings, Iperf3):
        return Iperf3Generator(settings, round(spec.frame_size or IPERF3_FRAME_SIZE), commands)
    if isinstance(settings, JsonCommand):
        return CommandGenerator(settings, commands)
    return SimulatedDevice(settings.capacity, settings.noise, settings.seed)


class _CommandAnswer(Struct):
    """The JSON that a generator command prints for one trial."""

    sent: PacketCount
    lost: PacketCount | None = None
    received: PacketCount | None = None
    latency: Latency | list[Latency] | None = None


class CommandGenerator:
    """Runs the user's command once for each trial, with `{load}` and `{duration}` filled in."""

    def __init__(self, settings: JsonCommand, commands: CommandRunner) -> None:
        self._command = settings.command
        self._commands = commands

    def trial(self, load: float, duration: float) -> Trial:
        asked = {"load": f"{load:.15g}", "duration": f"{duration:.15g}"}
        given = self._command
        command = fill_command(given, asked) if isinstance(given, str) else [fill(word, asked) for word in given]
        output = self._commands.scope.run(command, self._commands.time_limit(duration), capture=True)
        answer = _read_answer(output)
        if answer.lost is not None and answer.lost <= answer.sent:
            lost = answer.lost
        elif answer.lost is None and answer.received is not None:
            lost = max(0, answer.sent - answer.received)
        else:
            raise TestError("the generator must answer with `received`, or with a `lost` that is no more than `sent`")
        directions = [answer.latency] if isinstance(answer.latency, Latency) else answer.latency or []
        return Trial(load, duration, round(answer.sent), round(lost), directions)


def _read_answer(output: str) -> _CommandAnswer:
    """The answer in a command's output, which is all of that output or its last line. Raises TestError."""
    for text in (output, output.rpartition("\n")[2]):
        try:
            return msgspec.convert(msgspec.json.decode(text), _CommandAnswer)
        except msgspec.ValidationError as error:
            raise TestError(f"the generator's answer is wrong: {error}") from error
        except (msgspec.DecodeError, RecursionError):
            continue
    said = without_secrets(output)[-_QUOTED_LENGTH:]
    raise TestError(f'the generator must print JSON such as {{"sent": 9, "lost": 0}}, not {said!r}')


class _Iperf3Totals(Struct):
    """The counts of one side. `etl.formats.tools.iperf3` reads the same object, but only its rates."""

    seconds: float = 0
    bytes: int = 0
    lost_packets: int = 0


class _Iperf3End(Struct):
    sum_sent: _Iperf3Totals | None = None
    sum_received: _Iperf3Totals | None = None


class _Iperf3Output(Struct):
    end: _Iperf3End | None = None
    error: str = ""


class Iperf3Generator:
    """Sends UDP in one direction. Without a host, each trial has a server of its own on loopback."""

    def __init__(self, settings: Iperf3, frame_size: int, commands: CommandRunner) -> None:
        self._settings = settings
        self._payload = frame_size - _HEADER_BYTES
        self._commands = commands

    def trial(self, load: float, duration: float) -> Trial:
        with self._commands.scope.inner() as scope:
            host = self._settings.host or LOOPBACK
            port = self._settings.port if self._settings.host else self._start_server(scope)
            end = self._send(scope, host, port, load, duration)
        if not (end.sum_sent and end.sum_received and end.sum_sent.seconds):
            raise TestError("iperf3 did not report what was received; it must be version 3.11 or later")
        # iperf3 runs for whole seconds. It sees only gaps as loss: what is missing at the end counts as not sent.
        scale = duration / end.sum_sent.seconds
        lost = math.ceil(max(0, end.sum_received.lost_packets) * scale)
        received = round(end.sum_received.bytes / self._payload * scale)
        return Trial(load, duration, received + lost, lost)

    def _send(self, scope: ProcessScope, host: str, port: int, load: float, duration: float) -> _Iperf3End:
        """Run the client, and return the totals of its report."""
        seconds = max(1, round(duration))
        bits = max(1, round(load * self._payload * 8))
        options = {"client": host, "port": port, "bitrate": bits, "length": self._payload, "time": seconds}
        command = ["iperf3", "--udp", "--json", "--interval=0", *(f"--{key}={value}" for key, value in options.items())]
        for attempt in range(_ATTEMPTS):
            time.sleep(_PAUSE_STEP_SECONDS * attempt)
            try:
                output = scope.run(command, self._commands.time_limit(seconds), capture=True)
                report = msgspec.json.decode(output, type=_Iperf3Output)
            except (CommandError, msgspec.DecodeError) as error:
                report = _Iperf3Output(error=str(error))
            if report.end and not report.error:
                return report.end
            if not any(cause in report.error for cause in _PASSING_ERRORS):
                break
        raise TestError(f"iperf3 to {host}:{port}: {report.error}")

    def _start_server(self, scope: ProcessScope) -> int:
        """Start a server for one test on a free port of loopback, and return the port once it listens."""
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            port: int = probe.getsockname()[1]
        server = scope.start(
            ["iperf3", "--server", "--one-off", "--interval=0", f"--bind={LOOPBACK}", f"--port={port}"]
        )
        process = psutil.Process(server.process.pid)
        deadline = time.monotonic() + self._commands.time_limit()
        while not any(each.status == psutil.CONN_LISTEN for each in process.net_connections("tcp4")):
            if ends_within(process.pid, _LISTEN_POLL_SECONDS) or time.monotonic() > deadline:
                server.wait(0)  # raises the server's own error, if it has one
                raise TestError("iperf3's server ended before it listened")
        return port
