"""A small file cannot expand to fill the memory."""

import gzip
import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from benchlake.etl.formats import expansion, read_records
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.tool_files import ORIGIN

LONG = "x" * 2**20
HEADER = "test,value,unit"
PYTEST_BENCHMARKS = [{"fullname": f"t{n}", "stats": {"mean": 1}} for n in range(2000)]


def plain(count, **top):
    return json.dumps(
        {"benchlake": 1, **top, "results": [{"test": f"t{n}", "value": 1, "unit": "s"} for n in range(count)]}
    )


BOMBS = {
    "environment": lambda: plain(2000, environment={"cpu": LONG}),
    "samples": lambda: "test,unit,samples\n" + "".join(f"t{n},s,{'1 ' * 50_000}\n" for n in range(250)),
}


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in other units")
@pytest.mark.parametrize("name", BOMBS)
def test_the_command_refuses_under_a_gigabyte(tmp_path, name):
    (tmp_path / "r.gz").write_bytes(gzip.compress(BOMBS[name]().encode(), 1))
    command = [Path(sysconfig.get_path("scripts")) / "benchlake", "ingest", "r.gz"]
    measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); "
    measure += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    done = subprocess.run([sys.executable, "-c", measure, *command], cwd=tmp_path, capture_output=True, text=True)
    assert "past the limit of 640 MiB" in done.stderr
    assert int(done.stdout) * 1024 < 10**9


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: plain(400, hosts=["h"] * 20_000), "largest runs expand"),
        (lambda: plain(2000, message=LONG), "640 MiB"),
        (lambda: plain(2000, params={"p": LONG}), "640 MiB"),
        (lambda: plain(60, version=LONG), "640 MiB"),
        (lambda: json.dumps({"machine_info": {"release": LONG}, "benchmarks": PYTEST_BENCHMARKS}), "640 MiB"),
        (lambda: plain(1, message="\N{ROCKET}" + LONG * 65), "768 MiB"),
        (lambda: HEADER + "\n" + "," * 2**21, "1,048,576 characters"),
        (lambda: HEADER + "".join(f",c{n}" for n in range(300)) + "\n", "256 columns"),
        (lambda: HEADER + "".join(f",c{n}" for n in range(250)) + "\na" * 50_000, "10,000,000 cells"),
        (lambda: HEADER + ",build\n" + "".join(f"a,1,s,{n}\n" for n in range(20_001)), "20,000 runs"),
        (lambda: HEADER + ",time\n" + "".join(f"a,1,s,{1_700_000_000 + n}\n" for n in range(20_001)), "20,000 runs"),
    ],
)
def test_each_refusal_names_its_limit(make, limit):
    with pytest.raises(UnreadableFileError, match=limit):
        read_records(make().encode(), ORIGIN)


def test_each_file_has_the_whole_limit(monkeypatch):
    monkeypatch.setattr(expansion, "MAX_BYTES", 2**20)
    assert [len(read_records(plain(100).encode(), ORIGIN)) for _ in range(20)] == [100] * 20


def test_a_history_of_100_000_results_loads():
    rows = (f"suite/test_{test},0.123456789,ms,{build},{build:040x}\n" for build in range(200) for test in range(500))
    assert len(read_records(f"{HEADER},build,commit\n{''.join(rows)}".encode(), ORIGIN)) == 100_000
