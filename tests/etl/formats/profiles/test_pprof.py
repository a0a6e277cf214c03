import pytest

from benchlake.etl.formats.profiles import read_profile
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.profiles.profile_files import (
    column_of,
    pprof_of,
    stacks_of,
)


@pytest.mark.parametrize("packed", [True, False])
def test_inlined_calls_become_frames_whatever_the_ids(packed):
    locations = {2**40: ["mix", "spin"], 7: ["main"], 300: ["spin"]}
    samples = [([2**40, 7], [2, 20]), ([300, 7], [1, 10]), ([], [4, 40]), ([2**40, 7], [1, 10])]
    profile = read_profile(pprof_of(samples, locations, packed=packed))
    assert stacks_of(profile) == pytest.approx({"main;spin;mix": 30e-9, "main;spin": 10e-9})
    assert profile.samples == 4
    assert column_of(profile, "file")["mix"] == "main.go"


def test_preemption_is_charged_to_the_function_that_it_interrupted():
    locations = {1: ["runtime.asyncPreempt"], 2: ["command-line-arguments.spin"], 3: ["runtime.goexit"]}
    profile = read_profile(pprof_of([([1, 2, 3], [2]), ([2], [3])], locations, ["samples/count"]))
    assert stacks_of(profile) == {"main.spin": 5}


def test_addresses_without_symbols_are_named_by_their_binary():
    profile = read_profile(pprof_of([([1, 3], [1]), ([2, 3], [1])], {1: [], 2: [], 3: ["main"]}, ["samples/count"]))
    assert stacks_of(profile) == {"main;[libcodec.so]": 2}


@pytest.mark.parametrize(("default", "total", "samples"), [("alloc_space", 8192, 16), ("", 1024, 2)])
def test_the_default_type_is_read_and_its_period_gives_the_samples(default, total, samples):
    types = ["alloc_objects/count", "alloc_space/bytes", "inuse_space/bytes"]
    profile = read_profile(pprof_of([([1], [999, 8192, 1024])], {1: ["grow"]}, types, default=default, period=512))
    assert (profile.unit, profile.total, profile.samples) == ("bytes", total, samples)


def test_a_type_for_calls_gives_calls_and_exact_counts():
    samples = [([2, 1], [0, 90]), ([1], [0, 10]), ([2], [7, 0])]
    profile = read_profile(pprof_of(samples, {1: ["main"], 2: ["parse"]}, ["calls/count", "instructions/count"]))
    assert stacks_of(profile) == {"main;parse": 90, "main": 10}
    assert column_of(profile, "calls") == {"main": None, "parse": 7}
    assert (profile.unit, profile.samples) == ("instructions", None)


@pytest.mark.parametrize(
    ("sample", "cause"),
    [(([9], [1, 1]), "refers to a location"), (([1], [1]), "one value of each type"), (([1], [1, -5]), "negative")],
)
def test_a_bad_sample_is_refused(sample, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read_profile(pprof_of([sample], {1: ["main"]}))


def test_inlining_that_expands_past_the_limit_is_refused():
    with pytest.raises(UnreadableFileError, match="limit of 5,000,000 frames"):
        read_profile(pprof_of([([1] * 30_000, [1, 1])], {1: ["spin"] * 400}))
