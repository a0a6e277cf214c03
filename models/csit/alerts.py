"""What CSIT's dimensions mean for alerts. For other teams' tests these columns are null."""

import polars as pl

from benchlake.models.arrays import Mask
from benchlake.models.csit.dimensions import AREA, CORES, DRIVER, DUT, FRAME_SIZE

SOFTWARE = DUT.key
"""The column that says which software a result's version is of. Versions of VPP and of DPDK do not compare."""
FAMILY = AREA.key
"""The column with the broadest part of the lab that a test is in."""
SUBJECTS = (FAMILY, SOFTWARE)
"""The dimensions that can be the subject of a title, as in "all of ip6". An area implies its software well enough."""
DETAILS = (FRAME_SIZE.key, CORES.key, DRIVER.key)
"""What a title adds to the names of a few tests, since those are run in many such variants."""

LOOPBACK_HINT = "TRex's own loopback tests moved too, and they do not pass through the software under test."
_LOOPBACK_SOFTWARE = "trex"


def for_scope(values: pl.Series, tests: pl.DataFrame) -> pl.Series:
    """A dimension's values in these tests, less those that would only mislead in an alert's scope.

    CSIT's suite is one test on one NIC, and its test type says how a rate was found and not what was tested.
    """
    if values.name not in ("suite", "test_type"):
        return values
    return tests.select(pl.when(pl.col(FAMILY).is_null()).then(values)).to_series()


def loopback_tests(tests: pl.DataFrame, moved: pl.DataFrame) -> Mask:
    """Which tests measure the traffic generator alone, on a testbed where other tests than those moved."""
    testbeds = moved.filter(pl.col(SOFTWARE).ne_missing(_LOOPBACK_SOFTWARE))["testbed"].unique()
    return (tests[SOFTWARE].eq_missing(_LOOPBACK_SOFTWARE) & tests["testbed"].is_in(testbeds.implode())).to_numpy()
