import pytest

from benchlake.etl.formats.profiles import read_profile
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.profiles.profile_files import (
    column_of,
    stacks_of,
)


def read(*lines):
    return read_profile("\n".join(lines).encode())


def test_without_call_chains_the_event_of_time_is_read_among_several():
    profile = read(
        "# cmdline : perf record -e page-faults,cpu-clock",
        "      cc1 7  1.01:          9 page-faults:  7fa395589b70 load+0x0 (/ci/app)",
        "      cc1 7  1.02:          9 page-faults:  7fa395589b70 load+0x0 (/ci/app)",
        "      cc1 7  1.03:     250000   cpu-clock:  ffffffff816d95e0 zap+0xa90 ([kernel.kallsyms])",
    )
    assert profile.functions.rows() == [("zap", "[kernel.kallsyms]", None)]
    assert (profile.unit, profile.total, profile.samples) == ("s", pytest.approx(0.00025), 1)


def test_periods_weigh_the_samples_and_both_kinds_of_core_count():
    profile = read(
        *("app 7 1.01: 100 cpu_core/cycles/P:", "\t 1c f+0x1 (/ci/app)", ""),
        *("app 7 1.02: 900 cpu_atom/cycles/P:", "\t 2c g+0x1 (/ci/app)", ""),
    )
    assert (stacks_of(profile), profile.unit, profile.samples) == ({"f": 100, "g": 900}, "cycles", 2)


@pytest.mark.parametrize(
    "header",
    [
        "java 19983 cycles:",
        "V8 Worker 2  9/12 [000] 441995.133575: cpu-clock: ",
        ":-1    -1 [003] 12.5: sched:sched_switch: prev_comm=app prev_pid=7",
        "app 7 12.5: ",
    ],
)
def test_samples_without_a_period_are_counted(header):
    profile = read("Warning: 3 out of order events", *[header, "\t 1c f (/ci/app)", "2c main (/ci/app)", ""] * 2)
    assert (stacks_of(profile), profile.unit) == ({"main;f": 2}, "samples")


def test_odd_frames():
    profile = read(
        "app 7 1.01: 1 cycles:u:",
        "\t 1c mix+0x9 (inlined)",
        "\t 1c Hash::add(char const*) const+0x9 (/ci/app (deleted))",
        "  hash.cpp:12",
        "\t 7f3a [unknown] (/usr/lib/x86_64-linux-gnu/libz.so.1.2.13)",
        "\t 3c JS:*render /ci/app/page.js:4:17+0x2 (/tmp/perf-7.map)",
        "\t 0 [unknown] ([unknown])",
    )
    assert stacks_of(profile) == {"render;[libz.so];Hash::add;mix": 1}
    files = {"mix": "app", "Hash::add": "app", "[libz.so]": "/usr/lib/libz.so", "render": "page.js"}
    assert column_of(profile, "file") == files


def test_a_call_chain_without_its_header_is_not_joined_to_the_sample_before():
    with pytest.raises(UnreadableFileError, match="line 5 has no header"):
        read("app 7 1.01: 1 cycles:", "\t 1c f (/ci/app)", "", "app 7 1.0", "\t 2c g (/ci/app)")
