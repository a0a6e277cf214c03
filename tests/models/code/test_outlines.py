"""Each line of code goes to the function that really encloses it."""

import ast
import re
from random import Random

import pytest

from benchlake.models.code.outlines.languages import is_source, outline_of
from tests.conftest import CHECKOUT

# In these samples `IN_a__b` marks a line of the function a.b, and `OUTSIDE` a line of none.
SAMPLES = {
    "a.c": r"""
#include <stdio.h>
#define LIMIT OUTSIDE
#define twice(x) \
  do { IN_twice; } while (0)
static const struct entry table[] = { { "}", OUTSIDE }, };
struct ALIGNED(8) point { int OUTSIDE; };
int declared(void);
static inline __attribute__((always_inline)) struct point *
make (int x, void (*done)(int)) REQUIRES(lock)
{
  puts("} /* \" {"); char c = '}'; // }
again:
#define local(y) { y }
  IN_make;
}
#ifdef WIDE
int pick(long x) {
#else
int pick(int x) {
#endif
  IN_pick;
}
#if 0
void broken(void) {
#endif
#if A
#else
int later(void) {
#if B
  IN_later;
#endif
}
#endif
INIT_FUNCTION (make)
VLIB_NODE_FN (lookup_node) (vlib_main_t *vm) { IN_lookup_node; }
CLIB_MARCH_FN (copy, void, u8 *to) { IN_copy; }
int (parenthesised)(int c) { IN_parenthesised; }
void (*handler(int signal))(int) { IN_handler; }
int RSA_sign(int x) { IN_RSA_sign; }
int MD5(const char *text) { IN_MD5; }
int old(a, b)
    int a;
    char *b;
{ IN_old; }
extern "C" { int inside(void) { IN_inside; } }
""",
    "a.cpp": r"""
namespace outer::inner { namespace {
template <typename T, int N = 3> class EXPORT Box final : public Base<T> {
 public:
  Box(int a) : x{a}, y(2) { IN_outer__inner__Box__Box; }
  int get() const noexcept override { auto f = [&]() { IN_outer__inner__Box__get; }; }
  bool operator<(const Box& other) const { IN_outer__inner__Box__operator; }
  void operator()(int) { IN_outer__inner__Box__operator; }
  int field{OUTSIDE};
  enum class Kind { OUTSIDE };
};
} }
auto text = R"x( } " )x";
template <class T> std::vector<T> Box<T>::items(Options o = {}) { int n = 1'000; IN_Box__items; }
auto late(int x) -> std::pair<int, int> { IN_late; }
TEST(Parser, Reads) { IN_Parser__Reads; }
""",
    "a.go": """
package main
type T struct { OUTSIDE int }
var raw = `}
func fake() {`
func (t *T) Run(x interface{}, y struct{ a int }) map[string]struct{} {
	go func() { IN_T__Run }()
}
func (Set[K]) Has(k K) bool { IN_Set__Has }
func assembly(x int)
func Map[A, B any](
	a []A,
) []B { r := '}'; IN_Map }
var hook = func() { IN_hook }
var table = []T{{OUTSIDE}}
""",
    "A.java": '''
@Tags({"a", "b"}) public class Outer<T extends Comparable<T>> implements Base {
  static { if (ready) { OUTSIDE; } }
  int[] sizes = {OUTSIDE};
  Runnable task = new Runnable() { public void run() { IN_Outer__run; } };
  @Param(values = {1, 2}) Outer(int x) { IN_Outer__Outer; }
  @Override public synchronized <R> List<R> map(Function<T, R> f) throws IOException {
    String s = """
      } " """;
    items.forEach(item -> { IN_Outer__map; });
  }
  record Pair(int a, int b) { int sum() { IN_Outer__Pair__sum; } }
  enum Op { ADD(1) { int apply() { IN_Outer__Op__ADD__apply; } }; }
}
''',
    "a.rs": r"""
const TEXT: &str = r#"} " fn fake() {"#;
struct Parser<'a> { OUTSIDE: &'a str }
impl<'a, T: Fn() -> u8> fmt::Display for Parser<'a> where T: Clone {
    #[inline]
    fn fmt(&self, buffer: [u8; 4]) -> impl Iterator<Item = u8> {
        let c = '}';
        fn helper() { IN_Parser__fmt__helper }
        items.map(|x| { IN_Parser__fmt })
    }
}
mod inner { pub async fn run<'b>(x: &'b str) { if x { IN_inner__run } } }
trait Reads { fn declared(&self); fn read(&self) { IN_Reads__read } }
""",
    "a.tsx": r"""
import { a } from "b"
const pattern = /[}"']/g, half = OUTSIDE / 2
export default async function load({ a, b }: { a: string; b: number }): Promise<{ ok: boolean }> {
  const text = `} ${items.map((x) => `{${x}`)}`
  function inner() { IN_load__inner }
  items.forEach((item) => { if (item) { IN_load } })
}
export const View: FC<{ title: string; }> = ({ title }) => { IN_View; return <p>it's {title}</p> }
const short = (x) => IN_short + 1;
class Store<T> extends Base {
  private static async *each<K>(key?: K): AsyncIterable<K> { IN_Store__each }
  later(done = () => {}) { IN_Store__later }
  get size() { IN_Store__size }
  #hidden = (event) => { IN_Store__hidden }
}
Store.prototype.clear = function () { IN_Store__clear }
;(function () { module.exports = { parse(text) { IN_parse }, write: async x => { IN_write } } })()
interface Shape { OUTSIDE(): void }
""",
    "a.py": '''
LIMIT = OUTSIDE
class Store:
    size = OUTSIDE
    @cached(IN_Store__get)
    async def get(
        self,
    ):
        text = """
def fake():
"""
# a comment at the margin
        values = [
IN_Store__get]
        def inner(): return IN_Store__get__inner
        return \\
IN_Store__get
    other = OUTSIDE
if OUTSIDE:
\tdef tabbed():
\t\tprint "old", IN_tabbed
print(OUTSIDE)
''',
}


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
@pytest.mark.parametrize("path", SAMPLES)
def test_each_line_is_in_the_function_that_encloses_it(path, saved):
    outline = outline_of(path, saved(SAMPLES[path]))
    found = [(mark, name) for name, code in outline.functions.items() for mark in re.findall(r"\bIN_(\w+)", code)]
    wanted = [(mark, mark.replace("__", ".")) for mark in re.findall(r"\bIN_(\w+)", SAMPLES[path])]
    assert sorted(found) == sorted(wanted)
    assert outline.rest.count("OUTSIDE") == SAMPLES[path].count("OUTSIDE")
    assert not [name for name in outline.functions if "fake" in name or "declared" in name]


def function_names(node, prefix=""):
    for child in ast.iter_child_nodes(node):
        is_function = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef)
        if is_function:
            yield prefix + child.name
        is_scope = is_function or isinstance(child, ast.ClassDef)
        yield from function_names(child, f"{prefix}{child.name}." if is_scope else prefix)


def test_pythons_own_parser_finds_the_same_functions():
    for path in Random(0).sample(sorted((CHECKOUT / "etl").rglob("*.py")), 40):
        content = path.read_bytes()
        assert set(outline_of(path.name, content).functions) == set(function_names(ast.parse(content))), path


@pytest.mark.parametrize("path", SAMPLES)
def test_damaged_source_is_read_and_no_code_is_counted_twice(path):
    rng = Random(path)
    for _ in range(150):
        text = SAMPLES[path]
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice([*"{}()<>\"'`/#\\\n;", ""]) + text[at + rng.randrange(20) :]
        outline = outline_of(path, text.encode())
        assert sum(code.count("IN_") for code in (outline.rest, *outline.functions.values())) <= text.count("IN_")


def test_a_language_is_known_by_the_files_ending():
    paths = ("a/b.C", "x.d.ts", "go", "a.c/Makefile", "a.rb")
    assert [is_source(path) for path in paths] == [True, True, False, False, False]
