import json
import subprocess

import pytest

from benchlake.etl.testbed.agent.calibration import calibrate
from benchlake.etl.testbed.agent.calibration_tools import read_tool_output
from benchlake.etl.testbed.agent.environment import describe_machine, git_facts, tuning_parameters, web_address
from benchlake.etl.testbed.agent.environment_file import write_environment
from benchlake.models.errors import UnreadableFileError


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


def test_the_tools_output_gives_its_printed_figures(shared):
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
