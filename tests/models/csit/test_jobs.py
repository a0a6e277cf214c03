import pytest

from benchlake.models.csit.jobs import JobName, logs_url, parse_job, run_url

DAILY = "csit-vpp-perf-mrr-daily-master-3n-icx"


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (DAILY, ("daily", None, "3n-icx", "master", "vpp")),
        ("csit-trex-perf-ndrpdr-weekly-master-3na-spr", ("weekly", None, "3na-spr", "master", "trex")),
        ("csit-dpdk-perf-report-iterative-2606-2n-zn2", ("iterative", "2606", "2n-zn2", "2606", "dpdk")),
        ("csit-vpp-perf-report-coverage-2410-3n-alt", ("coverage", "2410", "3n-alt", "2410", "vpp")),
        ("csit-vpp-device-report-coverage-2410-ubuntu2404-1n-spr", ("coverage", "2410", "1n-spr", "2410", "vpp")),
        ("csit-vpp-perf-verify-2606-2n-icx", ("verify", "2606", "2n-icx", "2606", "vpp")),
        ("csit-calicovpp-perf-verify-2n-icx", ("verify", None, "2n-icx", None, "calicovpp")),
        ("csit-vpp-bisect-2n-icx", ("bisect", None, "2n-icx", None, "vpp")),
        ("vpp-csit-bisect-master-ubuntu2404-x86_64-2n-spr", ("bisect", None, "2n-spr", "master", "vpp")),
        ("vpp-csit-verify-perf-master-ubuntu2404-aarch64-3n-alt", ("verify", None, "3n-alt", "master", "vpp")),
        ("csit-vpp-device-master-ubuntu2004-1n-skx-semiweekly", ("device", None, "1n-skx", "master", "vpp")),
        ("csit-vpp-device-2009_lts-ubuntu1804-1n-tx2", ("device", "2009", "1n-tx2", "2009_lts", "vpp")),
        ("csit-vpp-perf-mrr-daily-master-x-2n-icx-acme-b", ("daily", None, "2n-icx-acme-b", "master", "vpp")),
    ],
)
def test_csit_jobs(job, expected):
    assert parse_job(job) == expected


@pytest.mark.parametrize("job", ["", "csit-results", "nightly", "app-daily-2606-2n-icx", "csit-vpp-perf-verify"])
def test_other_jobs_say_nothing(job):
    assert parse_job(job) == JobName()
    assert run_url(job, "1") is logs_url(job, "1") is None


def test_links():
    assert run_url(DAILY, "140") == f"https://jenkins.fd.io/job/{DAILY}/140"
    assert run_url(DAILY, "23595703085") == "https://github.com/FDio/csit/actions/runs/23595703085"
    assert logs_url(f"{DAILY}/?<", "140") == f"https://logs.fd.io/vex-yul-rot-jenkins-1/{DAILY}%2F%3F%3C/140"
    assert run_url(DAILY, "../1") is None
