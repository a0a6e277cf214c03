"""What a command prints during a trial, as telemetry lines: `name{labels} value milliseconds`."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator

from etl.agent.bench import Bench
from etl.agent.processes import TestError

log = logging.getLogger(__name__)

_COUNTERS = ("calls", "vectors", "suspends", "clocks", "vectors_calls")
_NUMBER = r"(?:\d{1,30}+(?:\.\d*+)?|\.\d++)(?:e[-+]?\d\d?)?"
_THREAD = re.compile(r"Thread (\d+) (\S+)(?: \(lcore (\d+)\))?")
_STATES = "active|polling|disabled|done|(?:time|event|any|interrupt) wait"
# A name that fills its column runs into the state.
_NODE = re.compile(rf"(\S.{{0,80}}?) ?({_STATES})((?: {_NUMBER}){{5}})")
_SAMPLE = re.compile(r'([A-Za-z_:][\w:]*)(?: *\{((?:[^"}]|"(?:[^"\\]|\\.)*")*)\} *| +)(\S+)(?: +-?\d+)?', re.ASCII)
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
    rows = [row.strip() for row in text.splitlines() if len(row) <= _LONGEST_LINE]
    reader = _runtime if "Vectors/Call" in text else _prometheus
    stamp = time.time_ns() // 10**6
    if lines := [f"{sample} {stamp}" for sample in reader(rows, hook, rate)]:
        return lines
    raise TestError("it printed neither VPP's `show runtime` nor Prometheus text")


def _runtime(rows: list[str], hook: str, rate: str) -> Iterator[str]:
    thread = "thread_id='0',thread_name='vpp_main'"
    for row in (" ".join(row.split()) for row in rows):
        if heading := _THREAD.match(row):
            core = f"thread_lcore='{heading[3]}'," if heading[3] else ""
            thread = f"thread_id='{heading[1]}',{core}thread_name='{heading[2]}'"
        elif node := _NODE.fullmatch(row):
            labels = f"hook='{hook}',rate='{rate}',node_name='{node[1]}',state='{node[2]}',{thread}"
            for counter, value in zip(_COUNTERS, node[3].split(), strict=True):
                yield f"vpp.runtime.{counter}{{{labels}}} {float(value)}"


def _prometheus(rows: list[str], hook: str, rate: str) -> Iterator[str]:
    for row in rows:
        if sample := _SAMPLE.fullmatch(row.replace("\t", " ")):
            try:
                value = float(sample[3])
            except ValueError:
                continue
            own = (sample[2] or "").strip(", ")
            ours = [
                f'{name}="{label}"'
                for name, label in (("hook", hook), ("rate", rate))
                if not re.search(rf'(?:^|[ ,]){name} *= *"', own)
            ]
            if math.isfinite(value):
                yield f"{sample[1]}{{{','.join(filter(None, [*ours, own]))}}} {value}"
