import polars as pl

from benchlake.models.csit.limits import is_at_limit, packet_limits


def test_traffic_in_one_direction_has_half_the_limit():
    tests = pl.DataFrame({"test": ["nat44ed-h1024", "nat44ed-h1024-udir"]}).with_columns(
        nic=pl.lit("25ge2p1xxv710"), frame_size=pl.lit("64b"), unit=pl.lit("pps")
    )
    assert tests.select(**packet_limits())["nic_limit"].to_list() == [37_500_000, 18_750_000]
    assert tests.select(is_at_limit(pl.lit(18.7e6))).to_series().to_list() == [False, True]
