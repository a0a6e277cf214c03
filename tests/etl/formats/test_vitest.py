from datetime import UTC, datetime

import pytest

from benchlake.models.errors import UnknownFormatError
from tests.etl.formats.tool_files import failures, read_all, values
from tests.etl.formats.tool_samples import VITEST, VITEST_5


def test_output_json():
    pack, throws = read_all(VITEST).values()
    assert (pack.test_id, pack.dimensions.suite) == ("src/io.bench.ts > zip > pack", "src/io.bench.ts > zip")
    assert pack.measurements[0] == ("time", 0.002, "s", "lower", 0.0005, None)
    assert values(pack) == {"time": 0.002, "counter:p50": 0.0015, "counter:p99": 0.004}
    assert not throws.passed


def test_the_report_of_version_5():
    results = read_all(VITEST_5)
    assert list(results) == ["io.bench.ts > zip > pack > lz4", "io.bench.ts > open"]
    assert failures(results) == {"io.bench.ts > open": "Error: no disk"}
    lz4 = results["io.bench.ts > zip > pack > lz4"]
    assert (values(lz4)["time"], lz4.start_time) == (0.002, datetime(2026, 1, 2, tzinfo=UTC))


def test_files_of_one_name_keep_their_folders():
    (file,) = VITEST_5["testResults"]
    files = [file | {"name": f"C:\\checkout\\{folder}\\io.bench.ts"} for folder in ("core", "cli")]
    assert list(failures(read_all({"testResults": files}))) == ["core/io.bench.ts > open", "cli/io.bench.ts > open"]


def test_a_report_of_unit_tests_is_not_taken():
    test = {"title": "adds", "status": "failed", "benchmarks": []}
    with pytest.raises(UnknownFormatError):
        read_all({"testResults": [{"name": "/checkout/sum.test.ts", "assertionResults": [test]}]})
