"""`why` on profiles that are in no lake."""

import json

import pytest

from benchlake import Lake

BEFORE = "main;parse 400\nmain;render;escape 90\nmain;render 200\nmain;store 310\n"
AFTER = BEFORE.replace(" 90", " 450")


@pytest.fixture
def sides(tmp_path):
    for name, text in {"ref": BEFORE, "cmp": AFTER}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.folded").write_text(text)
        (tmp_path / name / "results.json").write_text('{"results": []}')
    return tmp_path / "ref", tmp_path / "cmp"


def test_people_get_the_sentence_and_programs_only_the_rows(benchlake, sides):
    options = ("why", "--ref", sides[0], "--cmp", sides[1] / "1.folded")
    lines = benchlake(*options).stdout.splitlines()
    assert lines[0].startswith("escape went from 9% to 33% of the time, 100% of the change.")
    assert lines[3].split() == ["escape", "9.0%", "33.1%", "100.0%"]
    done = benchlake(*options, "--format", "json", "--cost-ratio", "1.4")
    first = json.loads(done.stdout)[0]
    assert first["name"] == "escape"
    assert (first["ref_share"], first["share_of_change"]) == pytest.approx((0.09, 0.933), 1e-3)
    assert first["cause"] in done.stderr


def test_python_needs_no_lake_and_counts_a_file_once(sides, tmp_path):
    rows = Lake(tmp_path / "none").why(ref=[sides[0], sides[0] / "1.folded"], cmp=[sides[0], sides[0]])
    assert "noise of 1,000 samples" in rows["cause"][0]
    assert not rows["is_suspect"].any()


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--ref", "ref"], 2, "both --ref and --cmp"),
        (["a1", "--ref", "ref", "--cmp", "cmp"], 2, "either the alert"),
        (["--ref", "ref", "--cmp", "cmp", "--cost-ratio", "0"], 2, "not above zero"),
        (["--ref", "ref", "--cmp", "empty"], 1, "empty has no profile"),
        (["--ref", "ref/results.json", "--cmp", "cmp"], 1, "results.json"),
    ],
)
def test_wrong_input_gets_one_line(benchlake, sides, tmp_path, options, status, words):
    (tmp_path / "empty").mkdir()
    done = benchlake("why", *(tmp_path / each if (tmp_path / each).exists() else each for each in options))
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr.splitlines()[-1]
