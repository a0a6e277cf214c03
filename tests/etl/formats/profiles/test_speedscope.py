import pytest

from benchlake.etl.formats.profiles import read_profile
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.profiles.profile_files import (
    speedscope_of,
    stacks_of,
)


def sampled(samples, weights, unit="milliseconds"):
    return {"type": "sampled", "unit": unit, "samples": samples, "weights": weights}


def evented(*events):
    listed = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]
    return {"type": "evented", "unit": "seconds", "events": listed}


def test_threads_are_added_up_and_a_view_in_another_unit_is_left_out():
    threads = [sampled([], [], "bytes"), sampled([[0, 1]], [500]), evented(("O", 0, 1), ("C", 0, 3))]
    profile = read_profile(speedscope_of(["main", "parse"], *threads, sampled([[0]], [4096], "bytes")))
    assert (stacks_of(profile), profile.unit) == ({"main;parse": 0.5, "main": 2}, "s")


def test_time_outside_every_frame_is_no_cost_and_open_frames_end_with_the_last_event():
    thread = evented(("O", 0, 0), ("C", 0, 1), ("O", 0, 10), ("O", 1, 12), ("O", 2, 13), ("C", 2, 17))
    assert stacks_of(read_profile(speedscope_of(["main", "parse", "[self]"], thread))) == {"main": 3, "main;parse": 5}


@pytest.mark.parametrize(("weights", "samples"), [([9030, 970], 1000), ([1.002, 1.013, 0.997], 3)])
def test_the_number_of_samples_follows_from_the_times(weights, samples):
    assert read_profile(speedscope_of(["main"], sampled([[0]] * len(weights), weights))).samples == samples


@pytest.mark.parametrize(
    ("thread", "cause"),
    [
        (sampled([[5]], [1]), "refers to a function"),
        (sampled([[0]], [1, 2]), "one weight for each"),
        (evented(("O", 0, 2), ("C", 0, 1)), "order"),
        (evented(("O", 0, 1), ("C", 1, 2)), "innermost"),
        (evented(*(("O", 0, time) for time in range(5000))), "limit of 5,000,000 frames"),
    ],
)
def test_a_bad_thread_is_refused(thread, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read_profile(speedscope_of(["main", "parse"], thread))
