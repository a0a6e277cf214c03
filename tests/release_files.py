"""Two small releases in CSIT's files, on which findings are decided and signed off."""

import random

from tests.raw_files import RawFiles, id_of, mrr

VERSIONS = {"2606": "26.06-release", "2610": "26.10-release"}
TESTS = {"ip4": ("base", "scale"), "ip6": ("base6", "scale6", "acl6")}
DEVICE_TEST = "tests.vpp.device.ip4.2n1l-10ge2p1x710-ethip4-ip4base-scapy.64b-0c-ethip4-ip4base-scapy"


def job_of(release):
    return f"csit-vpp-perf-report-iterative-{release}-3n-icx"


def device_job_of(release):
    return f"csit-vpp-device-report-coverage-{release}-ubuntu2404-1n-spr"


def rate_and_bandwidth(rate):
    result = mrr(rate)
    result["receive_rate"]["bandwidth"] = mrr(rate * 672)["receive_rate"]["rate"] | {"unit": "bps"}
    return result


def add_builds(raw, release, builds, version=None, ip6=10.0, areas=TESTS, **fields):
    """Every test runs at 10 Mpps, but for those of ip6."""
    for build in builds:
        noise = random.Random(f"{release}/{build}")
        for area in areas:
            for name in TESTS[area]:
                result = rate_and_bandwidth((ip6 if area == "ip6" else 10) * 1e6 * noise.gauss(1, 0.002))
                named = {"test_id": id_of(name, area=area), "dut_version": version or VERSIONS[release]}
                raw.add(build, job=job_of(release), day=int(release) % 100 + build, result=result, **named | fields)


def add_device_run(raw, release, version=None):
    fields = {"test_id": DEVICE_TEST, "result": {"type": "unknown"}, "test_type": "device"}
    raw.add(1, job=device_job_of(release), dut_version=version or VERSIONS[release], **fields)


def with_candidate(folder):
    """Release 2606 and 26.10-rc1, in which ip6 has lost a tenth."""
    raw = RawFiles(folder)
    add_builds(raw, "2606", range(1, 5))
    add_builds(raw, "2610", range(1, 5), "26.10-rc1", ip6=9)
    return raw
