"""What a machine and a checkout are like. Only listed facts are read, so that no secret can come along."""

import os
import platform
import re
import subprocess
from collections import Counter
from pathlib import Path

# Only these kernel parameters are recorded.
# A command line also carries disk keys, iSCSI passwords and cluster tokens, under names that nobody can list.
_TUNING_PARAMETER = re.compile(
    r"""(?: isolcpus | nohz | nohz_full | rcu_nocbs | rcu_nocb_poll | irqaffinity | kthread_cpus | maxcpus | nr_cpus
      | nosmt | smt | preempt | threadirqs | skew_tick | idle | cpuidle\.(?:off|governor) | cpufreq\.\w+
      | (?:intel|amd)_pstate | (?:processor|intel_idle)\.max_cstate | (?:default_)?hugepagesz | hugepages
      | transparent_hugepage | numa | numa_balancing | mem | (?:intel_|amd_)?iommu | iommu\.(?:passthrough|strict)
      | pci | pcie_aspm(?:\.policy)? | clocksource | tsc | hpet | mce | audit | selinux | apparmor | nmi_watchdog
      | nosoftlockup | nowatchdog | mitigations | (?:no)?pti | kpti | (?:no)?spectre_\w+ | (?:no)?spec_\w+ | l1tf | mds
      | tsx | tsx_async_abort | retbleed | mmio_stale_data | gather_data_sampling | split_lock_detect | nokaslr
      | init_on_(?:alloc|free) | zswap\.enabled
    )(?:=[\w,.:+-]*)?""",
    re.VERBOSE,
)
# A word of the kernel's command line, which may have spaces inside double quotes.
_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
# `scheme://login@host:port/path` or `login@host:path`. No group captures the login or a query.
_REMOTE = re.compile(
    r"(?:(?P<scheme>https?|ssh|git)://(?:[^?#]*@)?(?P<host>[\w.-]+)(?P<port>:\d+)?/|(?:[^/]*@)?(?P<ssh_host>[\w.-]+):/?)"
    r"(?P<path>[\w~][\w.~%/-]*?)(?:\.git)?/?(?:[?#][^@]*)?"
)
_NETWORK_CLASS = "0x02"  # PCI's class code for network controllers
_ON_IF_SET = {"0": "off", "1": "on"}
_OFF_IF_SET = {"0": "on", "1": "off"}


def describe_machine(root: Path = Path("/")) -> dict[str, str]:
    """Facts about the machine that stay the same from run to run. Those that the system does not tell are left out."""
    cpu = root / "sys/devices/system/cpu"
    processors = _read(root / "proc/cpuinfo")
    huge_pages = re.search(r"\[(\w+)]", _read(root / "sys/kernel/mm/transparent_hugepage/enabled"))
    facts = {
        "cpu": _field(processors, "model name") or _arm_model(processors) or platform.machine(),
        "cores": str(os.cpu_count() or ""),
        "microcode": _field(processors, "microcode"),
        "smt": _ON_IF_SET.get(_read(cpu / "smt/active"), ""),
        "governor": _governors(cpu),
        "turbo": _turbo(cpu),
        "kernel": f"{platform.system()} {platform.release()}",
        "kernel_command_line": tuning_parameters(_read(root / "proc/cmdline")),
        "memory": _memory(),
        "transparent_huge_pages": huge_pages[1] if huge_pages else "",
        "nics": _nics(root / "sys"),
    }
    return {name: value for name, value in facts.items() if value}


def tuning_parameters(command_line: str) -> str:
    """The kernel parameters that are known to bear on speed. What follows `--` belongs to init."""
    words = [*_WORD.findall(command_line), "--"]
    own = (word.replace('"', "") for word in words[: words.index("--")])
    return " ".join(filter(_TUNING_PARAMETER.fullmatch, own))


def git_facts(folder: Path) -> dict[str, str]:
    """`commit`, `branch` and `repository`, each only if the folder's checkout has it."""
    facts = {
        "commit": _git(folder, "rev-parse", "--verify", "HEAD"),
        "branch": _git(folder, "branch", "--show-current"),
        "repository": web_address(_git(folder, "remote", "get-url", "origin")),
    }
    return {name: value for name, value in facts.items() if value}


def web_address(remote: str) -> str:
    """A git remote as a link, rebuilt from its host and path alone. Empty for a folder or an unknown form."""
    if not (parts := _REMOTE.fullmatch(remote)):
        return ""
    if parts["scheme"] in ("http", "https"):
        return f"{parts['scheme']}://{parts['host']}{parts['port'] or ''}/{parts['path']}"
    return f"https://{parts['host'] or parts['ssh_host']}/{parts['path']}"


def _git(folder: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):  # a testbed needs neither git nor a checkout
        return ""
    return done.stdout.decode(errors="replace").strip()


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _field(text: str, name: str) -> str:
    """The value of the first line `name : value`, as in /proc/cpuinfo."""
    found = re.search(rf"^{name}[ \t]*:(.*)", text, re.MULTILINE)
    return " ".join(found[1].split()) if found else ""


def _governors(cpu: Path) -> str:
    names = {_read(path) for path in cpu.glob("cpu[0-9]*/cpufreq/scaling_governor")}
    return ", ".join(sorted(names - {""}))


def _turbo(cpu: Path) -> str:
    """Whether turbo is "on" or "off". Intel's driver has a switch of its own, with the opposite sense."""
    intel = _OFF_IF_SET.get(_read(cpu / "intel_pstate/no_turbo"))
    return intel or _ON_IF_SET.get(_read(cpu / "cpufreq/boost"), "")


def _arm_model(processors: str) -> str:
    maker = _field(processors, "CPU implementer")
    part = _field(processors, "CPU part")
    return f"Arm implementer {maker} part {part}" if part else ""


def _memory() -> str:
    """The size of the memory, rounded because what the kernel keeps for itself differs a little on every boot."""
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{round(size) or round(size, 1)} GiB"


def _nics(system: Path) -> str:
    """The network cards, counted by model and driver: `2 x 8086:1592 (ice)`."""
    # The PCI bus also lists the cards that DPDK has taken from the kernel.
    cards = {
        path.resolve() for path in system.glob("bus/pci/devices/*") if _read(path / "class").startswith(_NETWORK_CLASS)
    }
    attached = {path.resolve() for path in system.glob("class/net/*/device")}
    devices = cards | {path for path in attached if cards.isdisjoint(path.parents)}
    # Virtual functions, which have a `physfn`, come and go.
    counts = Counter(_nic(path) for path in devices if not (path / "physfn").exists())
    return ", ".join(f"{count} x {name}" for name, count in sorted(counts.items()))


def _nic(device: Path) -> str:
    model = ":".join(filter(None, (_read(device / name).removeprefix("0x") for name in ("vendor", "device"))))
    driver = (device / "driver").resolve().name if (device / "driver").exists() else "no driver"
    return f"{model} ({driver})".lstrip()
