"""Reading the commits of real repositories."""

from random import Random

import pytest

from benchlake.etl.git import history, sources
from benchlake.etl.git.command import GitError
from benchlake.etl.git.history import read_commits
from benchlake.etl.git.ranges import rank_range
from benchlake.models.code.ranking import Leads, clear_leader, rank_commits
from tests.source_histories import TIME, History
from tests.team_repository import git


def program(*values):
    return "".join(f"int f{at}(void)\n{{\n  return {value};\n}}\n" for at, value in enumerate(values))


def functions(commit):
    return {file.path: [(each.name, each.edit) for each in file.functions] for file in commit.files}


@pytest.fixture
def repository(tmp_path):
    made = History(tmp_path / "a b:c.git")
    made.commit("Start", {"a.c": program(0, 0), "README.md": "a\n"})
    made.commit("Change f1\nagain\n\nThe body.", {"a.c": program(0, 1)}, author="Zoë")
    return made


def test_a_commits_facts(repository):
    first, second = repository.hashes
    new, root = repository.read(second[:8], "f" * 40, "--all", "HEAD\nx", first, second)
    assert (new.hash, new.parents, new.subject, new.author) == (second, (first,), "Change f1 again", "Zoë")
    assert (root.parents, root.time) == ((), TIME)
    assert functions(new) == {"a.c": [("f1", "changed")]}
    assert functions(root) == {"README.md": [], "a.c": [("f0", "new"), ("f1", "new")]}
    assert [(file.added, file.removed) for file in root.files + new.files] == [(1, 0), (8, 0), (1, 1)]
    assert repository.read() == repository.read("f" * 40) == []


def test_no_address_or_secret_is_kept(repository):
    subject = "Ask test@example.com about left-pad@1.2.3 at https://me:hunter2@example.com/a"
    (commit,) = repository.read(repository.commit(subject, {}, author="test@localhost"))
    assert commit.author == "test"
    assert commit.subject.startswith("Ask test about left-pad@1.2.3 at")
    assert "hunter2" not in commit.subject
    assert (commit.files, commit.complete, commit.changes_code) == ((), True, False)


def test_renames_deletions_and_merges(repository):
    base = repository.hashes[-1]
    moved = repository.commit("Move", {"a.c": None, "src/b.c": program(2, 1)})
    deleted = repository.commit("Delete", {"README.md": None}, [base])
    merged = repository.commit("Merge", {"a.c": None, "src/b.c": program(2, 1)}, [deleted, moved])
    move, merge, delete = repository.read(moved, merged, deleted)
    assert [(file.old_path, file.added) for file in move.files] == [("a.c", 1)]
    assert functions(move) == {"src/b.c": [("f0", "changed")]}
    assert (merge.parents, merge.files) == ((deleted, moved), move.files)
    assert [(file.path, file.edit, file.removed) for file in delete.files] == [("README.md", "deleted", 1)]


def test_odd_files(repository):
    names = [':a\tb\nc "d".c', "-ü*.c", "1\t2\t.c", "f" * 40 + ".c", "latin\udce9.c"]
    others = {"film.ts": b"\0f() {}", "module.c": ("160000", "1" * 40)}
    (commit,) = repository.read(repository.commit("Odd", dict.fromkeys(names, program(1)) | others))
    wanted = {name.replace("\udce9", "\ufffd"): [("f0", "new")] for name in names}
    assert functions(commit) == wanted | {name: [] for name in others}
    assert {file.path: file.code_lines for file in commit.files if file.path in others} == dict.fromkeys(others)
    assert commit.complete


def test_what_is_past_a_limit_is_listed_but_not_read(repository, monkeypatch):
    huge = repository.commit("Huge", {"big.c": program(1) + " " * sources.MAX_FILE_BYTES, "a.c": program(3, 1)})
    many = repository.commit("Many", {"A.md": "", "B.md": "", "a.c": program(4, 1)})
    monkeypatch.setattr(history, "MAX_FILES", 2)
    first, second = repository.read(huge, many)
    assert functions(first) == {"a.c": [("f0", "changed")], "big.c": []}
    assert functions(second) == {"a.c": [("f0", "changed")], "A.md": []}
    assert not first.complete and not second.complete


def test_attributes_and_settings_change_nothing_and_run_nothing(repository, tmp_path, monkeypatch):
    repository.commit("Attributes", {".gitattributes": "*.c diff=own\n*.md binary\n", "a.c": program(5, 1)})
    plain = repository.read(*repository.hashes)
    git(tmp_path, "clone", "-q", str(repository.folder), "work")
    ran = tmp_path / "ran"
    settings = (
        f"[diff]\nexternal = touch {ran}\nrenames = false\norderFile = absent\n"
        f'[diff "own"]\ntextconv = touch {ran}\ncommand = touch {ran}\nbinary = true\n'
        "[log]\nshowSignature = true\n[i18n]\nlogOutputEncoding = UTF-16\n[color]\nui = always\n"
    )
    for path in (tmp_path / "work/.git/config", tmp_path / ".gitconfig"):
        with path.open("a") as file:
            file.write(settings)
    git(tmp_path / "work", "replace", repository.hashes[1], repository.hashes[0])
    (tmp_path / "work/sub").mkdir()
    for name, value in {"HOME": tmp_path, "GIT_EXTERNAL_DIFF": f"touch {ran}", "GIT_DIR": "absent"}.items():
        monkeypatch.setenv(name, str(value))
    assert read_commits(tmp_path / "work/sub", repository.hashes) == plain
    assert not ran.exists()


@pytest.mark.parametrize(
    ("option", "files"), [("--depth=1", {}), ("--filter=blob:none", {"a.c": []}), ("--filter=tree:0", {})]
)
def test_what_a_clone_lacks_is_unknown_and_is_not_fetched(repository, tmp_path, option, files):
    git(repository.folder, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--bare", option, repository.folder.as_uri(), "part")
    before = sorted((tmp_path / "part").rglob("*"))
    (commit,) = read_commits(tmp_path / "part", repository.hashes[1:])
    assert (commit.parents, functions(commit)) == ((repository.hashes[0],), files)
    assert (commit.complete, commit.changes_code) == (False, True)
    assert sorted((tmp_path / "part").rglob("*")) == before


def test_work_trees_borrowed_objects_and_sha256(repository, tmp_path):
    git(tmp_path, "clone", "-q", "--shared", str(repository.folder), "borrower")
    git(tmp_path / "borrower", "worktree", "add", "-q", "--detach", "../tree")
    assert read_commits(tmp_path / "tree", repository.hashes) == repository.read(*repository.hashes)
    long = History(tmp_path / "long", "--object-format=sha256")
    assert functions(*long.read(long.commit("Start", {"a.c": program(1)}))) == {"a.c": [("f0", "new")]}
    with pytest.raises(GitError, match="not a git repository"):
        read_commits(tmp_path, repository.hashes)


def test_batches_and_a_small_cache_give_the_same_records_and_the_command_the_same_order(tmp_path, monkeypatch):
    rng = Random(0)
    made = History(tmp_path / "made")
    values = {name: [0] * 4 for name in ("a.c", "b.c", "c.c")}
    made.commit("Start", {name: program(*own).replace(" f", f" {name[0]}") for name, own in values.items()})
    planted = []
    for number in range(1, 16):
        name = rng.choice(list(values))
        at = rng.randrange(4)
        values[name][at] = rng.choice([number, f"a0({number})"])
        made.commit("Change", {name: program(*values[name]).replace(" f", f" {name[0]}")})
        planted.append({name: [(f"{name[0]}{at}", "changed")]})
    whole = made.read(*made.hashes[1:])
    assert list(map(functions, whole)) == planted
    for leads in (Leads("a0"), Leads("b1", callers=["c2"]), Leads("absent", "c.c")):
        quick = rank_range(made.folder, made.hashes[0], "main", leads)
        assert [each[2:] for each in quick] == [each[2:] for each in rank_commits(whole[::-1], leads)]
    monkeypatch.setattr(history, "_BATCH", 4)
    monkeypatch.setattr(sources, "_HELD_BYTES", 400)
    assert made.read(*made.hashes[1:]) == whole


VPP = {
    "src/vnet/ip/forward.c": """#include <vnet/ip/forward.h>
VLIB_NODE_FN (fast_node) (vlib_main_t *vm) { return walk_inline (vm) + 1; }
VLIB_REGISTER_NODE (fast_node) = { .name = "ip4-lookup", .next_nodes = { [0] = "ip4-drop" }, };
static uword rewrite (vlib_main_t *vm) { return 2; }
VLIB_REGISTER_NODE (other, static) = { .function = rewrite, .name = "ip4-rewrite" };
""",
    "src/vnet/ip/forward.h": """#include "trie.h"
always_inline uword walk_inline (vlib_main_t *vm) { return step (3); }
always_inline void unused (void) { 5; }
""",
    "src/vnet/ip/trie.h": "always_inline u32 step (u32 x) { return x + 7; }\n",
    "src/plugins/nat/trie.h": "always_inline u32 step (u32 x) { return x + 9; }\n",
    "src/vlib/node.h": "",
}


def test_a_vpp_node_leads_to_its_code_from_the_records_alone(tmp_path):
    made = History(tmp_path / "vpp")
    made.commit("Start", VPP)
    files = dict(VPP)
    for digit in "123579":
        path = next(path for path, text in VPP.items() if f"{digit};" in text or f"({digit})" in text)
        files[path] = files[path].replace(f"{digit};", "0;").replace(f"({digit})", "(0)")
        made.commit(digit, {path: files[path]})
    # As each night's ingest would, this reads every commit alone.
    commits = [made.read(name)[0] for name in made.hashes[1:]]
    ranked = rank_commits(commits, Leads("ip4-lookup"))
    assert {each.commit.subject: each.reason for each in ranked} == {
        "1": "Changes 1 line of fast_node, which the node ip4-lookup runs",
        "3": "Changes 1 line of walk_inline, which the node ip4-lookup runs",
        "7": "Changes 1 line of step, which the node ip4-lookup runs",
        "2": "Weak: changes src/vnet/ip/forward.c, which registers ip4-lookup",
        "5": "Weak: changes src/vnet/ip/forward.h, a header of the node ip4-lookup",
        "9": "Nothing ties it to the suspect",
    }
    assert clear_leader(rank_commits(commits, Leads("ip4-rewrite"))).subject == "2"
    for suspect in ("ip4-lookup", "fast_node_fn_icl"):
        assert clear_leader(rank_range(made.folder, "main~3", "main", Leads(suspect))).subject == "7"
