import polars as pl

from benchlake.models.csit.limits import is_at_limit, packet_limits


def test_traffic_in_one_direction_has_half_the_limit():
    tests = pl.DataFrame({"test": ["nat44ed-h1024", "nat44ed-h1024-udir"]}).with_columns(
        nic=pl.lit("25ge2p1xxv710"), frame_size=pl.lit("64b"), unit=pl.lit("pps")
    )
    assert tests.select(**packet_limits())["nic_limit"].to_list() == [37_500_000, 18_750_000]
    assert tests.select(is_at_limit(pl.lit(18.7e6))).to_series().to_list() == [False, True]


def test_large_frames_are_limited_by_the_link():
    tests = pl.DataFrame({"frame_size": ["1518b", "imix", None]}).with_columns(
        test=pl.lit("ethip4-ip4base"), nic=pl.lit("10ge2p1x710"), unit=pl.lit("pps")
    )
    assert tests.select(**packet_limits())["link_limit"].round().to_list() == [1_625_488, 6_687_532, None]
    assert tests.select(is_at_limit(pl.lit(1.6e6))).to_series().to_list() == [True, False, False]
