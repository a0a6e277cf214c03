"""What holds for the files of all tools."""

import json
import random
import re

import pytest

from benchlake.etl.formats import read_records
from benchlake.etl.formats.decoding import decode_json
from benchlake.etl.formats.known_formats import FORMATS
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.samples import SAMPLES
from tests.etl.formats.tool_files import ORIGIN, read_all, values
from tests.etl.formats.tool_samples import TOOL_SAMPLES

LOGS = ("libtest.txt", "criterion.txt", "catch2-v3.txt", "catch2-v3.xml", "benchmark.js", "luau")
EVERY_SAMPLE = SAMPLES | TOOL_SAMPLES


@pytest.mark.parametrize("name", EVERY_SAMPLE)
def test_one_format_takes_each_file(name):
    content = EVERY_SAMPLE[name].encode()
    takers = {each.name for each in FORMATS if each.syntax != "json" and each.recognises(content)}
    if content.startswith((b"{", b"[")) and name != "libtest.jsonl":
        takers = {each.name for each in FORMATS if each.syntax == "log" and each.recognises(content)}
        takers |= {each.name for each in FORMATS if each.syntax == "json" and each.recognises(decode_json(content))}
    # These two are also tables of results, and come first in FORMATS for that reason.
    assert len(takers) == (2 if name in ("custom", "luau") else 1)


@pytest.mark.parametrize("name", LOGS)
def test_a_log_reads_the_same_from_a_terminal_a_ci_job_and_powershell(name):
    text = TOOL_SAMPLES[name]
    expected = list(read_all(text).values())
    coloured = re.sub(r"\b[0-9]+\b", "\x1b[1m\\g<0>\x1b[0m", text)
    stamped = "".join(f"2026-01-02T03:04:05.1234567Z {line}" for line in text.splitlines(keepends=True))
    for content in (coloured.encode(), stamped.encode("utf-8-sig"), text.replace("\n", "\r\n").encode("utf-16")):
        assert read_records(content, ORIGIN) == expected


@pytest.mark.parametrize("name", ["dotnet", "vitest", "vitest 5", "k6", "k6-export.json", "fio", "bencher", "julia"])
def test_json_is_found_among_other_output(name):
    assert read_all(f"Building\n{TOOL_SAMPLES[name]}\nDone\n") == read_all(TOOL_SAMPLES[name])


@pytest.mark.parametrize("name", TOOL_SAMPLES)
def test_a_truncated_file_never_gives_a_wrong_value(name):
    text = TOOL_SAMPLES[name].rstrip()
    whole = [each for result in read_all(text).values() for each in values(result).items()]
    for end in random.Random(1).sample(range(1, len(text)), 40):
        try:
            results = read_records(text[:end].encode(), ORIGIN)
        except UnreadableFileError:
            continue
        assert name.endswith((".txt", ".xml", ".jsonl", ".js", "luau"))
        # A Catch2 assertion that would have failed a benchmark may be what was cut off.
        measured = [result for result in results if result.test_id not in ("ok", "after")]
        assert all(each in whole for result in measured for each in values(result).items())


def test_ids_are_distinct_and_a_lone_name_is_kept():
    rng = random.Random(1)
    for _ in range(300):
        names = rng.choices(["a", "b", "a #2", "x/a"], k=rng.randrange(7))
        ids = distinct_ids(names, [f"{rng.choice('xy')}/{name}" for name in names])
        assert len(set(ids)) == len(names)
        assert all(own == name for own, name in zip(ids, names, strict=True) if name == "b" and names.count("b") == 1)


def test_a_folder_of_all_tools_is_stored_and_read_again(benchlake, tmp_path):
    folder = tmp_path / "results"
    folder.mkdir()
    names = ("criterion.txt", "catch2-v3.xml", "dotnet", "vitest", "k6-export.json", "fio", "pyperf", "julia", "luau")
    for name in names:
        (folder / (name if "." in name else f"{name}.json")).write_text(TOOL_SAMPLES[name])
    lake = ("--lake", tmp_path / "lake")
    summary = json.loads(benchlake("ingest", folder, "--job", "tools", "--build", "1", "--json", *lake).stdout)
    count = sum(len(read_all(TOOL_SAMPLES[name])) for name in names)
    assert (summary["runs"], summary["results"], summary["rejected"]) == (1, count, 0)
    before = benchlake("export", "--format", "csv", *lake).stdout
    assert benchlake("verify", "--reparse", *lake).returncode == 0
    assert benchlake("export", "--format", "csv", *lake).stdout == before
