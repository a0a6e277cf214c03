"""What a command prints during a trial, as telemetry lines: `name{labels} value milliseconds`."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator

from benchlake.etl.testbed.agent.bench import Bench
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.models.csit.show_runtime import read_nodes
from benchlake.models.prometheus import parse_sample

log = logging.getLogger(__name__)

_LONGEST_LINE = 1800


def capture(bench: Bench, rate: str, delay: float, work: Callable[[], object]) -> list[str]:
    """Run the test's telemetry commands `delay` seconds into `work`, whose own result is disturbed and so unused.

    A measurement is worth keeping without its telemetry, so a failure here is only a warning.
    """
    if not bench.spec.telemetry:
        return []
    lines = []
    try:
        bench.reset()
        started = [(probe, bench.start_later(probe.command, delay)) for probe in bench.spec.telemetry]
        work()
    except TestError as error:
        log.warning("%s has no telemetry: %s", bench.spec.name, error)
        return []
    for probe, running in started:
        try:
            lines += read_telemetry(running.wait(bench.patience(delay)), probe.hook, rate)
        except TestError as error:
            log.warning("%s has no telemetry from `%s`: %s", bench.spec.name, running.name, error)
    return lines


def read_telemetry(text: str, hook: str, rate: str) -> list[str]:
    """VPP's `show runtime` or Prometheus text, told apart by content."""
    printed = text.splitlines()
    rows = [row.strip() for row in printed if len(row) <= _LONGEST_LINE]
    if too_long := len(printed) - len(rows):
        log.warning("%s: %d lines of telemetry are over %d characters, and left out", hook, too_long, _LONGEST_LINE)
    reader = _runtime if "Vectors/Call" in text else _prometheus
    stamp = time.time_ns() // 10**6
    if lines := [f"{sample} {stamp}" for sample in reader(rows, hook, rate)]:
        return lines
    raise TestError("it printed neither VPP's `show runtime` nor Prometheus text")


def _runtime(rows: list[str], hook: str, rate: str) -> Iterator[str]:
    for node in read_nodes(rows):
        labels = ",".join(f"{name}='{label}'" for name, label in {"hook": hook, "rate": rate, **node.labels}.items())
        for counter, value in node.counters.items():
            yield f"vpp.runtime.{counter}{{{labels}}} {value}"


def _prometheus(rows: list[str], hook: str, rate: str) -> Iterator[str]:
    for sample in map(parse_sample, rows):
        if sample and math.isfinite(sample.value):
            ours = [
                f'{name}="{label}"'
                for name, label in (("hook", hook), ("rate", rate))
                if not re.search(rf"(?:^|[\s,]){name}\s*=", sample.labels)
            ]
            yield f"{sample.name}{{{','.join(filter(None, [*ours, sample.labels]))}}} {sample.value}"
