"""Ranking commits against a suspect."""

from random import Random

import pytest
from msgspec.structs import replace

from benchlake.models.code.ranking import Leads, clear_leader, rank_commits
from tests.source_histories import record

# Each number stands in one function, so that a commit can change that function alone.
FILES = {
    "pkg/text/t.go": "func (t *T) Method() { 101 }\nfunc (u U) Method() { 102 }\nfunc Method() { 103 }\n",
    "pkg/other/t.go": "func Method() { 104 }\n",
    "main.go": "func escape() { go func() { 105 }() }\nfunc (w *W) escape() { 106 }\n",
    "a.cc": "namespace ns { int Class::fn(int) { 107; } int Other::fn(int) { 108; }\n"
    "bool Class::operator==(Class a) { 109; } }",
    "src/main/java/com/x/Y.java": "class Y { Y() { 110; } void method() { 111; } class Z { void method() { 112; } } }",
    "app/shapes.py": "class Box:\n  def area(self): 113\nclass Disc:\n  def area(self): 114\ndef walk():\n"
    "  def step(): 115\n  116\n",
    "src/a.c": "int sum(void) { 117; }\nVLIB_NODE_FN (ip4_lookup_node) (int a) { 118; }\nint hash(void) { 119; }",
    "lib/b/a.c": "int hash(void) { 120; }",
    "src/lexer.rs": "impl Iterator for Lexer { fn next(&self) { 121 } }\nimpl Peek { fn next(&self) { 122 } }\n"
    "fn scan() { 123 }",
    "src/tree.ts": "class Tree { constructor() { 124 }\n get depth() { 125 } }\nfunction paint() { 126 }",
}


def change(number, new="0", subject=None):
    path = next(path for path, text in FILES.items() if str(number) in text)
    return record(subject or f"#{number}", {path: (FILES[path], FILES[path].replace(str(number), new))})


COMMITS = [change(number) for number in range(101, 127)]


def leader(commits, *leads, **more):
    found = clear_leader(rank_commits(commits, Leads(*leads, **more)))
    return found and found.subject


def reasons(commits, *leads, **more):
    return {each.commit.subject: each.reason for each in rank_commits(commits, Leads(*leads, **more))}


@pytest.mark.parametrize(
    ("suspect", "file", "number"),
    [
        ("example.com/go-m/pkg/text.(*T).Method", None, 101),
        ("example.com/m/pkg/text.(*T[go.shape.int]).Method-fm", None, 101),
        ("text.U.Method", "t.go", 102),
        ("example.com/m/pkg/text.Method", "t.go", 103),
        ("example.com/m/pkg/other.Method", None, 104),
        ("main.escape.func1", None, 105),
        ("command-line-arguments.escape.func1.2", "/build/1/main.go", 105),
        ("ns::Class::fn(int)", "/opt/app/server", 107),
        ("int ns::Other<std::pair<int, int> >::fn(int) const [clone .cold]", None, 108),
        ("ns::Class::fn(int)::{lambda(int)#1}::operator()(int) const", None, 107),
        ("ns::Class::operator==(ns::Class)", None, 109),
        ("com.x.Y.<init>", None, 110),
        ("com.x.Y.method", "com/x/Y.java", 111),
        ("com/x/Y.lambda$method$0", None, 111),
        ("com.x.Y$Z.method(int)", None, 112),
        ("Box.area", None, 113),
        ("Disc.area", r"C:\work\app\shapes.py", 114),
        ("app.shapes.Disc.area", "site-packages/app/shapes.py", 114),
        ("walk.<locals>.step", None, 115),
        ("walk.<locals>.<listcomp>", None, 116),
        ("walk (app/shapes.py:12)", None, 116),
        ("sum.isra.0", "/usr/lib/libsum.so", 117),
        ("sum.constprop.0.isra.0", None, 117),
        ("ip4_lookup_node_fn_hsw", None, 118),
        ("ip4_lookup_node_fn_x86_64_v4", "libvnet.so.26.06", 118),
        ("ip4_lookup_node_fn", None, 118),
        ("ip4-lookup", None, 118),
        ("hash", "/home/ci/checkout/src/a.c", 119),
        ("hash", "b/a.c", 120),
        ("<app::lexer::Lexer as core::iter::Iterator>::next", None, 121),
        ("app::lexer::Peek::next::h0123456789abcdef", None, 122),
        ("app::lexer::scan::{{closure}}", None, 123),
        ("new Tree", None, 124),
        ("get depth", "file:///srv/dist/tree.js", 125),
        ("(anonymous in paint)", "tree.js", 126),
    ],
)
def test_a_profilers_spelling_leads_to_the_one_commit(suspect, file, number):
    assert leader(COMMITS, suspect, file) == f"#{number}"


@pytest.mark.parametrize(
    ("suspect", "file"),
    [
        ("hash", None),  # two files have one
        ("area", "shapes.py"),  # two classes have one
        ("sum", "other.c"),
        ("strings.Method", None),
        ("Ring.area", None),
        ("walk", "/usr/lib/python3.12/os.py"),
        ("sum_fn", None),
        ("[unknown]", None),
        ("(", ""),
    ],
)
def test_a_namesake_does_not_lead(suspect, file):
    assert leader(COMMITS, suspect, file) is None


PROGRAM = """SIZE = 1
def deep(): 2
def helper(): deep() + 3
def escape(): helper() + SIZE + 4
def render(): escape() + 5
def unrelated(): 6
"""


def edit(subject, old, new, path="html.py"):
    return record(subject, {path: (PROGRAM, PROGRAM.replace(old, new))})


def test_each_kind_of_tie_has_its_place_and_its_reason():
    commits = [
        record("Elsewhere", {"b.py": ("a = 1", "a = 2")}),
        edit("Comment", "+ 4", "+ 4  # escape() is slow"),
        record("Explain escape", {"docs/escape.md": ()}),
        record("Test escape", {"tests/test_escape.py": ("", "def test_it(): escape()")}),
        edit("Neighbour", "6", "7"),
        edit("Deep", "2", "7"),
        edit("Helper", "3", "7"),
        edit("Own", "4", "compile(4)"),
    ]
    found = reasons(commits, "escape")
    assert list(found.items())[:5] == [
        ("Own", "Changes 1 line of escape, with a new call of compile"),
        ("Helper", "Changes 1 line of helper, which escape calls"),
        ("Deep", "Changes 1 line of deep, which escape reaches through other functions"),
        ("Neighbour", "Weak: changes html.py, the file of escape"),
        ("Elsewhere", "Nothing ties it to the suspect"),
    ]
    assert found["Explain escape"] == "Changes only docs"
    assert found["Test escape"] == "Changes only tests"
    assert found["Comment"].startswith("Changes only comments")
    assert reasons([edit("Size", "= 1", "= 7")], "escape") == {"Size": "Changes 1 line of SIZE, which escape uses"}


def test_a_librarys_function_leads_to_the_commit_that_calls_it_from_the_known_caller():
    commits = [edit("Other", "6", "re.compile(6)"), edit("Render", "5", "re.compile(5)"), edit("Deep", "2", "7")]
    leads = ("compile", "lib/python/re/__init__.py", ["render"])
    assert reasons(commits, *leads)["Render"] == "Adds a call of compile to render"
    assert leader(commits, *leads) == "Render"
    assert leader(commits[:1], *leads) is None
    assert leader(commits[:1], "compile") is None
    assert leader([edit("Loop", "5", "7"), *commits[2:]], *leads) == "Loop"


def test_a_function_costs_nothing_until_it_is_called():
    added = record("Add", {"b.py": ("", "def check_all():\n" + "".join(f"  step{n}\n" for n in range(30)))})
    called = edit("Call", "5", "check_all()")
    assert leader([added, called], "check_all", callers=["render"]) == "Call"
    assert leader([added], "check_all") == "Add"


def test_one_line_of_the_suspect_leads_many_commits_to_its_file():
    others = [edit(f"Speed up escape {number}", "6", "7") for number in range(300)]
    assert leader([*others, edit("Tidy", "4", "7")], "escape") == "Tidy"
    assert leader(others[:1], "escape") is None
    assert leader([edit("One", "4", "7"), edit("Two", "4", "8")], "escape") is None


def test_a_suspect_in_a_benchmarks_own_file_counts():
    assert leader([edit("Bench", "4", "7", "tests/bench.py"), COMMITS[0]], "escape") == "Bench"
    assert leader([edit("Copy", "4", "7", "tests/bench.py"), edit("Neighbour", "6", "7")], "escape") is None


def test_commits_that_could_not_be_read_keep_another_from_leading():
    unread = [replace(record(f"Unread {number}", {}), complete=False) for number in range(10)]
    assert leader([*unread, edit("Own", "4", "7")], "escape") is None
    assert reasons(unread, "escape")["Unread 0"] == "Weak: not all of its code could be read"


def test_a_merge_stands_for_its_branch_only_if_that_is_not_listed():
    own = edit("Own", "4", "7")
    merge = replace(own, hash="Merge", subject="Merge", parents=("Base", "Own"))
    assert leader([merge, own], "escape") == "Own"
    assert leader([merge, COMMITS[0]], "escape") == "Merge"


def test_a_commit_and_its_revert_cancel_unless_it_came_back():
    undone = [edit('Revert "Cache it"', "4", "8"), edit("Cache it", "4", "8"), edit("Own", "4", "7")]
    assert leader(undone, "escape") == "Own"
    assert leader([edit('Reapply "Cache it"', "4", "8"), *undone], "escape") is None
    assert leader(undone[:1], "escape") == 'Revert "Cache it"'


def test_without_a_suspect_the_tests_names_rank_weakly():
    commits = [
        record("Fix a typo", {"docs/ipsec.md": ()}),
        record("Count drops", {"src/l2/flood.c": ("", "int a;")}),
        record("Batch packets", {"src/ipsec/esp.c": ("", "int a;")}),
    ]
    ranked = rank_commits(commits, Leads(words=["64b-1c-ethip4ipsec4tnlsw-aes256gcm", "ipsec"]))
    assert [each.commit.subject for each in ranked] == ["Batch packets", "Count drops", "Fix a typo"]
    assert ranked[0].reason == "Weak: its subject or paths share 'ipsec' with the tests"
    assert clear_leader(ranked) is None
    assert clear_leader(rank_commits([], Leads("a"))) is None


def test_scores_add_up_to_one_and_do_not_depend_on_the_order():
    rng = Random(0)
    for _ in range(100):
        commits = rng.sample(COMMITS, rng.randint(1, len(COMMITS)))
        names = ["".join(rng.choices([*".:()<>*$[]{}/ -", "Method", "area", "T", "hash"], k=3)) for _ in range(4)]
        leads = Leads(names[0], names[1], names[2:3], names[3:])
        scores, again = (
            {each.commit.hash: each.score for each in rank_commits(order, leads)} for order in (commits, commits[::-1])
        )
        assert len(scores) == len(commits)
        assert sum(scores.values()) == pytest.approx(1)
        assert scores == pytest.approx(again)
