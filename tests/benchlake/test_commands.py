"""The commands, called as users call them."""

import csv
import gzip
import io
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.raw_files import DAILY, RawFiles, compressed, id_of, mrr, sample

COMMAND = [sys.executable, "-m", "benchlake"]
FORMULA = "=1+1\n\x1b[31mred"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    raw = RawFiles(folder / "raw")
    for build in range(1, 13):
        raw.add(build, result=mrr((36417741.25 if build < 7 else 3e7) + build % 2))
    raw.add(13, passed=False, message=FORMULA, telemetry=[compressed(sample(n, node_name="a") for n in range(9000))])
    raw.ingest(folder / "lake")
    return folder / "lake"


def output_of(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_real_files_export_their_exact_values(benchlake, shared, tmp_path):
    folder = shared / "data/csit-results"
    report = json.loads(output_of(benchlake("ingest", folder, "--json", cwd=tmp_path)))
    assert (report["results"], report["rejected"]) == (3, 0)
    rows = csv_rows(output_of(benchlake("export", "--format", "csv", cwd=tmp_path)))
    exported = {(row["start_time"], row["metric"]): float(row["value"]) for row in rows}
    expected = {}
    for path in folder.rglob("64b-*"):
        document = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
        result, start = document["result"], document["start_time"]
        is_mrr = result["type"] == "mrr"
        found = {"mrr": result["receive_rate"]} if is_mrr else {name: result[name]["lower"] for name in ("ndr", "pdr")}
        for name, quantities in found.items():
            for kind, quantity in quantities.items():
                expected[start, name if kind == "rate" else f"{name}_{kind}"] = quantity["avg" if is_mrr else "value"]
    assert len(expected) == 7
    assert {key: exported[key] for key in expected} == expected


def test_every_real_plain_line_comes_back(benchlake, shared, tmp_path):
    lines = json.loads((shared / "data/telemetry-plain-lines.json").read_text())["telemetry"]
    raw = RawFiles(tmp_path / "raw")
    raw.add(telemetry=lines)
    raw.ingest(tmp_path / "lake")
    rows = json.loads(output_of(benchlake("telemetry", "--format", "json", cwd=tmp_path)))
    columns = {"host": "hostname", "oload": "rate", "name": "node_name"}
    assert rows
    for line, row in zip(lines, rows, strict=True):
        assert (row["metric"], row["value"]) == (line.partition("{")[0], float(line.split()[-2]))
        row |= json.loads(row["other_labels"] or "{}")
        assert all(row[columns.get(name, name)] == text for name, text in re.findall(r"(\w+)='([^']*)'", line))


def test_s3_to_s3_with_a_file_that_cannot_be_read(benchlake, bucket):
    raw, settings = RawFiles(f"s3://{bucket}/raw"), {"BENCHLAKE_LAKE": f"s3://{bucket}/lake"}
    raw.add(telemetry=[sample(2.5, node_name="ip4-lookup")])
    broken = raw.put(f"{DAILY}/1/tests/vpp/perf/broken.info.json", b"{")
    done = benchlake("ingest", raw.url, "--json", env=settings)
    assert (done.returncode, broken in done.stderr, "\x1b" in done.stderr) == (3, True, False)
    assert json.loads(done.stdout).items() >= {"runs": 1, "results": 1, "rejected": 1}.items()
    (row,) = csv_rows(output_of(benchlake("telemetry", "--format", "csv", env=settings)))
    assert (row["test_id"], row["node_name"], row["value"]) == (id_of(), "ip4-lookup", "2.5")


def test_the_formats(benchlake, lake, tmp_path):
    table = output_of(benchlake("export", "--lake", lake))
    assert len(table.splitlines()) == 14
    assert " 36417741  pps" in table
    assert "\x1b" not in table
    for name in ("out.CSV", "out.json"):
        assert output_of(benchlake("export", "--lake", lake, "-w", "build=2,13", "-o", tmp_path / name)) == ""
    as_csv, as_json = csv_rows((tmp_path / "out.CSV").read_text()), json.loads((tmp_path / "out.json").read_text())
    assert [(row["value"], row["message"]) for row in as_csv] == [("36417741.25", ""), ("", f"'{FORMULA}")]
    assert [(row["value"], row["message"]) for row in as_json] == [(36417741.25, ""), (None, FORMULA)]
    assert as_csv[0]["start_time"] == as_json[0]["start_time"] == "2026-01-03T12:00:00.000000Z"


def test_changes(benchlake, lake):
    (row,) = csv_rows(output_of(benchlake("changes", "--lake", lake, "--since", "2026-01-08", "--format", "csv")))
    assert (row["build"], row["direction"]) == ("7", "regression")
    assert float(row["change_percent"]) == pytest.approx(-17.62, abs=0.01)


def test_a_value_that_matches_nothing_gets_a_hint(benchlake, lake):
    done = benchlake("export", "--lake", lake, "--where", "testbed=3n-icz")
    assert len(output_of(done).splitlines()) == 1
    assert "no result has testbed=3n-icz; did you mean 3n-icx?" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--where", "testbd=x"], 2, "did you mean 'testbed'?"),
        (["--where", "testbed"], 2, "write KEY=VALUE"),
        (["--since", "Monday"], 2, "is not a time"),
        (["--lake", "nowhere"], 1, "nowhere is not a lake"),
        (["-o", "no/folder.csv"], 1, "cannot write no/folder.csv"),
    ],
)
def test_an_expected_error_is_one_line(benchlake, lake, arguments, status, message):
    done = benchlake("export", *arguments, env={"BENCHLAKE_LAKE": lake})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert message in done.stderr


def test_a_failed_query_leaves_the_earlier_output(benchlake, tmp_path):
    raw, output = RawFiles(tmp_path / "raw"), tmp_path / "out.csv"
    raw.add(telemetry=[sample(1)])
    raw.ingest(tmp_path / "lake")
    next(tmp_path.glob("lake/telemetry/*/*.parquet")).write_bytes(b"damaged")
    output.write_text("yesterday")
    done = benchlake("telemetry", "-o", output, cwd=tmp_path)
    assert (done.returncode, "1.parquet is damaged" in done.stderr, output.read_text()) == (1, True, "yesterday")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lake", "out.csv", "raw"]


def test_a_reader_that_stops_early_is_no_error(lake):
    command = [*COMMAND, "telemetry", "--lake", lake, "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"job,build")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_terminal_gets_a_progress_bar(tmp_path):
    source = RawFiles(tmp_path / "raw").add()
    screen, terminal = pty.openpty()
    drawn, environment = b"", os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, "ingest", source], cwd=tmp_path, stderr=terminal, env=environment) as process:
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                drawn += chunk
    os.close(screen)
    assert process.returncode == 0
    assert all(text in drawn.decode() for text in ("Analysing", "━", "loaded 1 result"))
