"""A small file in each format. Go's is the output of a real run; the others are simulated."""

import json

from tests.etl.formats.documents import document

GO = """goos: linux
goarch: amd64
pkg: example.test/shop
cpu: AMD EPYC
BenchmarkPack/lz4/size=8-2         \t    1000\t        13.11 ns/op\t 610.27 MB/s\t       8 B/op\t       1 allocs/op
BenchmarkPack/zstd/size=64-2       \t    1000\t        35.11 ns/op\t1822.74 MB/s\t      64 B/op\t       1 allocs/op
BenchmarkEmpty-2                   \t    1000\t         0.7520 ns/op\t       0 B/op\t       0 allocs/op
PASS
ok  \texample.test/shop\t0.049s
"""
PYTEST = {
    "machine_info": {"release": "6.1.0", "python_version": "3.12.1", "cpu": {"brand_raw": "Simulated", "count": 4}},
    "commit_info": {"id": "ab" * 20, "branch": "main", "time": "2026-03-25T10:00:00+01:00", "dirty": False},
    "benchmarks": [
        {
            "group": "packing",
            "name": "test_pack[8-lz4]",
            "fullname": "tests/test_io.py::TestZip::test_pack[8-lz4]",
            "params": {"size": 8, "codec": "lz4"},
            "param": "8-lz4",
            "stats": {"min": 0.001, "mean": 0.002, "stddev": 0.001, "rounds": 3, "data": [0.001, 0.002, 0.003]},
        },
        {
            "group": None,
            "name": "test_open",
            "fullname": "tests/test_io.py::test_open",
            "params": None,
            "param": None,
            "stats": {"min": 0.5, "mean": 0.5, "stddev": 0, "rounds": 1},
        },
    ],
    "datetime": "2026-03-26T08:00:00.000000",
    "version": "5.1.0",
}
GOOGLE = {
    "context": {"date": "2026-03-26T09:00:00+01:00", "num_cpus": 4, "library_build_type": "release"},
    "benchmarks": [
        {"name": name, "family_index": family, "per_family_instance_index": 0, "run_name": name}
        | {"run_type": "iteration", "repetitions": 1, "repetition_index": 0, "threads": threads, "iterations": 5000}
        | {"real_time": time, "cpu_time": 2 * time, "time_unit": "us"}
        for family, (name, threads, time) in enumerate(
            [("BM_copy/64/align:8/real_time/threads:2", 2, 1.5), ("TreeFixture/Insert/512", 1, 40.0)]
        )
    ],
}
JMH = [
    {
        "jmhVersion": "1.37",
        "benchmark": "org.example.Codecs.pack",
        "mode": "thrpt",
        "threads": 4,
        "vmName": "Simulated VM",
        "vmVersion": "21",
        "params": {"size": "8", "codec": "lz4"},
        "primaryMetric": {"score": 4.0, "scoreError": "NaN", "scoreUnit": "ops/ms", "rawData": [[3.0, 4.0], [5.0]]},
        "secondaryMetrics": {"gc.alloc.rate.norm": {"score": 24.0, "scoreUnit": "B/op"}},
    },
    {"benchmark": "org.example.Codecs.open", "mode": "avgt", "primaryMetric": {"score": 2.0, "scoreUnit": "ms/op"}},
]
HYPERFINE = {
    "results": [
        {"command": f"pack -{level}", "mean": 0.5, "stddev": 0.25, "median": 0.5, "user": 0.375, "system": 0.125}
        | {"times": [0.25, 0.5, 0.75], "exit_codes": codes, "parameters": {"level": level}}
        for level, codes in (("1", [0, 0, 0]), ("9", [0, 2, 0]))
    ]
}
IPERF3 = {
    "start": {
        "version": "iperf 3.16",
        "timestamp": {"timesecs": 1_774_512_000},
        "connecting_to": {"host": "192.0.2.1", "port": 5201},
        "test_start": {"protocol": "TCP", "num_streams": 4, "blksize": 131072, "reverse": 0, "target_bitrate": 0},
    },
    "intervals": [{"sum": {"seconds": 1, "bits_per_second": rate, "omitted": False}} for rate in (9e8, 1.1e9)],
    "end": {
        "sum_sent": {"seconds": 2, "bits_per_second": 1e9, "retransmits": 7},
        "sum_received": {"seconds": 2.5, "bits_per_second": 8e8},
    },
}
PLAIN = {
    "benchlake": 1,
    "params": {"warm": True},
    "results": [{"test": "pack", "params": {"size": 8, "order": "a,b"}, "value": 2, "unit": "ms"}],
}
CSV = "test,suite,size,value,unit\npack,io,8,2,ms\nopen,,,3,ms\n"
AGENT = document(test_id="forward[size=64]", telemetry=[])

_DOCUMENTS = {"pytest": PYTEST, "google": GOOGLE, "jmh": JMH, "hyperfine": HYPERFINE, "iperf3": IPERF3}
_DOCUMENTS |= {"plain": PLAIN, "agent": AGENT}
SAMPLES = {name: json.dumps(content, indent=2) for name, content in _DOCUMENTS.items()} | {"go": GO, "csv": CSV}
