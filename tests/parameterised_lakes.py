"""Simulated benchmarks with the parameters codec and size, in each tool's own format."""

import json
from itertools import product

CASES = [*product(("lz4", "zstd"), (8, 64, 512)), ("lz4", 4096)]
"""Only lz4 runs at the largest size."""


def nanoseconds(codec, size):
    return size * {"lz4": 10, "zstd": 30}[codec]


def _plain(cases):
    results = [
        {"test": "pack", "params": {"codec": codec, "size": size}, "value": time, "unit": "ns"}
        for codec, size, time in cases
    ]
    return {"benchlake": 1, "results": results}


def _pytest(cases):
    benchmarks = [
        {
            "fullname": f"tests/test_io.py::test_pack[{size}-{codec}]",
            "params": {"size": size, "codec": codec},
            "stats": {"mean": time / 1e9},
        }
        for codec, size, time in cases
    ]
    return {"benchmarks": benchmarks, "machine_info": {}}


def _go(cases):
    lines = [f"BenchmarkPack/codec={codec}/size={size}-8\t100\t{time} ns/op\n" for codec, size, time in cases]
    return "goos: linux\npkg: example.com/lz4/pack\n" + "".join(lines) + "PASS\n"


def _google(cases):
    rows = [
        {"name": f"BM_Pack/codec:{codec}/size:{size}", "iterations": 100, "real_time": time, "cpu_time": time}
        for codec, size, time in cases
    ]
    return {"context": {}, "benchmarks": rows}


def _jmh(cases):
    return [
        {
            "benchmark": "org.example.Codecs.pack",
            "mode": "avgt",
            "params": {"codec": codec, "size": str(size)},
            "primaryMetric": {"score": time, "scoreUnit": "ns/op"},
        }
        for codec, size, time in cases
    ]


def _hyperfine(cases):
    results = [
        {
            "command": f"{codec} -T8 -B{size} big.tar",
            "parameters": {"codec": codec, "size": str(size)},
            "mean": time / 1e9,
        }
        for codec, size, time in cases
    ]
    return {"results": results}


WRITERS = {"plain": _plain, "pytest": _pytest, "go": _go, "google": _google, "jmh": _jmh, "hyperfine": _hyperfine}


def write_build(folder, slowdown=1):
    """One file for each tool, named after it."""
    folder.mkdir(parents=True)
    cases = [(codec, size, slowdown * nanoseconds(codec, size)) for codec, size in CASES]
    for tool, write in WRITERS.items():
        content = write(cases)
        is_text = isinstance(content, str)
        (folder / f"{tool}.{'txt' if is_text else 'json'}").write_text(content if is_text else json.dumps(content))
    return folder
