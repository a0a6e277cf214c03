"""Plans, carried out with real commands and read back as ingest reads them."""

import json
import shutil
import signal
import subprocess
import sys
import time
from random import Random

import psutil
import pytest

from benchlake import Lake
from benchlake.etl.formats import read_records
from benchlake.etl.testbed.agent.command_runner import CommandRunner
from benchlake.etl.testbed.agent.methods import measure_traffic
from benchlake.etl.testbed.agent.plan import NdrPdr, Simulated, load_plan
from benchlake.etl.testbed.agent.processes import ProcessScope
from benchlake.etl.testbed.agent.runner import new_run, run_plan
from benchlake.etl.testbed.agent.telemetry import read_telemetry
from benchlake.etl.testbed.agent.timing import time_command
from benchlake.models import telemetry
from benchlake.models.csit.node_costs import node_costs, thread_counters
from benchlake.models.errors import UsageError
from benchlake.models.records import Origin, Result
from tests.raw_files import samples_of

RUNTIME = """Thread 0 vpp_main (lcore 1)
Time 1.0, 10 sec internal node vector rate 0.00 loops/sec 100.00
     Name     State    Calls   Vectors  Suspends  Clocks  Vectors/Call
fib-walk     any wait      0         0         1  7.30e3           .02
---------------
Thread 1 vpp_wk_0
     Name     State    Calls   Vectors  Suspends  Clocks  Vectors/Call
dpdk-input   polling     100     25600         0  2.02e1        256.00
VirtualFunctionEthernet0/7/0-o   active  50  12800  0  1.00e1   256.00
"""
# Forwards 100,000 packets a second, and loses 500 more if the file `changed` appears during a trial.
DEVICE = """
rm -f changed; [ "$2" = 0.9 ] && sleep 0.9
awk -v load=$1 -v time=$2 -v extra=$([ -f changed ] && echo 500 || echo 0) 'BEGIN {
  print "starting"
  printf "{\\"sent\\": %d, \\"lost\\": %d, ", load * time, (load > 1e5 ? (load - 1e5) * time : 0) + extra
  printf "\\"latency\\": [{\\"min\\": 1, \\"avg\\": %f, \\"max\\": 900}, ", load / 1000
  print "{\\"min\\": -1, \\"avg\\": -1, \\"max\\": -1}]}" }'
"""


def carry_out(folder, text):
    (folder / "plan.toml").write_text(f"calibrate = false\n{text}")
    plan = load_plan(folder / "plan.toml")
    run = new_run(plan, folder / "results", job="job", build="1")
    run_plan(plan, run)
    records = [
        record
        for path in run.folder.rglob("*.info.json")
        for record in read_records(path.read_bytes(), Origin(str(path.relative_to(run.folder)), "default"))
    ]
    results = {record.test_id: record for record in records if isinstance(record, Result)}
    assert [each.damage for name, each in results.items() if each.damage and name != "calibration"] == []
    return results


def values(result):
    return {each.metric: each.value for each in result.measurements}


def survivors(path):
    pids = [int(word) for word in path.read_text().split()]
    assert pids
    return [pid for pid in pids if psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"]


def test_steps_run_in_order_and_an_earlier_run_is_kept(tmp_path):
    steps = "\n".join(f'{step} = "echo {step} >> log"' for step in ("setup", "warmup", "reset", "command", "teardown"))
    plan = f'setup = "echo first >> log"\nteardown = "echo last >> log"\n[[test]]\nname = "a"\nruns = 2\n{steps}'
    result = carry_out(tmp_path, plan)["a"]
    order = ["first", "setup", "warmup", *["reset", "command"] * 3, "teardown", "last"]
    assert (tmp_path / "log").read_text().split() == order
    assert len(result.measurements[0].trials) == 2
    assert "process_peak_memory_bytes" in samples_of([telemetry.unpack(result.telemetry)]).metrics
    with pytest.raises(UsageError, match="earlier run"):
        carry_out(tmp_path, plan)


def test_a_result_has_all_its_parameters_whether_or_not_its_name_spells_them(tmp_path):
    results = carry_out(
        tmp_path,
        """
        [defaults]
        matrix = { codec = "lz4", size = 8 }
        [[test]]
        name = "pack-{codec}"
        command = ["true"]
        runs = 1
        [[test]]
        name = "send-{codec}"
        method = "mrr"
        max_load = 10
        generator = { type = "simulated", capacity = 5 }
        """,
    )
    for test_id in ("pack-lz4[size=8]", "send-lz4[size=8]"):
        assert results[test_id].parameters == {"codec": "lz4", "size": "8"}


def test_failures_and_hangs_become_results_and_leave_no_process(tmp_path):
    results = carry_out(
        tmp_path,
        """
        [[test]]
        name = "hangs"
        setup = "setsid sleep 600 & echo $! >> pids"
        command = "trap '' TERM; env -i sleep 600 & echo $! $$ >> pids; wait"
        teardown = "touch cleaned"
        timeout = 1
        [[test]]
        name = "fails"
        command = "echo no disk >&2; exit 4"
        [[test]]
        name = "babbles"
        method = "mrr"
        max_load = 10
        generator = { type = "command", command = "echo hello" }
        [[test]]
        name = "passes"
        command = ["true"]
        """,
    )
    assert "timed out" in results["hangs"].message
    assert results["fails"].message.endswith("exited with status 4: no disk")
    assert "must print JSON" in results["babbles"].message
    assert {name for name, result in results.items() if result.passed} == {"passes", "calibration"}
    assert (tmp_path / "cleaned").exists()
    assert survivors(tmp_path / "pids") == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_tears_down_and_leaves_no_process(tmp_path, ending):
    (tmp_path / "plan.toml").write_text(
        'calibrate = false\n[[test]]\nname = "a"\nteardown = "touch cleaned"\n'
        'command = "setsid sleep 600 & echo $! $$ > pids; touch ready; wait"'
    )
    with subprocess.Popen([sys.executable, "-m", "benchlake", "run", "plan.toml"], cwd=tmp_path) as agent:
        while not (tmp_path / "ready").exists() and agent.poll() is None:
            time.sleep(0.02)
        agent.send_signal(ending)
        assert agent.wait(60) == 130
    assert (tmp_path / "cleaned").exists()
    assert survivors(tmp_path / "pids") == []


def test_a_process_whose_first_thread_has_ended_is_ended_and_reaped():
    program = "import ctypes, threading; threading.Timer(600, print).start(); ctypes.CDLL(None).pthread_exit(0)"
    with ProcessScope() as scope:
        process = scope.start([sys.executable, "-Sc", program]).process
        while psutil.Process(process.pid).status() != "zombie":
            time.sleep(0.002)
    status = process.returncode
    process.kill()
    process.wait()
    assert status == -signal.SIGTERM


def test_peak_memory_is_the_commands_own():
    assert time_command(["true"], None, 60).peak_memory < 10e6
    assert 50e6 < time_command([sys.executable, "-Sc", "b'x' * 50_000_000"], None, 60).peak_memory < 80e6


def test_ndr_and_pdr_land_within_their_width_of_the_truth():
    for seed in range(30):
        capacity = 10 ** Random(seed).uniform(5, 7.9)
        spec = NdrPdr(name="a", max_load=1e8, generator=Simulated(capacity=capacity, noise=0.0005, seed=seed))
        result = measure_traffic(spec, CommandRunner(spec, ProcessScope())).result
        # Both are rates of forwarded packets, and this device forwards its capacity under any greater load.
        for name in ("ndr", "pdr"):
            assert result[name]["lower"]["rate"]["value"] == pytest.approx(capacity, rel=spec.width)


def test_a_json_command_gives_rates_latency_telemetry_and_reconfiguration_loss(tmp_path):
    (tmp_path / "device.sh").write_text(DEVICE)
    (tmp_path / "runtime.txt").write_text(RUNTIME)
    results = carry_out(
        tmp_path,
        """
        [defaults]
        max_load = 3e5
        duration_sum = 1
        generator = { type = "command", command = "sh device.sh {load} {duration}" }
        [[test]]
        name = "search"
        method = "ndrpdr"
        frame_size = 64
        telemetry_duration = 0.03
        telemetry = [{ command = "cat runtime.txt" }, { command = "false" }]
        [[test]]
        name = "change"
        method = "reconf"
        command = "touch changed"
        duration = 0.9
        [[test]]
        name = "too-weak"
        method = "ndrpdr"
        min_load = 2e5
        """,
    )
    found = values(results["search"])
    assert found["ndr"] == pytest.approx(1e5, rel=0.005)
    assert found["pdr_bandwidth"] == pytest.approx(found["pdr"] * 84 * 8)
    assert [found[f"latency_forward_{load}_avg"] for load in (0, 10, 50, 90)] == pytest.approx([9e-6, 1e-5, 5e-5, 9e-5])
    assert "latency_reverse_50_avg" not in found
    costs = node_costs(thread_counters(samples_of([telemetry.unpack(results["search"].telemetry)])))
    assert dict(costs.filter(rate="pdr").select("node_name", "clocks").rows()) == pytest.approx(
        {"dpdk-input": 20.2, "VirtualFunctionEthernet0/7/0-o": 5}
    )
    assert values(results["change"])["reconf_loss_time"] == pytest.approx(500 / 1e5, rel=0.01)
    assert "even at min_load" in results["too-weak"].message


def test_a_generator_that_falls_short_does_not_pass_the_load(tmp_path):
    answer = """awk 'BEGIN { printf "{\\"sent\\": %d, \\"lost\\": 0}", ({load} < 5e4 ? {load} : 5e4) * {duration} }'"""
    plan = '[[test]]\nname = "a"\nmethod = "ndrpdr"\nmax_load = 1e6\nduration_sum = 1\n'
    results = carry_out(tmp_path, f'{plan}generator = {{ type = "command", command = {json.dumps(answer)} }}')
    assert values(results["a"])["ndr"] == pytest.approx(5e4, rel=0.01)


def test_prometheus_text_keeps_its_labels():
    text = '# HELP up Up.\nup 1\nhttp_total{path="/a b}",code="200",} 1.5e3 17\nidle NaN\nnot a sample\n'
    samples = samples_of([telemetry.unpack(read_telemetry(text, "DUT1", "mrr"))])
    assert (samples.metrics, list(samples.value), list(samples.bad_lines)) == (["up", "http_total"], [1, 1500], [0])
    assert json.loads(samples.label_sets[1][-1]) == {"path": "/a b}", "code": "200"}


def test_a_probes_sample_gets_the_hook_and_rate_that_it_lacks():
    lines = read_telemetry('up 1\nup{rate="own"} 2\n{"http.hits"} 3', "DUT1", "mrr")
    assert [line.rpartition(" ")[0] for line in lines] == [
        'up{hook="DUT1",rate="mrr"} 1.0',
        'up{hook="DUT1",rate="own"} 2.0',
        'http.hits{hook="DUT1",rate="mrr"} 3.0',
    ]


@pytest.mark.skipif(not shutil.which("iperf3"), reason="needs iperf3")
def test_real_traffic_reaches_the_lake_through_push_and_ingest(tmp_path, benchlake):
    (tmp_path / "udp.toml").write_text(
        'calibrate = false\n[[test]]\nname = "loopback"\nmethod = "mrr"\nmax_load = 500\ntrials = 1\n'
        'frame_size = 64\nwarmup_duration = 0\ngenerator.type = "iperf3"'
    )
    for arguments in (["run", "udp.toml"], ["push", "results", "store"], ["ingest", "store"]):
        done = benchlake(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert 250 < Lake(str(tmp_path / "lake")).measurements(metric="mrr")["value"].item() < 550
