"""The `culprits` command."""

import csv
import json

import pytest

from tests.source_histories import History
from tests.team_repository import git

SOURCE = "package main\nfunc escape() { 1 }\nfunc render() { 2 }\n"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    made = History(tmp_path_factory.mktemp("culprits") / "bare.git")
    made.commit("Start", {"main.go": SOURCE})
    made.commit("=Tidy \x1b[31mup", {"main.go": SOURCE.replace("1", "3")})
    made.commit("Render more", {"main.go": SOURCE.replace("1", "3").replace("2", "4")})
    made.commit("Document escape", {"README.md": "escape"})
    return made


def test_the_table_names_the_leader_in_the_current_folder(benchlake, made):
    done = benchlake("culprits", "main~3..", "--suspect", "main.escape", cwd=made.folder)
    head, first, *rest = done.stdout.splitlines()
    assert head.split() == ["commit", "score", "subject", "reason"]
    assert first.startswith(made.hashes[1][:12] + " ") and first.endswith("Changes 1 line of escape")
    assert len(rest) == 2
    assert f"{made.hashes[1][:12]} clearly leads" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_csv_has_whole_hashes_and_the_setting_names_the_repository(benchlake, made, tmp_path):
    output = tmp_path / "out.csv"
    options = ("--suspect", "runtime.mallocgc", "--file", "go/src/runtime/malloc.go", "--caller", "main.escape")
    done = benchlake("culprits", "main~3..main", *options, "-o", output, env={"BENCHLAKE_GIT": made.folder})
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert list(rows[0]) == ["commit", "subject", "score", "reason", "leads", "author", "time"]
    assert [row["leads"] for row in rows] == ["true", "false", "false"]
    assert (rows[0]["commit"], rows[0]["subject"][:2]) == (made.hashes[1], "'=")


def test_tests_names_give_a_weak_order(benchlake, made):
    done = benchlake("culprits", "main~3..main", "--test", "BenchmarkRender", "--git", made.folder, "--format", "json")
    rows = json.loads(done.stdout)
    assert (rows[0]["subject"], rows[0]["leads"]) == ("Render more", False)
    assert "weak" in done.stderr


def test_a_range_that_a_shallow_clone_cuts_short_gets_a_warning(benchlake, made, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", "--depth=2", made.folder.as_uri(), "part")
    git(tmp_path / "part", "fetch", "-q", "--depth=1", "origin", made.hashes[0])
    done = benchlake("culprits", f"{made.hashes[0]}..main", "--suspect", "escape", "--git", tmp_path / "part")
    assert "shallow" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("main --suspect f", "is not a range"),
        ("main..main~1 --suspect f", "OLDER..NEWER"),
        ("absent..main --suspect f", "has no commit 'absent'"),
        ("main~1..main", "--suspect"),
        ("main~1..main --test a --caller f", "--suspect"),
        ("main~1..main --suspect f --git absent", "--git"),
    ],
)
def test_wrong_usage_gets_one_line(benchlake, made, arguments, message):
    done = benchlake("culprits", *arguments.split(), cwd=made.folder)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr
