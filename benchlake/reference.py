"""The text of docs/reference.md, from the commands and settings themselves."""

from collections.abc import Iterator
from typing import Any

import msgspec
import typer

from benchlake.cli import app
from benchlake.commands.groups import COMMAND_GROUPS
from benchlake.models import parameters
from benchlake.models.selection import FILTER_KEYS
from benchlake.models.settings import Settings
from benchlake.settings import DEFAULT_FILE

# The widest that `--help` gets on a terminal.
HELP_WIDTH = 110


def reference() -> str:
    head = ["# Reference", "`make reference` writes this page."]
    keys = ["## Filter keys", " ".join(f"`{key}`" for key in (*FILTER_KEYS, f"{parameters.PREFIX}NAME"))]
    return "\n\n".join([*head, *_commands(), *keys, *_settings()]) + "\n"


def _commands() -> Iterator[str]:
    root: Any = typer.main.get_command(app)
    for title, names in COMMAND_GROUPS.items():
        yield f"## {title}"
        for name in names:
            command = root.commands[name]
            context = typer.Context(command, info_name=f"benchlake {name}", terminal_width=HELP_WIDTH)
            yield f"### {name}\n\n```text\n{command.get_help(context)}\n```"


def _settings() -> Iterator[str]:
    yield "## Settings"
    yield (
        f"Settings are read from `{DEFAULT_FILE}` in the working folder, or from the file that `BENCHLAKE_CONFIG` "
        "names.\nA variable overrides the file, and an option overrides both. S3 uses the standard AWS settings,\n"
        "`AWS_ENDPOINT_URL` included."
    )
    rows = ["| Setting | Variable | Default | Meaning |", "|---|---|---|---|"]
    for name, field in msgspec.json.schema(Settings)["$defs"]["Settings"]["properties"].items():
        default = msgspec.json.encode(field.get("default")).decode()
        choices = f" One of {', '.join(f'`{each}`' for each in field['enum'])}." if "enum" in field else ""
        rows.append(f"| `{name}` | `BENCHLAKE_{name.upper()}` | `{default}` | {field['description']}{choices} |")
    yield "\n".join(rows)


if __name__ == "__main__":
    print(reference(), end="")
