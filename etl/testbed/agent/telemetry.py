"""What a command prints during a trial, as telemetry lines: `name{labels} value milliseconds`."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator

from benchlake.etl.testbed.agent.command_runner import LEAD_IN_SHARE, CommandRunner
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.models.csit.show_runtime import read_nodes
from benchlake.models.prometheus import parse_sample

log = logging.getLogger(__name__)

# Leaves room for the labels `hook` and `rate` within the 2,000 characters that ingest accepts.
_LONGEST_LINE = 1800


def capture(commands: CommandRunner, rate: str, duration: float, work: Callable[[], object]) -> list[str]:
    """Run the test's telemetry commands during `work`, which takes about `duration` seconds, and return their lines.

    The commands disturb the work, so its own result is not used. A measurement is worth keeping without its
    telemetry, so a failure here is only a warning.
    """
    if not commands.spec.telemetry:
        return []
    delay = duration * LEAD_IN_SHARE
    lines = []
    try:
        commands.reset()
        started = [(probe, commands.start_later(probe.command, delay)) for probe in commands.spec.telemetry]
        work()
    except TestError as error:
        log.warning("%s has no telemetry: %s", commands.spec.name, error)
        return []
    for probe, running in started:
        try:
            lines += read_telemetry(running.wait(commands.time_limit(delay)), probe.hook, rate)
        except TestError as error:
            log.warning("%s has no telemetry from `%s`: %s", commands.spec.name, running.name, error)
    return lines


def read_telemetry(text: str, hook: str, rate: str) -> list[str]:
    """The samples in VPP's `show runtime` or in Prometheus text, as lines with `hook`, `rate` and the present time.

    Raises TestError if there are none.
    """
    printed = text.splitlines()
    rows = [row.strip() for row in printed if len(row) <= _LONGEST_LINE]
    if too_long := len(printed) - len(rows):
        log.warning("%s: %d lines of telemetry are over %d characters, and left out", hook, too_long, _LONGEST_LINE)
    reader = _runtime_samples if "Vectors/Call" in text else _prometheus_samples
    stamp = time.time_ns() // 10**6
    if lines := [f"{sample} {stamp}" for sample in reader(rows, hook, rate)]:
        return lines
    raise TestError("it printed neither VPP's `show runtime` nor Prometheus text")


def _runtime_samples(rows: list[str], hook: str, rate: str) -> Iterator[str]:
    for node in read_nodes(rows):
        labels = ",".join(f"{name}='{label}'" for name, label in {"hook": hook, "rate": rate, **node.labels}.items())
        for counter, value in node.counters.items():
            yield f"vpp.runtime.{counter}{{{labels}}} {value}"


def _prometheus_samples(rows: list[str], hook: str, rate: str) -> Iterator[str]:
    """The finite samples, without their times. A sample's own `hook` or `rate` is kept."""
    for sample in map(parse_sample, rows):
        if sample and math.isfinite(sample.value):
            added = [
                f'{name}="{label}"'
                for name, label in (("hook", hook), ("rate", rate))
                if not re.search(rf"(?:^|[\s,]){name}\s*=", sample.labels)
            ]
            labels = ",".join(filter(None, [*added, sample.labels]))
            yield f"{sample.name}{{{labels}}} {sample.value}"
