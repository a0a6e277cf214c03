"""The ways to measure traffic. Each gives the `result` of CSIT's model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from benchlake.etl.formats import csit_model
from benchlake.etl.formats.csit_model import Json
from benchlake.etl.testbed.agent import telemetry
from benchlake.etl.testbed.agent.command_runner import LEAD_IN_SHARE, CommandRunner
from benchlake.etl.testbed.agent.generators import IPERF3_FRAME_SIZE, open_generator
from benchlake.etl.testbed.agent.plan import Iperf3, Mrr, NdrPdr, RateSearch, Reconf, Simulated, Soak, Traffic
from benchlake.etl.testbed.agent.processes import TestError, ends_within
from benchlake.etl.testbed.agent.profile_trial import profile_beside
from benchlake.etl.testbed.agent.traffic import Trial
from benchlake.models.csit.metrics import DIRECTIONS, LOADS

UNSENT_TOLERANCE = 0.005
"""The share of a trial by which a generator may fall short, as it starts and stops."""
_GAP_AND_PREAMBLE_BYTES = 20  # what Ethernet adds to each frame on the wire


class MethodResult(NamedTuple):
    """What a test measured: the `result` of its file, its telemetry lines, and the content of its profile's file."""

    result: Json
    telemetry: list[str]
    profile: bytes | None = None


class TrialRunner:
    """Runs the trials of one traffic test on its generator."""

    def __init__(self, spec: Traffic, commands: CommandRunner) -> None:
        self.spec = spec
        self.commands = commands
        self.generator = open_generator(spec, commands)
        self.measures_latency = False
        frame_size = spec.frame_size or (IPERF3_FRAME_SIZE if isinstance(spec.generator, Iperf3) else None)
        self.wire_bits = (frame_size + _GAP_AND_PREAMBLE_BYTES) * 8 if frame_size else None

    def trial(self, load: float, duration: float) -> Trial:
        """Run the test's `reset` command, and then offer the load."""
        self.commands.reset()
        return self.offer(load, duration)

    def offer(self, load: float, duration: float) -> Trial:
        """Offer the load without a reset. Unsent packets count as lost, or a weak generator would pass any load."""
        trial = self.generator.trial(load, duration)
        self.measures_latency |= bool(trial.latency)
        unsent = round(load * duration) - trial.sent
        if unsent > max(1, load * duration * UNSENT_TOLERANCE):
            return trial._replace(sent=trial.sent + unsent, lost=trial.lost + unsent)
        return trial

    def capture_telemetry(self, rate: str, load: float) -> list[str]:
        """The telemetry of an extra trial at `load`, with `rate` as its label."""
        duration = self.spec.telemetry_duration
        return telemetry.capture(self.commands, rate, duration, lambda: self.offer(load, duration))

    def capture_profile(self, load: float) -> bytes | None:
        """The profile of an extra trial at `load`, if the test asks for one."""
        duration = self.spec.telemetry_duration
        return profile_beside(self.commands, duration, lambda: self.offer(load, duration))


def measure_traffic(spec: Mrr | NdrPdr | Reconf | Soak, commands: CommandRunner) -> MethodResult:
    """Warm up, and then measure by the test's method. Raises TestError."""
    trials = TrialRunner(spec, commands)
    if spec.warmup_duration:
        trials.trial(spec.max_load, spec.warmup_duration)
    match spec:
        case Mrr():
            return _measure_mrr(spec, trials)
        case NdrPdr():
            return _measure_ndrpdr(spec, trials)
        case Reconf():
            return _measure_reconf(spec, trials)
        case Soak():
            return _measure_soak(spec, trials)


def _measure_mrr(spec: Mrr, trials: TrialRunner) -> MethodResult:
    rates = [trials.trial(spec.max_load, spec.trial_duration).receive_rate for _ in range(spec.trials)]
    if not any(rates):
        raise TestError("No traffic forwarded")
    lines = trials.capture_telemetry("mrr", spec.max_load)
    return MethodResult(csit_model.mrr(rates, trials.wire_bits), lines, trials.capture_profile(spec.max_load))


def _measure_ndrpdr(spec: NdrPdr, trials: TrialRunner) -> MethodResult:
    ndr, pdr = _search_rates(spec, trials, (0, spec.loss_ratio))
    result = csit_model.ndrpdr(ndr, pdr, trials.wire_bits)
    if trials.measures_latency:
        result |= _measure_latencies(spec, trials, pdr)
    lines = trials.capture_telemetry("pdr", pdr)
    if ndr != pdr:
        lines += trials.capture_telemetry("ndr", ndr)
    return MethodResult(result, lines, trials.capture_profile(pdr))


def _measure_latencies(spec: NdrPdr, trials: TrialRunner, pdr: float) -> Json:
    """The latency at each of CSIT's shares of PDR. No load would carry no probes, so `min_load` stands for 0%."""
    found: Json = {}
    for percent in LOADS:
        trial = trials.trial(max(spec.min_load, pdr * percent / 100), spec.latency_duration)
        for direction, latency in zip(DIRECTIONS, trial.latency, strict=False):
            if latency.max > 0:  # TRex says -1 for "not measured"
                by_load = found.setdefault(f"latency_{direction}", {})
                by_load[f"pdr_{percent}"] = csit_model.latency(latency.min, latency.avg, latency.max, latency.hdrh)
    return found


def _measure_reconf(spec: Reconf, trials: TrialRunner) -> MethodResult:
    """Find NDR, and count the packets that are lost at that rate while the test's command runs."""
    (ndr,) = _search_rates(spec, trials, (0,))
    captured = trials.capture_telemetry("ndr", ndr)
    profile = trials.capture_profile(ndr)
    trials.commands.reset()
    change = trials.commands.start_later(spec.command, spec.duration * LEAD_IN_SHARE)
    trial = trials.offer(ndr, spec.duration)
    # A simulated trial takes no time, so it always ends before the command.
    if not isinstance(spec.generator, Simulated) and not ends_within(change.process.pid, 0):
        raise TestError(f"`{change.name}` outlasted the traffic of {spec.duration:g} s; raise `duration`")
    change.wait(trials.commands.time_limit(spec.duration))
    return MethodResult(csit_model.reconf(ndr, trial.lost, trials.wire_bits), captured, profile)


def _measure_soak(spec: Soak, trials: TrialRunner) -> MethodResult:
    from benchlake.etl.testbed.agent.soak import soak_search

    lower, upper = soak_search(trials, spec.min_load, spec.max_load, spec.duration, spec.loss_ratio)
    lines = trials.capture_telemetry("plr", lower)
    return MethodResult(csit_model.soak(lower, upper, trials.wire_bits), lines, trials.capture_profile(lower))


def _search_rates(spec: RateSearch, trials: TrialRunner, loss_ratios: Sequence[float]) -> list[float]:
    """MLRsearch's conditional throughput for each loss ratio."""
    # MLRsearch is an optional extra.
    from MLRsearch import Config, MeasurementResult, MultipleLossRatioSearch, SearchGoal

    class Measurer:
        def measure(self, intended_duration: float, intended_load: float) -> Any:
            trial = trials.trial(intended_load, intended_duration)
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
