"""What a commit did to each function."""

import pytest

from benchlake.models.code.commits import COMMITS, MAX_FUNCTIONS, MAX_NAMES, from_table, to_table
from benchlake.models.code.paths import role_of
from tests.source_histories import record

SOURCE = """#define LIMIT 8
static int clamp(int x) {
  return x > LIMIT ? LIMIT : x;
}
int parse(int x) {
  x = clamp(x);
  log("a b");
  return x;
}
int main(void) { return parse(1); }
"""


def edited(old, new, path="a.c", source=SOURCE):
    assert old in source
    (file,) = record("Edit", {path: (source, source.replace(old, new))}).files
    return file


def summary(functions):
    return [(each.name, each.edit, each.added, each.removed) for each in functions]


def test_a_changed_function_has_its_lines_its_new_calls_and_its_callers():
    file = edited("  return x >", "  if (x) sleep(x);\n  return 1 + x >")
    (clamp,) = file.functions
    assert summary(file.functions) == [("clamp", "changed", 2, 1)]
    assert (clamp.calls, clamp.callers, clamp.indirect_callers) == (("sleep",), ("parse",), ("main",))
    assert (file.defines, file.code_lines) == (("parse", "main"), 3)


@pytest.mark.parametrize(
    ("old", "new"), [("clamp(x);", "clamp(x); // slow()"), ("int x) {", "int x)\n\n{ /* a\n b */"), ("\n", "\r\n")]
)
def test_comments_and_layout_are_no_code(old, new):
    file = edited(old, new)
    assert (file.functions, file.code_lines, file.changes_code) == ((), 0, False)


def test_a_string_is_code_but_none_of_its_text_is_kept():
    assert summary(edited('"a b"', '"a  b"').functions) == [("parse", "changed", 1, 1)]
    assert "hunter2" not in repr(edited('"a b"', '"hunter2(x) token=hunter2"'))


def test_lines_that_changed_places_are_a_change():
    file = edited('  x = clamp(x);\n  log("a b");', '  log("a b");\n  x = clamp(x);')
    assert summary(file.functions) == [("parse", "changed", 1, 1)]


def test_in_python_indentation_is_code_and_a_docstring_is_not():
    source = 'def run(xs):\n    """Runs."""\n    for x in xs:\n        add(x)\n    flush()\n'
    assert summary(edited("    flush", "        flush", "a.py", source).functions) == [("run", "changed", 1, 1)]
    assert edited("Runs.", "Runs\n    it all.", "a.py", source).code_lines == 0
    assert edited("    ", "  ", "a.py", source).code_lines == 0


def test_new_and_deleted_functions():
    file = edited("int main(void) { return parse(1); }", "void other(void) {\n}")
    assert summary(file.functions) == [("other", "new", 2, 0), ("main", "deleted", 0, 1)]


def test_a_function_that_moved_or_was_renamed_keeps_its_lines():
    start, _, rest = SOURCE.partition("int parse")
    assert not record("Move", {"a.c": (SOURCE, start), "b.c": ("", f"int parse{rest}")}).changes_code
    assert summary(edited("clamp", "bound").functions) == [("bound", "changed", 1, 1), ("parse", "changed", 1, 1)]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.c", SOURCE),
        ("a.py", "LIMIT: int = 8\nOTHER = 1\ndef clamp(x):\n    return min(x, LIMIT)\n"),
        ("a.go", "const (\n\tOTHER = 1\n\tLIMIT = 8\n)\nfunc clamp(x int) int { return min(x, LIMIT) }\n"),
        ("a.go", "var LIMIT int = 8\nfunc clamp(x int) int { return min(x, LIMIT) }\n"),
        ("a.js", "const LIMIT = [\n  1,\n  8,\n]\n\nfunction clamp(x) { return LIMIT[x] }\n"),
    ],
)
def test_a_changed_constant_leads_to_the_functions_that_use_it(path, source):
    file = edited("8", "9", path, source)
    assert ([(each.name, each.callers) for each in file.declarations], file.functions) == ([("LIMIT", ("clamp",))], ())


def test_generated_code_has_a_record_of_limited_size():
    source = "".join(f"int f{number}(void) {{ return f0({number}); }}\n" for number in range(MAX_FUNCTIONS + 5))
    (file,) = record("Generate", {"a.c": ("", source)}).files
    assert (len(file.functions), len(file.functions[0].callers)) == (MAX_FUNCTIONS, MAX_NAMES)


def test_records_come_back_from_their_table():
    changed = SOURCE.replace("8", "9").replace("clamp(x)", "f(x)")
    commits = [record('Ünï "a"', {"a.c": (SOURCE, changed), "b\n.md": ()}, ["p"]), record("Empty", {})]
    for some in (commits, commits[1:], []):
        assert to_table(some).schema == COMMITS
        assert from_table(to_table(some)) == some


@pytest.mark.parametrize(
    ("role", "paths"),
    [
        ("tests", "tests/a.py a/b_test.go src/test/java/A.java a/FooTest.java a.spec.ts x/unittest/a.c test_a.py"),
        ("docs", "README docs/conf.py a/guide.md CHANGES.txt"),
        ("code", "src/latest.c contest/a.c CMakeLists.txt go.sum src/docs/render.py attest.go news.py"),
    ],
)
def test_the_role_of_a_path(role, paths):
    assert {path: role_of(path) for path in paths.split()} == dict.fromkeys(paths.split(), role)


def test_a_method_with_namesakes_is_called_only_where_its_class_is_at_hand():
    source = "impl A { fn new() { 8 } fn own() { Self::new() } } impl B { fn new() {} }\n"
    source += "fn first() { A::new() } fn second() { B::new() }"
    assert edited("8", "9", "a.rs", source).functions[0].callers == ("A.own", "first")
