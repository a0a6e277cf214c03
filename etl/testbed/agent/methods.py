"""The ways to measure traffic. Each gives the `result` of CSIT's model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from benchlake.etl.formats import csit_model
from benchlake.etl.formats.csit_model import Json
from benchlake.etl.testbed.agent import telemetry
from benchlake.etl.testbed.agent.bench import Bench
from benchlake.etl.testbed.agent.generators import IPERF3_FRAME_SIZE, open_generator
from benchlake.etl.testbed.agent.plan import Iperf3, Mrr, NdrPdr, Reconf, Search, Simulated, Soak, Traffic
from benchlake.etl.testbed.agent.processes import TestError, ends_within
from benchlake.etl.testbed.agent.traffic import Trial
from benchlake.models.metrics import DIRECTIONS, LOADS

UNSENT_TOLERANCE = 0.005
"""The share of a trial by which a generator may fall short, as it starts and stops."""
_GAP_AND_PREAMBLE_BYTES = 20


class Measured(NamedTuple):
    result: Json
    telemetry: list[str]


class Rig:
    """A test's generator, with its reset before each trial."""

    def __init__(self, spec: Traffic, bench: Bench) -> None:
        self.spec = spec
        self.bench = bench
        self.generator = open_generator(spec, bench)
        self.measures_latency = False
        frame_size = spec.frame_size or (IPERF3_FRAME_SIZE if isinstance(spec.generator, Iperf3) else None)
        self.wire_bits = (frame_size + _GAP_AND_PREAMBLE_BYTES) * 8 if frame_size else None

    def trial(self, load: float, duration: float) -> Trial:
        self.bench.reset()
        return self.offer(load, duration)

    def offer(self, load: float, duration: float) -> Trial:
        """Packets that were never sent count as lost, or a weak generator would pass any load."""
        trial = self.generator.trial(load, duration)
        self.measures_latency |= bool(trial.latency)
        unsent = round(load * duration) - trial.sent
        if unsent > max(1, load * duration * UNSENT_TOLERANCE):
            return trial._replace(sent=trial.sent + unsent, lost=trial.lost + unsent)
        return trial

    def telemetry(self, label: str, load: float) -> list[str]:
        duration = self.spec.telemetry_duration
        return telemetry.capture(self.bench, label, duration / 3, lambda: self.offer(load, duration))


def measure_traffic(spec: Mrr | NdrPdr | Reconf | Soak, bench: Bench) -> Measured:
    rig = Rig(spec, bench)
    if spec.warmup_duration:
        rig.trial(spec.max_load, spec.warmup_duration)
    match spec:
        case Mrr():
            return _mrr(spec, rig)
        case NdrPdr():
            return _ndrpdr(spec, rig)
        case Reconf():
            return _reconf(spec, rig)
        case Soak():
            return _soak(spec, rig)


def _mrr(spec: Mrr, rig: Rig) -> Measured:
    rates = [rig.trial(spec.max_load, spec.trial_duration).receive_rate for _ in range(spec.trials)]
    if not any(rates):
        raise TestError("No traffic forwarded")
    return Measured(csit_model.mrr(rates, rig.wire_bits), rig.telemetry("mrr", spec.max_load))


def _ndrpdr(spec: NdrPdr, rig: Rig) -> Measured:
    ndr, pdr = _search(spec, rig, (0, spec.loss_ratio))
    result = csit_model.ndrpdr(ndr, pdr, rig.wire_bits) | (_latencies(spec, rig, pdr) if rig.measures_latency else {})
    return Measured(result, rig.telemetry("pdr", pdr) + (rig.telemetry("ndr", ndr) if ndr != pdr else []))


def _latencies(spec: NdrPdr, rig: Rig, pdr: float) -> Json:
    """No load at all would carry no probes, so `min_load` stands for 0%."""
    found: Json = {}
    for percent in LOADS:
        trial = rig.trial(max(spec.min_load, pdr * percent / 100), spec.latency_duration)
        for direction, latency in zip(DIRECTIONS, trial.latency, strict=False):
            if latency.max > 0:  # TRex says -1 for "not measured"
                found.setdefault(f"latency_{direction}", {})[f"pdr_{percent}"] = csit_model.latency(*latency)
    return found


def _reconf(spec: Reconf, rig: Rig) -> Measured:
    (ndr,) = _search(spec, rig, (0,))
    captured = rig.telemetry("ndr", ndr)
    rig.bench.reset()
    change = rig.bench.start_later(spec.command, spec.duration / 3)
    trial = rig.offer(ndr, spec.duration)
    if not isinstance(spec.generator, Simulated) and not ends_within(change.process.pid, 0):
        raise TestError(f"`{change.name}` outlasted the traffic of {spec.duration:g} s; raise `duration`")
    change.wait(rig.bench.patience(spec.duration))
    return Measured(csit_model.reconf(ndr, trial.lost, rig.wire_bits), captured)


def _soak(spec: Soak, rig: Rig) -> Measured:
    from benchlake.etl.testbed.agent.soak import soak_search

    lower, upper = soak_search(rig, spec.min_load, spec.max_load, spec.duration, spec.loss_ratio)
    return Measured(csit_model.soak(lower, upper, rig.wire_bits), rig.telemetry("plr", lower))


def _search(spec: Search, rig: Rig, loss_ratios: Sequence[float]) -> list[float]:
    """MLRsearch's conditional throughput for each loss ratio."""
    from MLRsearch import Config, MeasurementResult, MultipleLossRatioSearch, SearchGoal

    class Measurer:
        def measure(self, intended_duration: float, intended_load: float) -> Any:
            trial = rig.trial(intended_load, intended_duration)
            return MeasurementResult(intended_duration, intended_load, trial.sent, trial.lost)

    goals = [
        SearchGoal(
            loss_ratio=ratio,
            exceed_ratio=spec.exceed_ratio,
            relative_width=spec.width,
            initial_trial_duration=spec.trial_duration,
            final_trial_duration=spec.trial_duration,
            duration_sum=max(spec.duration_sum, spec.trial_duration),
            fail_fast=False,
        )
        for ratio in loss_ratios
    ]
    config = Config(goals, spec.min_load, spec.max_load, spec.search_timeout, warmup_duration=0)
    try:
        found = MultipleLossRatioSearch(config).search(Measurer(), debug=lambda _: None)
    except RuntimeError as error:
        raise TestError(f"MLRsearch: {error}") from error
    rates = [found[goal].conditional_throughput for goal in goals]
    if any(rate is None for rate in rates):
        raise TestError(f"packets are lost even at min_load ({spec.min_load:g} pps)")
    return [float(rate) for rate in rates]
