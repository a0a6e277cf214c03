import csv
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.models.csit.test_names import parse_test_id, scale_family
from benchlake.models.records import Dimensions

COLUMNS = ("test_type", "dut", "area", "nic", "driver", "frame_size", "cores", "test")


def parse(name, suffix="mrr", layout="64b-1c", testbed="2n-icx", start="tests.vpp.perf.ip4"):
    return parse_test_id(f"{start}.2n1l-100ge2p1e810cq-{name}-{suffix}.{layout}-{name}-{suffix}", testbed)


def test_every_reference_id_parses_as_expected(shared):
    with gzip.open(shared / "data" / "test_ids.tsv.gz", "rt") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) > 7000

    for row in rows:
        parsed = parse_test_id(row["test_id"], row["testbed"])
        assert [getattr(parsed, name) for name in COLUMNS] == [row[name] or None for name in COLUMNS], row["test_id"]


@pytest.mark.parametrize(
    ("folder", "suite", "case", "expected"),
    [
        (
            "vpp.device.crypto.ethip6",
            "2n1l-10ge2p1x710",
            "78b-0c-ethip6-ip6base-scapy",
            "device vpp crypto.ethip6 10ge2p1x710 dpdk 78b 0c ethip6-ip6base",
        ),
        (
            "dpdk.perf",
            "2n1l-25ge2p1xxv710",
            "imix-4c-eth-l3fwd-mrr",
            "mrr dpdk dpdk 25ge2p1xxv710 dpdk imix 4c eth-l3fwd",
        ),
        (
            "trex.perf.ip6",
            "1n1l-40ge2p1xl710",
            "78b--ethip6-tg-ndrpdr",
            "ndrpdr trex ip6 40ge2p1xl710 dpdk 78b - ethip6-tg",
        ),
        (
            "vpp.perf.hoststack",
            "10ge2p1x710",
            "0b-2c-eth-web-1_2-rps",
            "hoststack vpp hoststack 10ge2p1x710 dpdk 0b 2c eth-web-1_2",
        ),
        (
            "vpp.perf.gso",
            "2n-50ge1p1ena",
            "128kb-2c-ethip4-4tap-mrr",
            "mrr vpp gso 50ge1p1ena dpdk 128kb 2c ethip4-4tap",
        ),
        (
            "vpp.perf.l2",
            "100ge2p1cx6dx",
            "9000b-4t2c-mlx5-eth-l2xc-soak",
            "soak vpp l2 100ge2p1cx6dx mlx5 9000b 2c eth-l2xc",
        ),
        (
            "vpp.perf.a.b",
            "2n-100ge2p1cx556a",
            "118b-1c-rdma-dot1q--x-reconf",
            "reconf vpp a.b 100ge2p1cx556a rdma 118b 1c dot1q--x",
        ),
    ],
)
def test_each_form_of_id(folder, suite, case, expected):
    parsed = parse_test_id(f"tests.{folder}.{suite}-name.{case}", "2n-icx")
    assert [getattr(parsed, name) or "-" for name in COLUMNS] == expected.split()


@pytest.mark.parametrize(
    ("test", "family"),
    [
        ("ethip4-ip4scale2m-rnd", "ethip4-ip4scale*-rnd"),
        ("ethip4tcp-nat44ed-h1024-p63-s64512-cps", "ethip4tcp-nat44ed-h*-p63-s*-cps"),
        ("ethip4-ip4base", "ethip4-ip4base"),
    ],
)
def test_scale_family(test, family):
    assert scale_family(test) == family


def test_all_columns():
    assert parse("avf-ethip4-ip4scale2m-rnd", "ndrpdr") == Dimensions(
        test="ethip4-ip4scale2m-rnd",
        test_type="ndrpdr",
        dut="vpp",
        area="ip4",
        suite="2n1l-100ge2p1e810cq-avf-ethip4-ip4scale2m-rnd-ndrpdr",
        nic="100ge2p1e810cq",
        driver="avf",
        frame_size="64b",
        cores="1c",
        scale=2_000_000,
        scale_unit="routes",
    )


@pytest.mark.parametrize(
    ("name", "scale", "unit"),
    [
        ("ethip4-ip4base", None, None),
        ("ethip6-ip6scale200k", 200_000, "routes"),
        ("eth-l2bdscale1mmaclrn", 1_000_000, "MACs"),
        ("eth-l2bdscale10kmaclrn", 10_000, "MACs"),
        ("ethip4ipsec40tnlsw-1atnl-ip4base-int-aes256gcm", 40, "tunnels"),
        ("ethip4--ethip4udpgeneve-64tun-ip4base", 64, "tunnels"),
        ("ethip4tcp-nat44ed-h65536-p63-s4128768-cps", 4_128_768, "sessions"),
        ("ethip4udp-ip4base-iacl50sf-10kflows", 10_000, "flows"),
        ("eth-ip4tcpscale1cl10s-ldpreload-iperf3", 10, "streams"),
        ("eth-ip4udpquicscale10cl1s-vppecho", 10, "clients"),
        ("eth-l2bd-2ch-16vh-8vm1t-vppip4", 2, "chains"),
        ("eth-l2bd-6pl-12mif-6dcr1t-vppip4", 6, "pipelines"),
        (f"ethip4-ip4scale{'9' * 30}m", None, None),
    ],
)
def test_scale(name, scale, unit):
    assert (parse(name).scale, parse(name).scale_unit) == (scale, unit)


@pytest.mark.parametrize(
    ("name", "testbed", "driver", "test"),
    [
        ("eth-l2patch", "3n-oct", "octeon", "eth-l2patch"),
        ("eth-l2patch", "3n-icx", "dpdk", "eth-l2patch"),
        ("af-xdp-eth-l2patch", "3n-icx", "af_xdp", "eth-l2patch"),
        ("af_xdp-eth-l2patch", "3n-icx", "af_xdp", "eth-l2patch"),
        ("idpf2-ethip4-ip4base", "3n-icx", "idpf2", "ethip4-ip4base"),
        ("1lbvpplacp-dot1q-l2xcbase", "3n-icx", "dpdk", "1lbvpplacp-dot1q-l2xcbase"),
    ],
)
def test_driver(name, testbed, driver, test):
    parsed = parse(name, testbed=testbed)
    assert (parsed.driver, parsed.test) == (driver, test)


def test_unknown_tokens_are_kept():
    parsed = parse("ethip4-warp", "burst", start="tests.frouter.perf.new.area")
    assert parsed[:4] == ("ethip4-warp", "burst", "frouter", "new.area")
    assert parse("ethip4-ip4base", layout="jumbo-allcores").test == "jumbo-allcores-ethip4-ip4base"


@pytest.mark.parametrize("test_id", ["", "BenchmarkCRC/size=1kB-8", "tests.app.perf.test_io.test-Read", "tests...."])
def test_other_ids_are_only_a_name(test_id):
    assert parse_test_id(test_id, "") == Dimensions(test=test_id)


@pytest.mark.parametrize("piece", ["1", "a", "-", "-s1", "scale1", "1ge"])
def test_a_huge_name_is_kept_whole(piece):
    name = "eth" + piece * 50_000
    assert parse(name).test == name


@given(st.text())
def test_any_text_gives_a_name(text):
    assert parse(text).test
