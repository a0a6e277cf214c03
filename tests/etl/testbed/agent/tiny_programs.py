"""One tiny program in each language. `escape` and `count` do the same work, unless `escape` is given more."""

import shutil
import sys
from pathlib import Path

import pytest

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.profiles import read_profiles
from benchlake.etl.testbed.agent.processes import ProcessScope
from benchlake.etl.testbed.agent.profilers.native import perf_works
from tests.lake_state import published

_PYTHON = """
def escape(n):
    total = 0
    for i in range(n):
        total += i * i
    return total


def count(n):
    total = 0
    for i in range(n):
        total += i * i
    return total


def render():
    for _ in range(ROUNDS):
        escape(FACTOR * 10_000)
        count(10_000)


def test_render():
    render()


if __name__ == "__main__":
    render()
"""
_GO = """package PACKAGE

import "testing"

var sink int

//go:noinline
func escape(n int) (x int) {
	for i := 0; i < n; i++ {
		x = x*31 + i
	}
	return
}

//go:noinline
func count(n int) (x int) {
	for i := 0; i < n; i++ {
		x = x*33 + i
	}
	return
}

func BenchmarkRender(b *testing.B) {
	for i := 0; i < b.N; i++ {
		sink += escape(FACTOR*10000) + count(10000)
	}
}
"""
_NODE = """
function escape(n) { let x = 0; for (let i = 0; i < n; i++) x = (Math.imul(x, 31) + i) | 0; return x; }
function count(n) { let x = 0; for (let i = 0; i < n; i++) x = (Math.imul(x, 33) + i) | 0; return x; }
function render() {
  let x = 0;
  for (let i = 0; i < ROUNDS; i++) x += escape(FACTOR * 400000) + count(400000);
  return x;
}
console.log(render());
"""
_JAVA = """
public class Bench {
  static long escape(int n) { long x = 0; for (int i = 0; i < n; i++) x = x * 31 + (x >> 7) + i; return x; }
  static long count(int n) { long x = 0; for (int i = 0; i < n; i++) x = x * 33 + (x >> 7) + i; return x; }
  public static void main(String[] arguments) {
    long x = 0;
    for (int i = 0; i < ROUNDS * 20; i++) x += escape(FACTOR * 20000) + count(20000);
    System.out.println(x);
  }
}
"""
_C = """
volatile long sink;
__attribute__((noinline)) void escape(long n) { for (long i = 0; i < n; i++) sink = sink * 31 + i; }
__attribute__((noinline)) void count(long n) { for (long i = 0; i < n; i++) sink = sink * 33 + i; }
__attribute__((noinline)) void render(void) { escape(FACTOR * 200000); count(200000); sink++; }
int main(void) { for (int i = 0; i < ROUNDS; i++) render(); }
"""
_FILES = {
    "python": {"bench.py": _PYTHON},
    "go": {"go.mod": "module example.com/bench\n\ngo 1.20\n", "bench_test.go": _GO},
    "node": {"bench.js": _NODE, "package.json": '{"scripts": {"bench": "node bench.js"}}'},
    "java": {"Bench.java": _JAVA},
    "c": {"bench.c": _C},
}


def write_program(folder, language, factor=3, rounds=50, package="bench"):
    """A round takes a few milliseconds."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in _FILES[language].items():
        filled = text.replace("FACTOR", str(factor)).replace("ROUNDS", str(rounds)).replace("PACKAGE", package)
        (folder / name).write_text(filled)
    return folder


def needs(*programs):
    """A mark that skips the test unless these programs are on PATH or beside the interpreter."""
    beside = Path(sys.executable).parent
    missing = [name for name in programs if not shutil.which(name) and not (beside / name).exists()]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def skip_without_perf():
    with ProcessScope() as scope:
        if not perf_works(scope):
            pytest.skip("needs perf, and permission to record")


def stored_profiles(folder):
    """The profiles in the folder's lake, by build and test."""
    url = str(folder / "lake")
    results = published(url).results
    names = {index: (build, test) for index, build, test in results.select("result_index", "build", "test_id").rows()}
    return {names[index]: profile for index, profile in read_profiles(LakeStore(url), results).items()}
