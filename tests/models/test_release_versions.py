from datetime import UTC, datetime

import pytest

from benchlake.models.release_versions import MeasuredVersion, is_stray, release_version

WHOLE = (1000, 100, True)
ONE_JOB = (50, 10, True)
ONE_BUILD = (1, 1, True)
ONE_RESULT = (1, 1, False)


def measured(versions):
    """Each later entry ran a day later."""
    return [
        MeasuredVersion(name, *size, datetime(2026, 1, day, tzinfo=UTC))
        for day, (name, size) in enumerate(versions.items(), 1)
    ]


@pytest.mark.parametrize(
    ("release", "versions", "chosen", "strays"),
    [
        ("2610", {"26.10-release": WHOLE, "unknown": ONE_RESULT}, "26.10-release", {"unknown"}),
        ("2610", {"26.10-release": WHOLE, "unknown": WHOLE}, "26.10-release", {"unknown"}),
        ("2610", {"26.10-release": WHOLE, "26.10.1-release": ONE_BUILD}, "26.10-release", {"26.10.1-release"}),
        ("2610", {"26.10-release": WHOLE, "27.02-rc0~5-gabcdef0": WHOLE}, "26.10-release", {"27.02-rc0~5-gabcdef0"}),
        ("2610", {"26.10-release": WHOLE, "26.10.1-release": WHOLE}, "26.10.1-release", set()),
        ("2610", {"26.10-rc1": WHOLE, "26.10-release": ONE_JOB}, "26.10-release", set()),
        ("2610", {"26.10-rc1": WHOLE, "26.10-release": ONE_RESULT}, "26.10-rc1", {"26.10-release"}),
        ("2610", {"26.10-rc1": WHOLE, "26.10-rc2": ONE_JOB}, "26.10-rc1", {"26.10-rc2"}),
        ("2610", {"26.10-release": WHOLE, "26.06-release": WHOLE}, "26.10-release", set()),
        ("2610", {"26.10-release": WHOLE, "25.02-release": ONE_RESULT}, "26.10-release", {"25.02-release"}),
        ("v1.2", {"1.2.0-rc1": WHOLE, "v1.2.0": ONE_JOB}, "v1.2.0", set()),
        ("spring", {"1.4.0": WHOLE, "1.10.0": WHOLE, "dev": WHOLE}, "1.10.0", {"dev"}),
        ("spring", {"f00ba12": WHOLE, "0abc123": WHOLE, "unknown": WHOLE}, "0abc123", {"unknown"}),
        ("2610", {"26.10-release": (4, 2, True), "26.10.1-release": ONE_BUILD}, "26.10-release", {"26.10.1-release"}),
    ],
)
def test_a_release_is_the_version_that_it_was_measured_on(release, versions, chosen, strays):
    known = measured(versions)
    found = release_version(release, known)
    assert found.name == chosen
    assert {each.name for each in known if each is not found and is_stray(each, found)} == strays
