import random

import pytest

from benchlake.etl.formats.profiles import read_profile
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.profiles.profile_files import (
    stacks_of,
)


def test_py_spys_lines_threads_and_processes_do_not_split_a_function():
    profile = read_profile(
        b'process 41:"python -c import app;\napp.run(token)";thread (0x7F3A): MainThread;run (app/cli.py:4) 3\n'
        b'process 42:"python";thread (43);run (app/cli.py:9) 2\n'
        b'process 42:"python" 70\n'
    )
    assert profile.functions.rows() == [("run", "app/cli.py", None)]
    assert (stacks_of(profile), profile.samples) == ({"run": 5}, 5)


def test_repeated_empty_and_weightless_stacks():
    profile = read_profile(b"# a comment\n 9\na;b 1\n\na;c 0\na;b\t2\n12\na;;b  4")
    assert stacks_of(profile) == {"a;b": 7}


def test_a_semicolon_after_the_leaf_is_no_frame():
    assert stacks_of(read_profile(b"a;b; 1\na;b;  2\n")) == {"a;b": 3}


def test_unknown_callers_are_dropped_and_an_unknown_leaf_is_kept():
    profile = read_profile(b"[unknown];0x7f3a11;main;f 1\nmain;f 1\nmain;0x7f3a99 1\nmain;[unknown];[unknown] 1\n")
    assert stacks_of(profile) == {"main;f": 2, "main;[unknown]": 2}


def test_stacks_of_one_frame_are_read_when_given_as_a_profile():
    assert stacks_of(read_profile(b"parse 3\nprint 1\n")) == {"parse": 3, "print": 1}


def test_a_first_stack_that_is_longer_than_the_head():
    assert read_profile(b"recurse;" * 10_000 + b"leaf 3\n").total == 3


@pytest.mark.parametrize("period", [1, 250_000, 1_001_001, 0.004])
def test_sums_of_periods_are_not_taken_for_counts(period):
    counts = [1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89]
    text = "".join(f"main;f{place} {count * period}\n" for place, count in enumerate(counts))
    assert read_profile(text.encode()).samples == sum(counts)


def test_varying_periods_give_about_the_number_of_samples():
    rng = random.Random(1)
    counts = [1] * 40 + list(range(2, 30))
    weights = [7, *(sum(rng.randint(700_000, 900_000) for _ in range(count)) for count in counts)]
    text = "".join(f"main;f{place} {weight}\n" for place, weight in enumerate(weights))
    assert read_profile(text.encode()).samples == pytest.approx(sum(counts), rel=0.15)


@pytest.mark.parametrize(
    ("line", "cause"), [("a;c", "line 2 does not end in a count"), ("a;c -1", "negative"), ("a;c nan", "a weight")]
)
def test_a_bad_line_is_refused(line, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read_profile(f"a;b 1\n{line}\n".encode())


def test_a_rare_name_with_a_line_break_loses_no_sample_but_a_cut_file_is_refused():
    lines = [f"main (a.py:1);f{number} (a.py:{number}) 2" for number in range(200)]
    lines.insert(150, "main (a.py:1);\t (\n);f7 (a.py:7) 1")
    assert read_profile("\n".join(lines).encode()).samples == 401
    with pytest.raises(UnreadableFileError, match="does not end in a count"):
        read_profile("\n".join([*lines[:150], "main (a.py:1);f"]).encode())
