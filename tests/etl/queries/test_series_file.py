import gzip
import random

import pytest

from benchlake.etl.formats.delimited import read_table
from benchlake.etl.queries.series_file import changes_in_file
from benchlake.models.errors import UnreadableFileError

ROWS = [("a", 1200.5 + run % 2 + 100 * (run >= 8)) for run in range(16)] + [("é", 2.25)] * 6 + [("é", 4.5)] * 6
CLEAN = "series,value\n" + "".join(f"{name},{value}\n" for name, value in ROWS)
SAVED = {
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old Mac lines": CLEAN.replace("\n", "\r").encode(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace(";1", ";1.").encode(),
    "title and case": ('Our "runs, by series\n\n' + CLEAN.replace("series,value", " Series , VALUE,")).encode(),
    "empty rows": CLEAN.replace("\n", "\n,\n\n").encode(),
    "two files joined": CLEAN.replace("é", "series,value\né", 1).encode(),
    "other columns": ("value,x,series\n" + "".join(f"{value},1,{name}\n" for name, value in ROWS)).encode(),
    "interleaved": "".join(
        CLEAN.splitlines(True)[row] for row in sorted(range(29), key=lambda n: n - 15.5 * (n > 16))
    ).encode(),
}


@pytest.fixture
def detect(tmp_path):
    def run(content, method="robust", **options):
        (tmp_path / "runs.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return changes_in_file(tmp_path / "runs.csv", method, **options)

    return run


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(detect, way):
    assert detect(SAVED[way]).select("series", "index", "before", "after").rows() == [
        ("a", 8, pytest.approx(1201), pytest.approx(1301)),
        ("é", 6, 2.25, 4.5),
    ]


def test_cells_without_a_value_keep_their_position(detect):
    values = ["", "NaN", *[0] * 6, "-inf", "#N/A", *[50] * 6]
    found = detect("series,value\n" + "".join(f"007,{value}\n" for value in values))
    assert found.select("series", "index", "change_percent").rows() == [("007", 10, None)]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [("a,1.234", [1.234]), ("a;1,234", [1.234]), ("a;1.234\na;0.500", [1.234, 0.5]), ('a,"1,234"\na,.5', [1234, 0.5])],
)
def test_a_column_has_one_decimal_mark(text, numbers):
    assert read_table(f"series{text[1]}value\n{text}".encode(), ("series", "value")).numbers("value") == numbers


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("name,time\na,1", "columns series,value; it begins with 'name,time'"),
        ("series,value\n", "no row below the header has a value"),
        ("series,value,Value\n", "line 1: two columns"),
        ("title\nseries,value\n\na,12 ms", "line 4: value '12 ms' is not a number"),
        ("series,value\na,1,5", "line 2: 'a,1,5' has more cells"),
        ('series,value\na,"1,234"', "line 2: value '1,234' is ambiguous"),
        ("series;value\na;1.5\na;1,5", "line 3: value '1,5' has a decimal comma, but line 2 has a decimal point"),
        ("series,value\na,1e999", "line 2: value '1e999' is beyond"),
        ("series,value\n,1", "line 2: `series` is empty"),
        ('series,value\n"a,1\na,2', "line 2: .* check its quotes"),
        (CLEAN.encode("cp1252"), "line 18: not UTF-8"),
        (SAVED["gzip"][:-12], "truncated gzip"),
        pytest.param("series,value\n" + "a,1\n" * 20_001, "20,001 values, more than the limit", id="too long"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(detect, content, message):
    with pytest.raises(UnreadableFileError, match=f"runs.csv: .*{message}"):
        detect(content, "mdl")


def test_the_command(benchlake, tmp_path):
    (tmp_path / "runs.csv").write_text(CLEAN + "a,900\n")

    def found(*options):
        done = benchlake("detect", "runs.csv", "--format", "csv", *options, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
        return [",".join(line.split(",")[:2]) for line in done.stdout.splitlines()]

    assert found() == ["series,index", "a,8", "é,6"]
    assert found("--unconfirmed") == found("--method", "MDL") == ["series,index", "a,8", "a,16", "é,6"]
    missing = benchlake("detect", "absent.csv")
    assert (missing.returncode, "cannot read absent.csv: No such file" in missing.stderr) == (1, True)


def test_two_spaces_in_a_name_are_one(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN.replace("\na,", "\na b,").replace("a b", "a  b", 7))
    assert changes_in_file(tmp_path / "a.csv", "robust").select("series", "index").row(0) == ("a b", 8)


def test_series_that_share_a_run_explain_each_others_noise(detect):
    noise = random.Random(0)
    runner = [noise.gauss(1, 0.06) for _ in range(120)]
    rows = [
        (test, run, runner[run] * noise.gauss(1, 0.004) * (1.04 if test == "b" and run >= 60 else 1))
        for test in "abcd"
        for run in range(120)
    ]

    def steps(header, run_name):
        lines = (f"{test},{run_name(run)},{value}\n" for test, run, value in rows)
        return detect((header + "".join(lines)).encode()).select("series", "index").rows()

    assert steps("series,Run,value\n", "build {}".format) == [("b", 60)]
    assert steps("series,run,value\n", lambda run: "" if run % 40 == 0 and run else run // 2) == [("b", 60)]
    assert steps("series,run,value\n", lambda run: "") == steps("series,other,value\n", str) == []
