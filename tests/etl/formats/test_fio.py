import json
from datetime import UTC, datetime

import pytest

from benchlake.etl.formats import read_records
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.tool_files import ORIGIN, failures, read_all, values
from tests.etl.formats.tool_samples import fio_job, fio_report

READ = "disk[bs=4k,rw=randrw]/read"
WRITE = "disk[bs=4k,rw=randrw]/write"


def test_each_direction_that_moved_data_is_a_test():
    sync = {"lat_ns": {"mean": 7000, "percentile": {"99.000000": 9000}}}
    results = read_all(fio_report(fio_job(write=(10, 500), sync=sync)))
    assert list(results) == [READ, WRITE]
    assert [each[:4] for each in results[READ].measurements] == [
        ("throughput", 1000, "iops", "higher"),
        ("bytes_per_second", 4_096_000, "B/s", "higher"),
        ("latency", 2e-6, "s", "lower"),
        ("counter:p50", 1e-6, "s", "lower"),
        ("counter:p99", 6e-6, "s", "lower"),
    ]
    assert values(results[WRITE])["counter:sync_p99"] == 9e-6
    assert results[READ].parameters == {"bs": "4k", "rw": "randrw", "direction": "read"}
    assert results[READ].start_time == datetime(2026, 1, 1, tzinfo=UTC)


def test_copies_of_a_job_add_up_and_a_later_group_is_another_test():
    results = read_all(fio_report(fio_job(read=(3000, 1000)), fio_job(read=(1000, 5000)), fio_job(groupid=1)))
    assert values(results[READ]) == {"throughput": 4000, "bytes_per_second": 4000 * 4096, "latency": 2e-6}
    assert values(results["disk #2[bs=4k,rw=randrw]/read"])["throughput"] == 1000


@pytest.mark.parametrize("read", [(0, 0), (5, 100)])
def test_an_error_fails_all_the_tests_of_its_job(read):
    results = read_all(fio_report(fio_job(read=read, error=28)))
    assert failures(results) == dict.fromkeys([READ, WRITE], "Error 28: No space left on device")


def test_version_2_has_other_units():
    job = {"jobname": "old", "read": {"iops": 5, "bw": 20, "lat": {"mean": 250.0}}}
    results = read_all({"fio version": "fio-2.2.10", "jobs": [job]})
    assert values(results["old/read"]) == {"throughput": 5, "bytes_per_second": 20480, "latency": 250e-6}


def test_a_log_has_warnings_reports_of_progress_and_a_later_run():
    reports = [
        fio_report(fio_job(read=(1, 1), elapsed=30), timestamp=1_767_225_631),
        fio_report(fio_job(read=(2, 1))),
        fio_report(fio_job(read=(3, 1)), timestamp=1_767_225_721),
    ]
    log = "note: queue depth will be capped at 1\n" + "\nfio: a warning\n".join(map(json.dumps, reports))
    assert [values(each)["throughput"] for each in read_records(log.encode(), ORIGIN)] == [2, 3]
    with pytest.raises(UnreadableFileError, match="not valid JSON"):
        read_all(log[:-20])
