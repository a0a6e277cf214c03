"""Which files are taken for profiles, and how the others are refused."""

import cProfile
import gzip
import json

import pytest

from benchlake.etl.formats.profiles import MAX_PROFILE_BYTES, is_profile, read_profile, read_profile_file
from benchlake.models.errors import UnknownFormatError, UnreadableFileError
from tests.etl.formats.profiles.profile_files import COUNTS, as_folded, as_pprof
from tests.etl.formats.samples import SAMPLES
from tests.etl.formats.tool_samples import TOOL_SAMPLES


@pytest.mark.parametrize("name", SAMPLES | TOOL_SAMPLES)
def test_no_tools_results_are_taken_for_a_profile(name):
    data = (SAMPLES | TOOL_SAMPLES)[name].encode()
    assert not is_profile(data)
    with pytest.raises(UnreadableFileError):
        read_profile(data)


@pytest.mark.parametrize(
    "text",
    [
        "test;value\nparse;1 200\n",
        "test;run 1\nparse; 12\n",
        "test,value\na;b,12\n",
        "requests_total 12\nerrors_total 0\n",
        "\nHello, world\n",
        "2026-03-26 12:00:00 INFO: started (pid 4)\n",
        json.dumps([{"test": "parse", "value": 1, "profile": "cpu.pprof", "nodes": [{"id": 1}]}]),
        json.dumps({"traceEvents": [{"args": {"nodes": [{"callFrame": {}}]}}]}),
    ],
)
def test_other_text_is_no_profile(text):
    assert not is_profile(text.encode())


def test_cprofiles_file_is_refused_with_the_cure(tmp_path):
    profiler = cProfile.Profile()
    profiler.runcall(json.dumps, [1])
    profiler.dump_stats(tmp_path / "out.prof")
    with pytest.raises(UnreadableFileError, match=r"out\.prof: .*not safe to load; record with `py-spy"):
        read_profile_file(tmp_path / "out.prof")


@pytest.mark.parametrize(
    ("start", "cure"),
    [(b"FLR\0\0\2\0\1", "jfr print --json"), (b"PERFILE2h\0", "perf script"), (b"heap profile: 1: 8", "pprof -proto")],
)
def test_a_profilers_own_format_is_refused_with_its_conversion(start, cure):
    with pytest.raises(UnreadableFileError, match=cure):
        read_profile(start + bytes(100))


def test_errors_name_the_file_and_keep_their_type(tmp_path):
    (tmp_path / "notes.txt").write_text("Some notes\n")
    (tmp_path / "empty").touch()
    with pytest.raises(UnknownFormatError, match=r"notes\.txt: not a profile .* pprof"):
        read_profile_file(tmp_path / "notes.txt")
    with pytest.raises(UnknownFormatError, match="empty: the profile is empty"):
        read_profile_file(tmp_path / "empty")
    with pytest.raises(UnreadableFileError, match="missing: No such file"):
        read_profile_file(tmp_path / "missing")


def test_a_gzip_bomb_is_refused():
    megabyte = gzip.compress(as_folded(COUNTS).ljust(2**20, b"\n"))
    with pytest.raises(UnreadableFileError, match="larger than the limit"):
        read_profile(megabyte * (MAX_PROFILE_BYTES // 2**20 + 1))


def test_a_truncated_gzip_is_refused():
    with pytest.raises(UnreadableFileError, match="truncated gzip"):
        read_profile(gzip.compress(as_pprof(COUNTS))[:-20])


def test_deep_json_is_refused():
    with pytest.raises(UnreadableFileError, match="nested too deeply"):
        read_profile(b'{"recording": {"events": [{"values": ' + b"[" * 100_000)
