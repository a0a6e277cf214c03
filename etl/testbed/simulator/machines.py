"""The environment and calibration that the agent would record before a run."""

import math
from datetime import datetime
from random import Random

from benchlake.etl.testbed.simulator import story
from benchlake.etl.testbed.simulator.schedule import ScheduledRun
from benchlake.models.environments import CALIBRATION_TAG, CALIBRATION_TEST


def environment_document(run: ScheduledRun, time: datetime, random: Random) -> dict[str, object]:
    """Return the run's record of its machines, in the plain format. Faults that hit every test show in it."""
    faults = [fault for fault in run.story.faults if fault.covers(run.days_ago, run.testbed.name)]
    speed = run.machines.speed * math.prod(fault.speed for fault in faults)
    environment = {
        "cpu": f"Simulated {run.testbed.name[3:].upper()} CPU @ {run.testbed.hertz / 1e9:.2f}GHz",
        "cores": "64",
        "governor": "performance",
        "kernel": "Linux 6.8.0-45-generic",
        "kernel_command_line": "hugepages=32768 isolcpus=1-31,33-63 nohz_full=1-31,33-63",
        "memory": f"{run.machines.memory_gib} GiB",
        "nics": f"2 x {run.testbed.nic.model}",
    }
    # Jitter reacts far more strongly to a slow machine than memory does.
    measured = (
        ("core_jitter", 9e-6 / speed**6 * random.lognormvariate(0, 0.1), "s", "lower"),
        ("memory_bandwidth", 21e9 * speed * random.gauss(1, 0.004), "B/s", "higher"),
        ("memory_latency", 84e-9 / speed * random.gauss(1, 0.005), "s", "lower"),
    )
    return {
        "benchlake": 1,
        "time": time.isoformat(),
        "hosts": list(run.machines.hosts),
        "tags": [CALIBRATION_TAG, story.TAG],
        "environment": environment | {key: value for fault in faults for key, value in fault.environment},
        "results": [
            {"test": CALIBRATION_TEST, "metric": metric, "value": value, "unit": unit, "better": better}
            for metric, value, unit, better in measured
        ],
    }
