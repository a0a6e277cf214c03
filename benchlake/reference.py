"""The text of docs/reference.md, from the commands and settings themselves."""

from collections.abc import Iterator
from typing import Any

import msgspec
import typer

from benchlake.cli import HELP_WIDTH, app
from benchlake.commands.groups import COMMAND_GROUPS
from benchlake.models import parameters
from benchlake.models.markdown import markdown_table
from benchlake.models.selection import FILTER_KEYS
from benchlake.models.settings import Settings
from benchlake.settings import DEFAULT_FILE


def reference() -> str:
    """The whole page, as Markdown."""
    head = ["# Reference", "`make reference` writes this page."]
    keys = ["## Filter keys", " ".join(f"`{key}`" for key in (*FILTER_KEYS, f"{parameters.PREFIX}NAME"))]
    return "\n\n".join([*head, *_commands(), *keys, *_settings()]) + "\n"


def _commands() -> Iterator[str]:
    root: Any = typer.main.get_command(app)
    root.load_commands()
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
    fields = msgspec.json.schema(Settings)["$defs"]["Settings"]["properties"]
    yield markdown_table(
        {
            "Setting": [f"`{name}`" for name in fields],
            "Variable": [f"`BENCHLAKE_{name.upper()}`" for name in fields],
            "Default": [f"`{msgspec.json.encode(field.get('default')).decode()}`" for field in fields.values()],
            "Meaning": [_meaning(field["description"], field.get("enum", [])) for field in fields.values()],
        }
    )


def _meaning(description: str, choices: list[str]) -> str:
    listed = ", ".join(f"`{choice}`" for choice in choices)
    return f"{description} One of {listed}." if choices else description


if __name__ == "__main__":
    print(reference(), end="")
