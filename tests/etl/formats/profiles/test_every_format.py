"""What holds for the reader of each format."""

import gzip
import random
from contextlib import suppress

import pytest

from benchlake.etl.formats.profiles import HEAD_BYTES, EmptyProfileError, is_profile, limits, read_profile
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.profiles.profile_files import COUNTS, WRITERS, assert_sound, stacks_of

every_format = pytest.mark.parametrize("kind", WRITERS)
text_formats = pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind != "pprof"])


def random_counts(seed: int, stacks: int) -> dict[str, int]:
    rng = random.Random(seed)
    names = [f"work_{number}" for number in range(200)]
    return {";".join(rng.choices(names, k=rng.randint(1, 12))): rng.randint(1, 4) for _ in range(stacks)}


def assert_reads_as(data: bytes, counts: dict[str, int]) -> None:
    profile = read_profile(data)
    assert_sound(profile)
    scale = sum(counts.values()) / profile.total
    assert {stack: weight * scale for stack, weight in stacks_of(profile).items()} == pytest.approx(counts)


@pytest.mark.parametrize(
    ("kind", "unit", "total", "samples"),
    [
        ("pprof", "s", 0.11, 11),
        ("folded", "samples", 11, 11),
        ("speedscope", "s", 0.11, 11),
        ("speedscope (evented)", "s", 0.011, 11),
        ("cpuprofile", "s", 0.011, 11),
        ("perf script", "s", 0.00275, 11),
        ("callgrind", "instructions", 11, None),
        ("jfr", "samples", 11, 11),
    ],
)
def test_unit_total_and_samples(kind, unit, total, samples):
    profile = read_profile(WRITERS[kind](COUNTS))
    assert (profile.unit, profile.total, profile.samples) == (unit, pytest.approx(total), samples)
    assert kind.startswith(profile.format)


@every_format
@pytest.mark.parametrize("seed", range(3))
def test_random_stacks_come_back(kind, seed):
    counts = random_counts(seed, 40)
    assert_reads_as(WRITERS[kind](counts), counts)


@every_format
def test_the_start_of_a_long_file_is_recognised_plain_or_gzipped(kind):
    data = WRITERS[kind](random_counts(1, 3500 if kind in ("pprof", "folded") else 1000))
    assert len(data) > HEAD_BYTES
    assert is_profile(data[:HEAD_BYTES])
    assert is_profile(gzip.compress(data, 1)[:HEAD_BYTES])


@text_formats
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(kind, encoding):
    text = "\n" + WRITERS[kind](COUNTS).decode() + "\n\n"
    assert_reads_as(gzip.compress(text.replace("\n", "\r\n").encode(encoding)), COUNTS)


@every_format
def test_a_very_deep_stack_keeps_its_root_and_leaf(kind, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DEPTH", 4)
    assert_reads_as(WRITERS[kind]({"a;b;r;r;r;y;z": 1, "a;b;c;d": 1}), {"a;b;y;z": 1, "a;b;c;d": 1})


@every_format
@pytest.mark.parametrize("limit", ["MAX_FRAMES", "MAX_FUNCTIONS", "MAX_NAME_CHARACTERS"])
def test_a_profile_past_a_limit_is_refused(kind, limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(UnreadableFileError, match=r"more than the limit of .*; record for less time"):
        read_profile(WRITERS[kind](COUNTS))


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind not in ("perf script", "speedscope (evented)")])
def test_a_profile_without_samples_says_so(kind):
    with pytest.raises(EmptyProfileError, match="no samples"):
        read_profile(WRITERS[kind]({"main;parse": 0}))


@every_format
def test_damage_gives_a_sound_profile_or_a_one_line_error(kind):
    rng = random.Random(kind)
    original = WRITERS[kind](COUNTS)
    pieces = [b"", b"-", b"\xff" * 9, b"\0", b"1e999", b"9" * 30, b"\n", b";", b"null", b"\\ud800", b"(9)", b"0"]
    refusals = []
    for _ in range(120):
        data = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(data))
            data[start : start + rng.choice([0, 1, 1, 8])] = rng.choice([*pieces, rng.randbytes(1)])
        try:
            assert_sound(read_profile(bytes(data)))
        except UnreadableFileError as error:
            refusals.append(str(error))
    assert refusals
    assert all(len(refusal.splitlines()) == 1 for refusal in refusals)


@pytest.mark.parametrize("kind", ["pprof", "speedscope", "cpuprofile", "callgrind", "jfr"])
def test_a_file_that_is_cut_short_is_never_read_as_a_smaller_profile(kind):
    data = WRITERS[kind](COUNTS)
    for length in range(0, len(data), 7):
        with suppress(UnreadableFileError):
            assert_reads_as(data[:length], COUNTS)
