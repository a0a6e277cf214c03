import json
import subprocess

import pytest

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.testbed.agent.calibration import calibrate
from benchlake.etl.testbed.agent.calibration_tools import read_tool_output
from benchlake.etl.testbed.agent.environment import describe_machine, git_facts, tuning_parameters, web_address
from benchlake.etl.testbed.agent.environment_file import write_environment
from benchlake.models.errors import UnreadableFileError

# Made-up figures, in the layout of each tool.
TOOL_OUTPUT = """Linux Jitter testing program version 1.8
   Inst_Min   Inst_Max   Inst_jitter last_Exec  Abs_min    Abs_max      tmp       Interval     Sample No
    1000       1010          10       1001       1000       1010          7         5000          1
    1000       1090          90       1001       1000       1090          7         5000          2
    1000       1020          20       1001       1000       1090          7         5000          3
Intel(R) Memory Latency Checker - v3.5
Measuring Memory Bandwidths between nodes within system
                 Numa node
Numa node        0       1
    0        500.0   200.0
    1        300.0   700.0
Measuring Peak Injection Memory Bandwidths for the system
ALL Reads        :  900.5
3:1 Reads-Writes :  800.0
Measuring Maximum Memory Bandwidths for the system
Stream-triad like:  750.25
Measuring idle latencies (in ns)...
                 Numa node
Numa node        0       1
    0         80.0   130.0
    1        140.0    90.0
Each iteration took 100.0 core clocks ( 55.0    ns)
Each iteration took 200.0 core clocks ( 77.0    ns)
Measuring Loaded Latencies for the system
 00000  250.50   900.0
 00002  240.00   890.0
Measuring cache-to-cache transfer latency (in ns)...
Local Socket L2->L2 HIT  latency    40.0
Local Socket L2->L2 HITM latency    45.0
Remote Socket L2->L2 HITM latency (data address homed in writer socket)
Writer Numa Node     0       1
            0        -   100.0
            1    110.0       -
Remote Socket L2->L2 HITM latency (data address homed in reader socket)
Writer Numa Node     0       1
            0        -   120.0
            1    130.0       -
"""


def test_only_tuning_parameters_are_recorded():
    line = 'root=iscsi:u:SECRET@h isolcpus=1-3 k3s.token=SECRET SECRET x="a mem=SECRET b" nosmt -- idle=SECRET'
    assert tuning_parameters(line) == "isolcpus=1-3 nosmt"


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("https://user:SECRET@example.org/a/b.git", "https://example.org/a/b"),
        ("https://user:SE/CR@ET@example.org:8443/a/b/", "https://example.org:8443/a/b"),
        ("https://example.org/a/b.git?token=SECRET", "https://example.org/a/b"),
        ("https://example.org/a?token=x@SE/CRET", ""),
        ("git@example.org:a/b.git", "https://example.org/a/b"),
        ("ssh://git:SECRET@example.org:29418/a/b", "https://example.org/a/b"),
        ("ext::helper --token SECRET", ""),
        ("file:///home/a/b", ""),
        ("/home/a/b", ""),
    ],
)
def test_remotes_lose_their_secrets(remote, address):
    assert web_address(remote) == address


def test_git_facts(tmp_path):
    def git(*words):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false", *words]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.strip()

    assert git_facts(tmp_path) == {}
    git("init", "-b", "trunk")
    git("commit", "--allow-empty", "-m", "First")
    git("remote", "add", "origin", "https://SECRET@example.org/a/b.git")
    facts = {"commit": git("rev-parse", "HEAD"), "repository": "https://example.org/a/b"}
    assert git_facts(tmp_path) == facts | {"branch": "trunk"}
    git("checkout", "--detach")
    assert git_facts(tmp_path) == facts


def test_a_machine_is_read_from_its_files(tmp_path):
    files = {
        "proc/cpuinfo": "model\t: 85\nmodel name\t: Xeon  8180\n",
        "proc/cmdline": "ro nohz_full=1-27 password=SECRET\n",
        "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "performance\n",
    }
    for slot, kind in enumerate(["0x020000", "0x020000", "0x030000"]):
        card = {"class": kind, "vendor": "0x8086", "device": "0x1592"}
        files |= {f"sys/bus/pci/devices/{slot}/{name}": text for name, text in card.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    facts = describe_machine(tmp_path)
    wanted = ["Xeon 8180", "nohz_full=1-27", "performance", "2 x 8086:1592 (no driver)"]
    assert [facts[name] for name in ("cpu", "kernel_command_line", "governor", "nics")] == wanted


@pytest.mark.parametrize(
    ("file", "text", "turbo"),
    [("intel_pstate/no_turbo", "1", "off"), ("intel_pstate/no_turbo", "0", "on"), ("cpufreq/boost", "1", "on")],
)
def test_turbo_is_read_from_either_switch(tmp_path, file, text, turbo):
    path = tmp_path / "sys/devices/system/cpu" / file
    path.parent.mkdir(parents=True)
    path.write_text(text)
    assert describe_machine(tmp_path)["turbo"] == turbo


@pytest.mark.parametrize(
    "text", [TOOL_OUTPUT, TOOL_OUTPUT.replace("\n", "\r\n").replace("   ", "\t")], ids=["spaces", "tabs and CRLF"]
)
def test_every_section_of_the_tools_output_is_read(text):
    found = {measurement.metric: measurement for measurement in read_tool_output(text)}
    wanted = {
        "jitter": 20,
        "jitter_max": 90,
        "mlc_bandwidth_local": 600e6,
        "mlc_bandwidth_remote": 250e6,
        "mlc_peak_bandwidth_all_reads": 900.5e6,
        "mlc_peak_bandwidth_3_1": 800e6,
        "mlc_max_bandwidth_stream_triad": 750.25e6,
        "mlc_latency_local": 85e-9,
        "mlc_latency_remote": 135e-9,
        "mlc_idle_latency": 77e-9,
        "mlc_loaded_latency_delay_0": 250.5e-9,
        "mlc_l2_hit_local": 40e-9,
        "mlc_l2_hitm_local": 45e-9,
        "mlc_l2_hitm_remote_writer_homed": 105e-9,
        "mlc_l2_hitm_remote_reader_homed": 125e-9,
    }
    assert {name: each.value for name, each in found.items()} == pytest.approx(wanted, rel=1e-9, abs=0)
    assert found["jitter"].trials == [10, 90, 20]


def test_real_output_gives_its_printed_figures(shared):
    haswell = (shared / "reference/csit-test-environment.txt").read_text().partition("Spectre and Meltdown Checks")[0]
    wanted = {
        "jitter_max": 28212,
        "mlc_bandwidth_local": (57935.5e6 + 58409.9e6) / 2,
        "mlc_peak_bandwidth_3_1": 106242.2e6,
        "mlc_max_bandwidth_stream_triad": 105608.10e6,
        "mlc_latency_remote": (132.0e-9 + 141.2e-9) / 2,
        "mlc_idle_latency": 99e-9,
        "mlc_loaded_latency_delay_0": 294.08e-9,
        "mlc_l2_hitm_local": 47e-9,
        "mlc_l2_hitm_remote_reader_homed": (107.7e-9 + 106.6e-9) / 2,
    }
    for text in (haswell, haswell.replace("\n", "\r\n").replace("   ", "\t")):
        found = {measurement.metric: measurement for measurement in read_tool_output(text)}
        assert {name: found[name].value for name in wanted} == pytest.approx(wanted, rel=1e-9, abs=0)
        assert len(found["jitter"].trials) == 30


def test_other_text_is_refused():
    with pytest.raises(UnreadableFileError):
        read_tool_output("mlc: command not found")


@pytest.mark.parametrize("calibrated", [True, False])
def test_the_file_is_ingested(tmp_path, benchlake, calibrated):
    measurements = calibrate(2**22, rounds=2) if calibrated else []
    path = write_environment(tmp_path / "raw/nightly/7", {"testbed": "rig", "commit": None}, measurements)
    assert json.loads(path.read_text())["environment"] == describe_machine()
    done = benchlake("ingest", tmp_path / "raw", "--lake", tmp_path / "lake", "--json")
    assert (done.returncode, json.loads(done.stdout)["results"]) == (0, 1), done.stderr
    stored = LakeStore(str(tmp_path / "lake")).read_rows("measurements", RunId("nightly", "7")).drop_nulls("value")
    assert dict(stored.select("metric", "value").rows()) == {each.metric: each.value for each in measurements}
    assert len(stored) == (3 if calibrated else 0)
