"""`benchlake --help`, and the reference that follows it."""

import re
import subprocess
import sys

from typer.main import get_command
from typer.testing import CliRunner

from benchlake.cli import app
from benchlake.commands.groups import COMMAND_GROUPS
from benchlake.reference import reference

GROUPED = [name for names in COMMAND_GROUPS.values() for name in names]


def test_every_command_is_in_one_group():
    root = get_command(app)
    root.load_commands()
    assert sorted(GROUPED) == sorted(root.commands), "see COMMAND_GROUPS in benchlake/commands/groups.py"


def test_the_help_and_the_reference_list_the_commands_by_task():
    expected = [line for title, names in COMMAND_GROUPS.items() for line in (title, *names)]
    _, _, sections = CliRunner().invoke(app, ["--help"]).stdout.partition("and exit.\n")
    assert [title or name for title, name in re.findall(r"^(\S.*):$|^  (\S+)", sections, re.MULTILINE)] == expected
    assert re.findall(r"^###? (.+)", reference(), re.MULTILINE) == [*expected, "Filter keys", "Settings"]


def test_the_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "benchlake", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "benchlake.etl.queries.table" in imported
    assert imported & {"polars", "numpy", "pandas", "pyarrow", "flask", "msgspec", "multiprocessing"} == set()


def test_export_imports_only_what_it_uses(demo_lake, tmp_path):
    arguments = ["export", "--lake", str(demo_lake), "--since", "1d", "-o", str(tmp_path / "rows.csv")]
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from benchlake.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    imported = set(done.stdout.split())
    assert "polars" in imported
    assert imported & {"pyarrow", "scipy", "pandas", "benchlake.etl.triage", "benchlake.commands.ab"} == set()
