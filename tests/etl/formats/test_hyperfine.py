import shutil
import subprocess

import pytest

from tests.etl.formats.samples import HYPERFINE
from tests.etl.formats.tool_files import read_all, read_sample, values


def test_the_sample():
    passed, failed = read_all(HYPERFINE).values()
    assert passed.measurements[0] == ("time", 0.5, "s", "lower", 0.25, [0.25, 0.5, 0.75])
    assert values(passed) == {"time": 0.5, "user_time": 0.375, "system_time": 0.125}
    assert (failed.passed, failed.message, failed.measurements) == (False, "Exit status 2 in 1 of 3 runs", [])


def test_a_repeated_command_is_numbered():
    assert list(read_all({"results": HYPERFINE["results"][:1] * 2})) == ["pack -1[level=1]", "pack -1 #2[level=1]"]


def test_a_real_file(shared):
    time = read_sample(shared, "hyperfine/bencher-two.json")["sleep 0.1"].measurements[0]
    assert (round(time.value, 4), round(time.stdev, 4), len(time.trials)) == (0.1075, 0.0032, 27)


@pytest.mark.skipif(not shutil.which("hyperfine"), reason="hyperfine is not installed")
def test_fresh_output_equals_the_tools_own_table(tmp_path):
    options = "-N -i -r 3 -L n 1 --export-json out.json --export-csv out.csv"
    subprocess.run(
        ["hyperfine", *options.split(), "true", "true", "false"], cwd=tmp_path, check=True, capture_output=True
    )
    first, second, failed = read_all((tmp_path / "out.json").read_text()).values()
    assert values(first)["time"] == pytest.approx(
        float((tmp_path / "out.csv").read_text().splitlines()[1].split(",")[1])
    )
    assert (first.test_id, second.test_id) == ("true[n=1]", "true #2[n=1]")
    assert (failed.passed, failed.message, failed.measurements) == (False, "Exit status 1 in 3 of 3 runs", [])
