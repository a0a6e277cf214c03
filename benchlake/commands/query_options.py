"""A query's options as options of its command."""

import inspect
from collections.abc import Callable, Container, Mapping
from typing import Annotated, Any

from typer import Option

from benchlake.etl.queries.table.options import OptionsT, QueryOption, Repeated, options_of
from benchlake.etl.queries.table.query import Query

CommandFunction = Callable[..., None]


def with_options_of(
    query: Query[Any], names: Container[str] | None = None
) -> Callable[[CommandFunction], CommandFunction]:
    """A decorator that gives a command the query's options, or those named. It gets their values in `**values`.

    Typer finds a command's options in its signature, so that is rewritten. They go after the parameter `until`.
    """

    def decorate(command: CommandFunction) -> CommandFunction:
        declared = inspect.signature(command).parameters
        parameters = [each for each in declared.values() if each.kind is not each.VAR_KEYWORD]
        place = list(declared).index("until") + 1
        parameters[place:place] = [
            _as_parameter(each) for each in options_of(query.options) if not names or each.name in names
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return command

    return decorate


def given_options(query: Query[OptionsT], values: Mapping[str, object]) -> OptionsT:
    """The query's record of options, from the values that Typer parsed."""
    return query.options(**{name: value for name, value in values.items() if value is not None})


def _as_parameter(option: QueryOption) -> inspect.Parameter:
    # Naming the flag keeps Typer from adding a `--no-` twin to a boolean.
    flag = Option(f"--{option.name.replace('_', '-')}", metavar=option.help.metavar, help=option.help.text)
    repeats = option.value_type == Repeated
    value_type = list[str] | None if repeats else option.value_type
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if repeats else option.default,
        annotation=Annotated[value_type, flag],
    )
