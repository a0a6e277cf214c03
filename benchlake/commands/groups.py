"""The commands by task, as `--help` and the reference list them, and the modules that define them."""

from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from benchlake.etl.queries.table import QUERIES

# The daily tasks come first.
COMMAND_GROUPS = {
    "Load and view results": ("ingest", "serve", "notify", "report", "demo"),
    "Query results": (*(query.command for query in QUERIES.values()), "detect"),
    "Judge a change": ("check", "ab", "comment"),
    "Find the cause": ("why", "culprits", "bisect", "backfill"),
    "Triage alerts": ("alert", "triage", "merge", "split", "undo", "note", "notes"),
    "Sign off a release": ("signoff", "decide", "annotate"),
    "Track failures": ("known-issues", "known-issue", "close-issue", "retire"),
    "Run tests on a testbed": ("run", "push"),
    "Maintain the lake": ("history", "rejected", "verify", "withdraw", "restore", "prune", "catalog"),
    "Move from CSIT": ("import-csit", "export-csit"),
}
# The modules of this package that have commands. They are searched in this order, so those that only read come first.
COMMAND_MODULES = (
    *("queries", "compare", "alerts", "failures", "why", "culprits", "detect", "signoff", "ingest", "check", "comment"),
    *("operations", "notify", "report", "serve", "demo", "csit", "run", "push", "ab", "bisect", "backfill"),
)
# Around a command's name, its line of help has an indent of 2, a gap of 2, and 2 columns spare.
_HELP_MARGINS = 6


class CommandsByTask(TyperGroup):
    """The top-level command, whose help has a section for each of COMMAND_GROUPS."""

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        self.load_commands(until=cmd_name)
        return self.commands.get(cmd_name)

    def load_commands(self, until: str | None = None) -> None:
        """Add the commands of COMMAND_MODULES, and stop once there is one named `until`."""
        for module in COMMAND_MODULES:
            if until in self.commands:
                return
            holder = typer.Typer(rich_markup_mode=self.rich_markup_mode)
            holder.add_typer(import_module(f"benchlake.commands.{module}").app)
            self.commands.update(typer.main.get_group(holder).commands)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        self.load_commands()
        name_width = max(map(len, self.commands))
        help_width = formatter.width - name_width - _HELP_MARGINS
        for title, names in COMMAND_GROUPS.items():
            # Padded names line up the help of all sections.
            lines = [(name.ljust(name_width), self.commands[name].get_short_help_str(help_width)) for name in names]
            with formatter.section(title):
                formatter.write_dl(lines)
