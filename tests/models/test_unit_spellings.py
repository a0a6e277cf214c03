import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.models.units import conversion, to_base

SPELLINGS = {
    (1, "s"): "s,sec,secs,Sec,SECONDS,second, seconds ,sec/op,s/it,seconds per iteration",
    (1e-3, "s"): "ms,msec,msecs,millis,Milliseconds,MS,ms/op,ms / call",
    (1e-6, "s"): "us,usecs,\N{MICRO SIGN}s,\N{GREEK SMALL LETTER MU}sec,micros,\N{MICRO SIGN}s/op",
    (1e-9, "s"): "ns,nanos,nsecs,ns/iter",
    (60, "s"): "min,mins,minutes",
    (3600, "s"): "h,hr,hours",
    (1e-3, "s/req"): "ms/req,msec/request,ms per Request",
    (1e-9, "s/B"): "ns/B,ns/byte,ms/MB",
    (1e-6, "s/s"): "us/s,usec/sec",
    (1e3, "B/widget"): "kB/widget",
    (1, "B"): "B,byte,Bytes,B/op,bytes/op",
    (1e6, "B"): "MB,megabytes,MBytes,MB/op",
    (1024, "B"): "KiB,kiB,kibibytes",
    (1e6, "B/s"): "MB/s,MB/sec,MBps,MBytes/sec,MB per second,kB/ms,megabytes_per_second",
    (1e6, "bps"): "Mbps,mbps,Mb/s,Mbit/s,Mbits/sec,megabits/second",
    (1, "ops/s"): "ops/s,ops/sec,op/s,Ops/Second,iter/sec,it/s,operations per second",
    (1e3, "ops/s"): "kops/s,K ops/sec,ops/msec",
    (1, "rps"): "rps,RPS,req/s,reqs/sec,Requests/sec",
    (1 / 60, "rps"): "req/min",
    (1e6, "pps"): "Mpps,mpps,MPPS,Mpkts/s",
    (1e3, "qps"): "kqps,queries/ms",
    (1e9, "flops"): "gflops,GFLOPS,GFLOP/s",
    (1, "tx/s"): "tx/s,tx/sec,tx per second",
}
UNITS = [unit for units in SPELLINGS.values() for unit in units.split(",")]


@pytest.mark.parametrize(("expected", "units"), SPELLINGS.items())
def test_usual_spellings(expected, units):
    assert {unit: to_base(1, unit) for unit in units.split(",")} == dict.fromkeys(units.split(","), expected)


@pytest.mark.parametrize("unit", ["mB", "mb", "Mb", "mb/s", "mB/s", "MBPS", "mHz", "m", "ops", "ns/day", "%", ""])
def test_a_doubtful_unit_is_not_converted(unit):
    assert conversion(unit) == (unit, 1, 1)


@given(st.lists(st.sampled_from([*UNITS, "/", " per ", " ", "k", "m", "x", "1"]), max_size=4).map("".join))
def test_a_base_unit_is_never_converted_again(unit):
    base = conversion(unit).base
    assert conversion(base) == (base, 1, 1)
